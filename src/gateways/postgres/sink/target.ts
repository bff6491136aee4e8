import pg from 'pg'
import { CovercastError, messageOf } from '../../../protocol/errors.js'
import { sqlState } from '../../../storage/postgres/connect.js'
import { isStoreTable } from '../../../storage/postgres/schema.js'
import { nameParts, quoted, quotedList } from '../table-name.js'
import type { Column } from './columns.js'
import type { Fed, TableShape } from './mapping.js'

const POSITIONS = 'covercast_sinks'
const OUR_COMMENT = 'Written by a Covercast sink, which adds a column for each new field.'
const NO_PRIVILEGE = '42501'
const NO_UNIQUE_INDEX = '42P10'
/** Two sessions that make a table at once can both find that it does not exist. */
const ONE_AT_A_TIME = "SELECT pg_advisory_xact_lock(hashtext('covercast sink'))"
/** Waiting for a lock holds up the dashboards that come after, and a frozen broker's locks would hold up its successor. */
const BRIEFLY = "SET LOCAL lock_timeout = '3s'; SET LOCAL idle_in_transaction_session_timeout = '5s'"

const SHAPE_QUERY = `
  SELECT obj_description(c.oid, 'pg_class') = $2 AS "isOurs", format('%s.%I', relnamespace::regnamespace, relname) AS name, (
    SELECT coalesce(json_agg(json_build_object('name', attname, 'type', format_type(atttypid, atttypmod),
      'isFixed', attidentity = 'a', 'fallback',
      CASE WHEN attidentity = '' THEN pg_get_expr(adbin, adrelid)
        ELSE format('nextval(%L)', pg_get_serial_sequence($1, attname)) END) ORDER BY attnum), '[]')
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') AS columns
  FROM pg_class c WHERE c.oid = to_regclass($1)`

/** Where a sink stands. It is kept in the database, and moves in the statement that writes the rows. */
export interface Standing {
  cursor: string | null
  fields: string[]
}

export interface Batch extends Standing {
  fed: readonly Fed[]
  /** JSON objects. With a key, no two of these or of `deletions` have the same one. */
  rows: readonly string[]
  deletions: readonly string[]
}

/** A sink's table, and its row in the table of positions, which is in the same schema. */
export class Target {
  readonly name: string
  readonly positions: string
  private turn = 0

  constructor(
    private readonly client: pg.Client,
    table: string,
    private readonly id: string,
    private readonly key: readonly string[],
  ) {
    const parts = nameParts(table)
    this.name = quoted(...parts)
    this.positions = positionsBeside(table)
  }

  /** Undefined if there is no such table. */
  async shape(): Promise<TableShape | undefined> {
    const [found] = (await this.client.query(SHAPE_QUERY, [this.name, OUR_COMMENT])).rows
    if (found && isStoreTable(found.name))
      throw refusal(`${found.name} is part of a broker's store. Give the table's schema too, such as public.`)
    const columns: Column[] | undefined = found?.columns
    return columns && { isOurs: found.isOurs === true, columns: new Map(columns.map((each) => [each.name, each])) }
  }

  /** Throws, with the way out, unless rows can be written. It leaves nothing behind. */
  async check(named: readonly string[], mayAddColumns: (shape: TableShape) => boolean): Promise<void> {
    await this.client.query(`BEGIN; ${BRIEFLY}`)
    await this.claim('', 0)
    const shape = await this.shape()
    if (shape) await this.checkExisting(shape, [...this.key, ...(mayAddColumns(shape) ? [] : named)])
    else await this.define(`CREATE TABLE ${this.name} ()`)
    await this.client.query('ROLLBACK')
  }

  /** Shuts out every earlier turn, and tells where the last of them got to. */
  async claim(name: string, turn: number): Promise<Standing> {
    if (!(await this.exists(this.positions))) {
      const columns = "id text PRIMARY KEY, name text, turn bigint, cursor text, fields text[] DEFAULT '{}'"
      await this.define(`CREATE TABLE IF NOT EXISTS ${this.positions} (${columns})`)
    }
    const claiming = `INSERT INTO ${this.positions} AS p (id, name, turn) VALUES ($1, $2, $3)
      ON CONFLICT (id) DO UPDATE SET turn = $3 WHERE p.turn < $3 OR $3 = 0 RETURNING cursor, fields`
    const [standing] = (await this.client.query<Standing>(claiming, [this.id, name, turn])).rows
    if (!standing) throw superseded()
    this.turn = turn
    return standing
  }

  async forget(): Promise<void> {
    if (await this.exists(this.positions))
      await this.client.query(`DELETE FROM ${this.positions} WHERE id = $1`, [this.id])
  }

  async create(columns: ReadonlyMap<string, string>): Promise<void> {
    const parts = [...columns].map(([name, type]) => `${quoted(name)} ${type}`)
    if (this.key.length > 0) parts.push(`PRIMARY KEY (${quotedList(this.key)})`)
    const comment = `COMMENT ON TABLE ${this.name} IS ${pg.escapeLiteral(OUR_COMMENT)}`
    await this.define(`CREATE TABLE IF NOT EXISTS ${this.name} (${parts.join(', ')}); ${comment}`)
  }

  async addColumns(columns: ReadonlyMap<string, string>): Promise<void> {
    const parts = [...columns].map(([name, type]) => `ADD COLUMN IF NOT EXISTS ${quoted(name)} ${type}`)
    await this.define(`ALTER TABLE ${this.name} ${parts.join(', ')}`)
  }

  /** One statement, so that a broker that freezes leaves no transaction open to hold up its successor. */
  async write({ cursor, fields, fed, rows, deletions }: Batch): Promise<void> {
    const values: unknown[] = [this.id, this.turn, cursor, fields]
    const parameter = (objects: readonly string[]): string => `$${values.push(`[${objects.join(',')}]`)}`
    const steps = [
      `moved AS (UPDATE ${this.positions} SET cursor = $3, fields = $4 WHERE id = $1 AND turn = $2 RETURNING 1)`,
    ]
    if (deletions.length > 0) steps.push(`deleted AS (${this.deleting(fed, parameter(deletions))})`)
    if (rows.length > 0) steps.push(`inserted AS (${this.inserting(fed, parameter(rows))})`)
    const { rowCount } = await this.client.query(`WITH ${steps.join(', ')} SELECT FROM moved`, values)
    if (rowCount === 0) throw superseded()
  }

  private deleting(fed: readonly Fed[], parameter: string): string {
    const keys = fed.filter(({ name }) => this.key.includes(name))
    const equal = keys.map(({ name }) => `t.${quoted(name)} = r.${quoted(name)}`).join(' AND ')
    return `DELETE FROM ${this.name} t USING ${records(keys, parameter)} WHERE ${equal} AND EXISTS (SELECT FROM moved)`
  }

  private inserting(fed: readonly Fed[], parameter: string): string {
    const names = fed.map(({ name }) => name)
    const values = fed.map(({ name, type, lacking, fallback }) =>
      lacking
        ? `CASE WHEN r.${quoted(lacking)} THEN (${fallback})::${type} ELSE r.${quoted(name)} END`
        : `r.${quoted(name)}`,
    )
    return `INSERT INTO ${this.name} (${quotedList(names)}) OVERRIDING SYSTEM VALUE
      SELECT ${values.join(', ')} FROM ${records(fed, parameter)} WHERE EXISTS (SELECT FROM moved) ${this.replacing(fed)}`
  }

  private replacing(fed: readonly Fed[]): string {
    if (this.key.length === 0) return ''
    const others = fed
      .filter(({ name, isFixed }) => !isFixed && !this.key.includes(name))
      .map(({ name }) => quoted(name))
    const action = others.length > 0 ? `UPDATE SET ${others.map((name) => `${name} = excluded.${name}`)}` : 'NOTHING'
    return `ON CONFLICT (${quotedList(this.key)}) DO ${action}`
  }

  private async checkExisting({ columns }: TableShape, needed: readonly string[]): Promise<void> {
    const absent = needed.find((name) => !columns.has(name))
    if (absent !== undefined)
      throw refusal(
        `The table ${this.name} has no column ${quoted(absent)}. It has ${quotedList([...columns.keys()])}.`,
      )
    await this.client.query(`EXPLAIN INSERT INTO ${this.name} DEFAULT VALUES ${this.replacing([])}`).catch((error) => {
      if (sqlState(error) !== NO_UNIQUE_INDEX) throw error
      throw refusal(`The key needs a unique index. Run: CREATE UNIQUE INDEX ON ${this.name} (${quotedList(this.key)})`)
    })
  }

  private async exists(table: string): Promise<boolean> {
    return (await this.client.query('SELECT to_regclass($1) IS NOT NULL AS found', [table])).rows[0].found
  }

  private async define(sql: string): Promise<void> {
    await this.client.query(`${BRIEFLY}; ${ONE_AT_A_TIME}; ${sql}`).catch((error) => {
      if (sqlState(error) !== NO_PRIVILEGE) throw error
      throw refusal(
        `The database says: ${messageOf(error)}. Grant the role CREATE on the schema, or have this run: ${sql}`,
      )
    })
  }
}

export const positionsBeside = (table: string): string => quoted(...nameParts(table).slice(0, -1), POSITIONS)

function records(fed: readonly Fed[], parameter: string): string {
  const columns = fed.flatMap(({ name, type, lacking }) => [
    `${quoted(name)} ${type}`,
    ...(lacking ? [`${quoted(lacking)} boolean`] : []),
  ])
  return `json_to_recordset(${parameter}) AS r(${columns.join(', ')})`
}

const refusal = (message: string): CovercastError => new CovercastError('database_refused', message)

const superseded = (): CovercastError =>
  new CovercastError('taken_over', `Its row in ${POSITIONS} has been taken by another broker, or deleted.`)
