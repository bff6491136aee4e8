import { randomUUID } from 'node:crypto'
import { type Client, escapeLiteral, type QueryResultRow } from 'pg'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { Turns } from '../../protocol/turns.js'
import { entryOf, storedKey, storedValue } from '../value-keys.js'
import { connectToPrimary, disconnect } from './connect.js'
import { LEASE_EXPIRED, LEASE_MS, PostgresLease } from './lease.js'
import { refuseSharedSessions } from './pooling.js'
import { createLog, ensureSchema } from './schema.js'
import { withoutPassword } from './url.js'

const SILENCE_MS = 2000

/** The broker that has the lease, as a standby sees it. */
export interface Holder {
  address: string
  /** Differs after each renewal. */
  renewed: string
  /** It has missed renewals, so a takeover is likely. */
  isOverdue: boolean
}

const byteaLiteral = (bytes: Buffer): string => `decode('${bytes.toString('hex')}', 'hex')`

/**
 * A log in a database, as seen by each of the brokers that may come to hold it.
 *
 * Its statements are sent as plain text, which the server runs and commits with no further word from this end. So a
 * process that freezes can leave no lock on a lease. They wait for no disk or replica: the fence does that.
 */
export class SharedLog {
  readonly url: string
  name = ''
  id = 0
  /** How many times it has connected. After the first, the server may be another. */
  connections = 0
  private readonly seeds: string[] = []
  private client: Client | undefined
  private readonly turns = new Turns()
  private isClosed = false

  /** With no `name`, it is the database's only log, or a first one called `firstName`. */
  static async open(url: string, name: string | undefined, firstName: string): Promise<SharedLog> {
    const log = new SharedLog(url)
    try {
      await refuseSharedSessions(url)
      log.name = name ?? (await log.onlyName(firstName))
      log.drop()
      await log.query(() => 'SELECT')
      return log
    } catch (cause) {
      log.close()
      if (cause instanceof CovercastError) throw cause
      throw new CovercastError('store_failed', `Cannot keep a log in ${withoutPassword(url)}: ${messageOf(cause)}`)
    }
  }

  private constructor(url: string) {
    this.url = url
  }

  async get(key: string): Promise<Buffer | undefined> {
    const [row] = await this.query(
      (id) => `SELECT key, value FROM covercast.entries WHERE log = ${id} AND key = ${byteaLiteral(storedKey(key))}`,
    )
    return row && entryOf(row.key, row.value)[1]
  }

  /** Gives a key its first value, with no need of the lease. Brokers that do so at once all get the same one back. */
  async seed(key: string, value: Buffer): Promise<Buffer> {
    const rowOf = (bytes: Buffer): string => [storedKey(key), storedValue(key, bytes)].map(byteaLiteral).join()
    await this.query((id) => seeding(id, rowOf(value)))
    const agreed = (await this.get(key))!
    this.seeds.push(rowOf(agreed))
    return agreed
  }

  /** Takes the lease if it is free, and otherwise lists `address` as a standby's. */
  async contend(address: string): Promise<PostgresLease | Holder> {
    const holder = randomUUID()
    const own = escapeLiteral(address)
    const askedAtMs = PostgresLease.nowMs()
    const [row] = await this.query(
      (id) => `WITH taken AS (
          UPDATE covercast.leases SET holder = '${holder}', address = ${own}, renewed = clock_timestamp()
          WHERE log = ${id} AND ${LEASE_EXPIRED} RETURNING log
        ), unlisted AS (
          DELETE FROM covercast.standbys WHERE log IN (TABLE taken) AND (address = ${own} OR seen < now() - interval '1 day')
        ), listed AS (
          INSERT INTO covercast.standbys SELECT ${id}, ${own}, now() WHERE NOT EXISTS (TABLE taken)
          ON CONFLICT (log, address) DO UPDATE SET seen = now()
        ) SELECT EXISTS (TABLE taken) AS taken, coalesce(address, '') AS address, renewed::text,
          renewed < now() - interval '${LEASE_MS / 3} ms' AS "isOverdue" FROM covercast.leases WHERE log = ${id}`,
    )
    return row!.taken ? PostgresLease.begin(this, holder, askedAtMs) : (row as Holder)
  }

  async withdraw(address: string): Promise<void> {
    await this.tryQuery(
      (id) => `DELETE FROM covercast.standbys WHERE log = ${id} AND address = ${escapeLiteral(address)}`,
    )
  }

  /** Connects if need be, and tries once. Returns the last statement's rows. */
  query(textFor: (id: number) => string): Promise<QueryResultRow[]> {
    return this.turns.take(async () => {
      try {
        const client = this.client ?? (await this.connect())
        return [await client.query(textFor(this.id))].flat().at(-1)!.rows
      } catch (error) {
        this.drop()
        throw error
      }
    })
  }

  /** For a courtesy that time would do as well, and so is not worth waiting for a server. */
  async tryQuery(textFor: (id: number) => string): Promise<void> {
    if (this.client) await this.query(textFor).catch(() => {})
  }

  close(): void {
    this.isClosed = true
    this.drop()
  }

  private async onlyName(firstName: string): Promise<string> {
    const creating = createLog(escapeLiteral(firstName), 'EXISTS (TABLE covercast.logs)')
    const rows = await this.query(() => `${creating}; SELECT name FROM covercast.logs ORDER BY name LIMIT 10`)
    if (rows.length === 1) return rows[0]!.name
    const names = rows.map(({ name }) => `"${name}"`).join(', ')
    throw new CovercastError('bad_config', `The database holds several brokers' logs (${names}). Give --name.`)
  }

  /** A replica that was promoted early may lack any of what is made here. */
  private async connect(): Promise<Client> {
    const { client } = await connectToPrimary(this.url, { application: 'covercast lease', silenceMs: SILENCE_MS })
    this.client = client
    if (this.isClosed) throw new CovercastError('closed', 'The broker is stopping')
    await client.query(`SET synchronous_commit = off; SET default_transaction_isolation = 'read committed';
      SET statement_timeout = ${SILENCE_MS}`)
    await ensureSchema(client)
    if (!this.name) return client
    await client.query(createLog(escapeLiteral(this.name)))
    this.id = (await client.query(`SELECT id FROM covercast.logs WHERE name = ${escapeLiteral(this.name)}`)).rows[0].id
    for (const row of this.seeds) await client.query(seeding(this.id, row))
    this.connections++
    return client
  }

  private drop(): void {
    if (this.client) disconnect(this.client)
    this.client = undefined
  }
}

function seeding(id: number, row: string): string {
  return `INSERT INTO covercast.entries VALUES (${id}, ${row}) ON CONFLICT DO NOTHING`
}
