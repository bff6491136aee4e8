import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from 'pg'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { Turns } from '../../protocol/turns.js'
import { connectToPrimary, disconnect, isConnectionLoss, sqlState } from './connect.js'
import type { PostgresLease } from './lease.js'
import { SESSION_SETTINGS } from './schema.js'

const RETRY_MS = 200
/** With the lease still being renewed, this many failures in a row mean that a standby would do better. */
const TRIES_LIMIT = 50
const DISK_FULL = '53100'

export async function openSession(url: string, application: string): Promise<Client> {
  const { client } = await connectToPrimary(url, { application })
  try {
    await client.query(SESSION_SETTINGS)
    return client
  } catch (error) {
    disconnect(client)
    throw error
  }
}

/** One of a lease holder's connections. It runs tasks in turn, and each again on a new connection if that is lost. */
export class Session {
  private readonly lease: PostgresLease
  private readonly application: string
  private readonly check: (client: Client) => Promise<void>
  private client: Client | undefined
  private readonly turns = new Turns()

  /** `check` is run on each new connection, before any task. */
  constructor(lease: PostgresLease, application: string, check: (client: Client) => Promise<void>) {
    this.lease = lease
    this.application = application
    this.check = check
    lease.on('reconnected', () => this.drop()).on('ended', () => this.drop())
  }

  /** A result is handed over only under a current lease, as it may have waited in the socket through a takeover. */
  run<Value>(task: (client: Client) => Promise<Value>): Promise<Value> {
    return this.turns.take(async () => {
      const value = await this.persist(task)
      await this.lease.confirm()
      return value
    })
  }

  private async persist<Value>(task: (client: Client) => Promise<Value>): Promise<Value> {
    for (let tries = 1; ; tries++) {
      await this.lease.confirm()
      let client: Client | undefined
      try {
        client = this.client ?? (await this.connect())
        return await task(client)
      } catch (error) {
        if (client && (await isRefusal(client, error))) throw explained(error)
        this.drop()
        if (tries >= TRIES_LIMIT) this.lease.end('The database cannot be used.', error)
        if (tries > 1 && !this.lease.ending) await sleep(RETRY_MS)
      }
    }
  }

  private async connect(): Promise<Client> {
    const client = await openSession(this.lease.log.url, this.application)
    this.client = client
    await this.lease.confirm()
    await this.check(client)
    return client
  }

  private drop(): void {
    if (this.client) disconnect(this.client)
    this.client = undefined
  }
}

/** An error shows that nothing was done only if the server lives on after it. One that crashes may yet have committed. */
async function isRefusal(client: Client, error: unknown): Promise<boolean> {
  if (isConnectionLoss(error)) return false
  return client.query('SELECT').then(
    () => true,
    () => false,
  )
}

function explained(cause: unknown): CovercastError {
  if (sqlState(cause) !== DISK_FULL)
    return new CovercastError('store_failed', `The database refused: ${messageOf(cause)}`, { cause })
  return new CovercastError(
    'disk_full',
    "The database's disk is full, so nothing was stored. Free some room or lower the retention; the broker then resumes by itself",
  )
}
