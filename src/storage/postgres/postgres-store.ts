import type { Client } from 'pg'
import type { Commit, Store } from '../store.js'
import { commitQuery } from './commit.js'
import type { PostgresLease } from './lease.js'
import { PostgresReader } from './reader.js'
import { LOCK_CLASS } from './schema.js'
import { Session } from './session.js'

const HOLDS_LEASE = 'EXISTS (SELECT FROM covercast.leases WHERE log = $1 AND holder = $2)'

/** An earlier writer may be frozen with the log's row locked, or have a commit still on its way to the server. */
const END_OTHER_WRITERS = `SELECT pg_terminate_backend(pid) FROM pg_locks
  WHERE locktype = 'advisory' AND classid = ${LOCK_CLASS} AND objid = $1::int AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND ${HOLDS_LEASE}`

/** As a write, this returns only once the synchronous replica has it, and so has every commit before it. */
const FENCE = `UPDATE covercast.logs SET writer = $2 WHERE id = $1 AND (writer = $2 OR $3 AND ${HOLDS_LEASE}) RETURNING commits`

const COMMITS = 'SELECT commits FROM covercast.logs WHERE id = $1 AND writer = $2'

/** A log in PostgreSQL, for as long as a lease lasts. Its calls wait while the database is away, and fail if the lease ends. */
export class PostgresStore extends PostgresReader implements Store {
  readonly durable = true
  readonly lease: PostgresLease
  private readonly id: number
  private readonly writer: Session
  /** How many commits are known to be safe. Undefined until the former writer is fenced off. */
  private commits: number | undefined
  private readonly backups = new Set<Promise<void>>()

  static async open(lease: PostgresLease): Promise<PostgresStore> {
    const store = new PostgresStore(lease)
    await store.settle()
    return store
  }

  private constructor(lease: PostgresLease) {
    const reader: Session = new Session(lease, 'covercast reader', (client) => this.checkHistory(client))
    super(lease.log.id, async (query) => (await reader.run((client) => client.query(query))).rows)
    this.lease = lease
    this.id = lease.log.id
    this.writer = new Session(lease, 'covercast writer', (client) => this.fence(client))
    lease.on('reconnected', () => void this.settle().catch(() => {}))
  }

  /** Commits are numbered, so after a lost connection the log's row tells whether this one was made. */
  commit(commit: Commit): Promise<void> {
    let number: number | undefined
    return this.writer.run(async (client) => {
      number ??= this.commits! + 1
      if (this.commits === number) return
      const query = commitQuery({ log: this.id, writer: this.lease.holder, number }, commit)
      const { rowCount } = await replicated(client, () => client.query(query))
      if (rowCount === 0) throw this.lease.end('Another broker has taken over.')
      this.commits = number
    })
  }

  backup(folder: string): Promise<void> {
    const backup = import('./copying.js')
      .then(({ backUpLog }) => backUpLog(this.lease.log.url, this.id, folder))
      .finally(() => this.backups.delete(backup))
    this.backups.add(backup)
    return backup
  }

  async close(): Promise<void> {
    await this.lease.release()
    await Promise.allSettled(this.backups)
  }

  private settle(): Promise<void> {
    return this.writer.run(async () => {})
  }

  private async fence(client: Client): Promise<void> {
    const own = [this.id, this.lease.holder]
    await client.query(END_OTHER_WRITERS, own)
    await client.query(`SELECT pg_advisory_lock_shared(${LOCK_CLASS}, $1)`, [this.id])
    const { rows } = await replicated(client, () => client.query(FENCE, [...own, this.commits === undefined]))
    this.commits = this.atLeast(this.commits ?? 0, rows[0]?.commits)
  }

  /** A server that lacks some commits would otherwise be read as if those events had never been. */
  private async checkHistory(client: Client): Promise<void> {
    const known = this.commits!
    const { rows } = await client.query(COMMITS, [this.id, this.lease.holder])
    this.atLeast(known, rows[0]?.commits)
  }

  private atLeast(known: number, found: string | undefined): number {
    if (found === undefined) throw this.lease.end('The database names another broker as its writer.')
    if (Number(found) >= known) return Number(found)
    throw this.lease.end(
      `The database has lost the last ${known - Number(found)} commits, as when an asynchronous replica is promoted.`,
    )
  }
}

/** If its wait for the replica is cancelled, a commit succeeds with only a warning. That is no better than no answer. */
async function replicated<Result>(client: Client, write: () => Promise<Result>): Promise<Result> {
  let warning: string | undefined
  const note = ({ routine, message }: { routine?: string; message?: string }): void => {
    if (routine === 'SyncRepWaitForLSN') warning = message
  }
  client.on('notice', note)
  const result = await write().finally(() => client.off('notice', note))
  if (warning !== undefined) throw new Error(warning)
  return result
}
