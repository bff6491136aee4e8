import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'
import { CovercastError } from '../../../protocol/errors.js'
import { sqlState } from '../../../storage/postgres/connect.js'
import type { Table } from './catalog.js'
import { lsnOf } from './session.js'

const NO_PRIVILEGE = '42501'
const RELEASE_WAIT_MS = 50
const RELEASE_TRIES = 100

const SERVER_QUERY = `
  SELECT current_setting('wal_level') AS level, quote_ident(current_user) AS role,
    current_setting('max_replication_slots')::int <= (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1)
      AS "isFull"`

const SLOT_QUERY = `
  SELECT wal_status, confirmed_flush_lsn AS confirmed, pg_current_wal_lsn() AS head
  FROM pg_replication_slots WHERE slot_name = $1`

const HOARDING_QUERY = `
  SELECT FROM pg_replication_slots
  WHERE slot_name = $1 AND pg_current_wal_lsn() - restart_lsn > pg_size_bytes(current_setting('max_wal_size'))`

/** A partition's TRUNCATE is published only if changes go by the partitions' own names. */
const PUBLICATION_QUERY = `
  SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot AS "isWhole",
    (SELECT coalesce(json_object_agg(format('%I.%I', schemaname, tablename), to_json(t)), '{}')
      FROM pg_publication_tables t WHERE pubname = $1) AS tables
  FROM pg_publication WHERE pubname = $1`

type Published = Record<string, { rowfilter?: string | null; attnames?: string[] } | undefined>

const refusal = (message: string): CovercastError => new CovercastError('database_refused', message)

/** What a capture keeps in the database: a slot, which holds back the log, and a publication, which lists the tables. */
export class Slot {
  readonly publication: string

  constructor(
    private readonly client: pg.Client,
    readonly name: string,
    private readonly givenPublication: string | undefined,
  ) {
    this.publication = givenPublication ?? name
  }

  /** Throws, with the way out, unless the server can make the slot. `connect` tries a replication connection. */
  async checkServer(connect: () => Promise<void>): Promise<void> {
    const { level, role, isFull } = (await this.client.query(SERVER_QUERY, [this.name])).rows[0]
    if (level !== 'logical')
      throw refusal(`The database's wal_level is ${level}. Run ALTER SYSTEM SET wal_level = logical, and restart it.`)
    if (isFull) throw refusal('The database has no free replication slot. Drop one, or raise max_replication_slots.')
    const [{ synchronous_standby_names: replicas }] = (await this.client.query('SHOW synchronous_standby_names')).rows
    if (replicas.includes('*')) {
      throw refusal(
        'The database would take a capture for its synchronous replica, and commit what no replica has. ' +
          "In synchronous_standby_names, put the replicas' application_name in place of *.",
      )
    }
    await connect().catch((error) => {
      if (sqlState(error) !== NO_PRIVILEGE) throw error
      const fix = `As a superuser, run: ALTER ROLE ${role} REPLICATION (on Amazon RDS: GRANT rds_replication TO ${role})`
      throw refusal(`The role ${role} may not replicate. ${fix}`)
    })
  }

  /** Throws, with the way out, unless the tables can be published. It leaves nothing behind. */
  async checkPublication(tables: readonly Table[]): Promise<void> {
    await this.client.query('BEGIN')
    await this.publish(tables)
    const names = tables.flatMap(({ leaves }) => leaves.map(({ name }) => name))
    const other = Object.keys((await this.published())!).find((name) => !names.includes(name))
    await this.client.query('ROLLBACK')
    if (other) throw refusal(`The publication also has ${other}. Make one for this capture: ${making('NAME', tables)}`)
  }

  /** Why the changes that follow `lsn` cannot be had, if they cannot. */
  async lossAfter(lsn: bigint): Promise<string | undefined> {
    const [slot] = (await this.client.query(SLOT_QUERY, [this.name])).rows
    if (!slot) return 'its replication slot is gone'
    if (slot.wal_status === 'lost') return 'the database has invalidated its replication slot'
    if (lsnOf(slot.head) < lsn) return 'the database has been set back to an earlier time'
    if (lsnOf(slot.confirmed) > lsn) return 'its replication slot has been moved past what this broker holds'
    if (!(await this.published())) return 'its publication is gone'
  }

  async bytesAfter(lsn: bigint): Promise<number> {
    const { head } = (await this.client.query('SELECT pg_current_wal_lsn() AS head')).rows[0]
    return Math.max(0, Number(lsnOf(head) - lsn))
  }

  /** The oids of the leaves whose changes are not all published. */
  async unpublished(tables: readonly Table[]): Promise<number[]> {
    const published = (await this.published()) ?? {}
    return tables
      .flatMap(({ leaves }) => leaves)
      .filter(({ name, columns }) => {
        const entry = published[name]
        return !entry || entry.rowfilter || columns.some(({ name }) => entry.attnames?.includes(name) === false)
      })
      .map(({ oid }) => oid)
  }

  async publish(tables: readonly Table[]): Promise<void> {
    const exists = (await this.published()) !== undefined
    if (exists && (await this.unpublished(tables)).length === 0) return
    const create = making(this.publication, tables)
    if (this.givenPublication)
      throw refusal(`The publication must have every change to the whole of each table. As their owner, run: ${create}`)
    await this.client
      .query(exists ? `ALTER PUBLICATION ${this.name} SET TABLE ${listOf(tables)}` : `${this.dropping}; ${create}`)
      .catch((error) => {
        if (sqlState(error) !== NO_PRIVILEGE) throw error
        const wayOut = `As the tables' owner, run: ${making('NAME', tables)}; then give --publication NAME`
        throw refusal(`The role may not publish the tables (${error.message}). ${wayOut}`)
      })
  }

  /** Ends the session that holds the slot, which may be that of a broker that has died or frozen. */
  async release(): Promise<void> {
    const ending = 'SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active'
    for (let tries = 0; tries < RELEASE_TRIES && (await this.client.query(ending, [this.name])).rowCount; tries++)
      await sleep(RELEASE_WAIT_MS)
  }

  async dropSlot(): Promise<void> {
    await this.release()
    const dropping = 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1'
    await this.client.query(dropping, [this.name])
  }

  /** Drops the slot if it holds back more of the log than the database means to keep. */
  async dropIfHoarding(): Promise<void> {
    if ((await this.client.query(HOARDING_QUERY, [this.name])).rowCount) await this.dropSlot()
  }

  async dropAll(): Promise<void> {
    await this.dropSlot()
    await this.dropPublication()
  }

  /** A slot's name is the whole server's, and may have passed to another of its databases. */
  async dropFromThisDatabase(): Promise<void> {
    const finding = 'SELECT FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()'
    if ((await this.client.query(finding, [this.name])).rowCount) await this.dropSlot()
    await this.dropPublication()
  }

  private async dropPublication(): Promise<void> {
    if (!this.givenPublication) await this.client.query(this.dropping)
  }

  private get dropping(): string {
    return `DROP PUBLICATION IF EXISTS ${this.name}`
  }

  /** Its tables by name, unless there is no publication of every kind of change. */
  private async published(): Promise<Published | undefined> {
    const [found] = (await this.client.query(PUBLICATION_QUERY, [this.publication])).rows
    return found?.isWhole ? found.tables : undefined
  }
}

/** ONLY leaves out tables that inherit, which may have no key. Partitions still count. */
const listOf = (tables: readonly Table[]): string => tables.map(({ name }) => `ONLY ${name}`).join(', ')

const making = (name: string, tables: readonly Table[]): string =>
  `CREATE PUBLICATION ${name} FOR TABLE ${listOf(tables)}`
