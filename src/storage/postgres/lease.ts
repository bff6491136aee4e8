import { EventEmitter } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import type { QueryResultRow } from 'pg'
import { every, stopwatch, systemClock } from '../../protocol/clock.js'
import { deferred } from '../../protocol/deferred.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { STANDBYS_LIMIT } from '../../protocol/standbys.js'
import type { StoreStatus } from '../../protocol/status.js'
import type { Lease } from '../store.js'
import type { SharedLog } from './shared-log.js'

export const LEASE_MS = 5000
const RENEW_MS = 500
const RETRY_MS = 100
/** How long a lapsed lease may take to renew. It is counted in ticks, so that a stall of this process uses none of it. */
const GRACE = { ticks: 6, tickMs: 250 }
/** Long enough that a standby stays listed while the database fails over. */
const LISTED_MS = 3 * LEASE_MS

/** By the database's clock, which may have been set back as well as have run on. */
export const LEASE_EXPIRED = `(holder IS NULL OR abs(extract(epoch FROM clock_timestamp() - renewed)) * 1000 > ${LEASE_MS})`

// A role without pg_monitor sees the replicas but not their states. Logical ones, which have a database, hold no copy.
const renewal = (id: number, holder: string): string => `
  WITH renewed AS (
    UPDATE covercast.leases SET renewed = clock_timestamp() WHERE log = ${id} AND holder = '${holder}' RETURNING log
  ), replicas AS (
    SELECT datid IS NULL AS copies, coalesce(sync_state IN ('sync', 'quorum'), datid IS NULL) AS awaited
    FROM pg_stat_replication JOIN pg_stat_activity USING (pid)
  ), wanted AS (SELECT WHERE current_setting('synchronous_standby_names') <> '')
  SELECT CASE
      WHEN EXISTS (TABLE wanted) AND EXISTS (SELECT FROM replicas WHERE awaited AND copies) THEN 'synchronous'
      WHEN EXISTS (TABLE wanted) AND NOT EXISTS (SELECT FROM replicas WHERE awaited) THEN 'waiting'
      WHEN EXISTS (SELECT FROM replicas WHERE copies) THEN 'asynchronous' ELSE 'none'
    END AS replication,
    ARRAY(
      SELECT address FROM covercast.standbys WHERE log = ${id} AND seen > now() - interval '${LISTED_MS} ms'
      ORDER BY address LIMIT ${STANDBYS_LIMIT}
    ) AS standbys
  FROM renewed`

interface LeaseEvents {
  status: [status: StoreStatus, before: StoreStatus]
  /** The database has been reached anew, and may be another server. */
  reconnected: []
  /** Comes before anything that waits on the store fails. */
  ended: [reason: string]
}

/**
 * One broker's turn at a log. The lease says when a standby may take over, and when this broker must fall silent.
 * Which of them can write is not left to clocks: the fence in each commit decides that.
 */
export class PostgresLease extends EventEmitter<LeaseEvents> implements Lease {
  /** Runs on while the machine is suspended. */
  static readonly nowMs = stopwatch(systemClock)
  readonly log: SharedLog
  readonly holder: string
  status: StoreStatus = { replication: 'none', standbys: [] }
  /** What the store's calls fail with, once the lease has ended. */
  ending: CovercastError | undefined
  private validUntilMs: number
  private news = deferred()
  private connections: number
  private lapsedTicks = 0
  private failure: unknown
  private readonly stopWatching = every(systemClock, GRACE.tickMs, () => this.watch())

  static async begin(log: SharedLog, holder: string, askedAtMs: number): Promise<PostgresLease> {
    const lease = new PostgresLease(log, holder, askedAtMs)
    await lease.renew()
    void lease.keep()
    return lease
  }

  private constructor(log: SharedLog, holder: string, askedAtMs: number) {
    super()
    this.log = log
    this.holder = holder
    this.validUntilMs = askedAtMs + LEASE_MS
    this.connections = log.connections
  }

  /** While this holds, no standby has taken over. */
  get isCurrent(): boolean {
    return PostgresLease.nowMs() < this.validUntilMs && !this.ending
  }

  async confirm(): Promise<void> {
    while (!this.isCurrent) {
      if (this.ending) throw this.ending
      await this.news.promise
    }
  }

  /** Stops renewing. Returns the error for whatever was under way. Only the log is told the `cause`, which names hosts. */
  end(reason: string, cause?: unknown): CovercastError {
    if (this.ending) return this.ending
    const message = `The broker has given up its log, so what it was storing may or may not be there. ${reason}`
    this.ending = new CovercastError('uncertain', message)
    this.stopWatching()
    this.emit('ended', cause ? `${reason} ${messageOf(cause)}` : reason)
    this.news.resolve()
    return this.ending
  }

  /** Ends it, and spares a standby the wait. */
  async release(): Promise<void> {
    this.end('It is stopping.')
    await this.log.tryQuery(
      (id) => `UPDATE covercast.leases SET holder = NULL WHERE log = ${id} AND holder = '${this.holder}'`,
    )
  }

  private async keep(): Promise<void> {
    for (;;) {
      await sleep(this.isCurrent && !this.failure ? RENEW_MS : RETRY_MS, undefined, { ref: false })
      if (this.ending) return
      await this.renew()
    }
  }

  private async renew(): Promise<void> {
    const askedAtMs = PostgresLease.nowMs()
    let row: QueryResultRow | undefined
    try {
      ;[row] = await this.log.query((id) => renewal(id, this.holder))
    } catch (error) {
      this.failure = error
      return
    }
    if (!row) return void this.end('Another broker has taken over.')
    this.failure = undefined
    this.validUntilMs = askedAtMs + LEASE_MS
    if (this.connections !== this.log.connections) this.emit('reconnected')
    this.connections = this.log.connections
    this.note(row as StoreStatus)
    this.news.resolve()
    this.news = deferred()
  }

  private note({ replication, standbys }: StoreStatus): void {
    const before = this.status
    const sameStandbys = isDeepStrictEqual(standbys, before.standbys)
    if (sameStandbys && replication === before.replication) return
    this.status = { replication, standbys: sameStandbys ? before.standbys : standbys }
    this.emit('status', this.status, before)
  }

  private watch(): void {
    this.lapsedTicks = this.isCurrent ? 0 : this.lapsedTicks + 1
    if (this.lapsedTicks > GRACE.ticks) this.end('The database is away.', this.failure)
  }
}
