import { isDeepStrictEqual } from 'node:util'
import type { DatabaseError } from 'pg'
import { groupKey } from '../../../filters/values.js'
import { messageOf } from '../../../protocol/errors.js'
import { sqlState } from '../../../storage/postgres/connect.js'
import type { Fed, Mapping, TableShape } from './mapping.js'
import type { SinkRow } from './rows.js'
import type { Target } from './target.js'

/** SQLSTATEs that blame a row: its data, a constraint, a trigger, or its size. Any other fault is waited out. */
const ROW_FAULT = /^(09|21|22|23|27|44|54|P0)/
/** Types such as `tsvector`, `ltree` and `geometry` call a value that they cannot read a syntax or an internal error. */
const READING_FAULT = /^(42601|XX000)/
const DELETED = '_deleted'

export interface WriterContext {
  target: Target
  mapping: Mapping
  key: readonly string[]
  mayAddColumns(shape: TableShape): boolean
  written(rows: number, cursor: string): void
  /** Resolves once the row is stored as a dead letter. */
  refused(row: SinkRow, reason: string): Promise<void>
  ignored(fields: string[]): void
}

/** Writes rows in order, fitting the table to their fields, and singles out those that the database refuses. */
export class Writer {
  private shape: TableShape | undefined
  private keys: (Fed | undefined)[] = []

  constructor(private readonly context: WriterContext) {}

  /** Takes in what others have done to the table. */
  async look(): Promise<void> {
    const shape = await this.context.target.shape()
    if (this.shape && isDeepStrictEqual(shape, this.shape)) return
    this.shape = shape
    this.context.mapping.reshape(shape)
    this.fit([])
  }

  async write(rows: readonly SinkRow[]): Promise<void> {
    await this.makeRoomFor(rows)
    await this.writeOrSplit(rows)
  }

  /** Stores a position that has moved on past events that did not match. */
  moveTo(cursor: string): Promise<void> {
    return this.store([], cursor)
  }

  private fit(fields: Iterable<string>): string[] {
    const { mapping, key } = this.context
    const unplaced = mapping.fit(fields)
    this.keys = key.map((column) => mapping.fed.find(({ name }) => name === column))
    return unplaced
  }

  private async makeRoomFor(rows: readonly SinkRow[]): Promise<void> {
    const { target, mapping, key, mayAddColumns, ignored } = this.context
    const fields = mapping.newFieldsIn(rows, (field) => key.length === 0 || field !== DELETED)
    const missing = !this.shape || mayAddColumns(this.shape) ? mapping.missingColumns(fields, rows) : new Map()
    if (missing.size > 0) {
      if (this.shape) await target.addColumns(missing)
      else if (key.every((name) => missing.has(name))) await target.create(missing)
      await this.look()
    }
    if (!this.shape || fields.size === 0) return
    const unplaced = this.fit(fields)
    if (unplaced.length > 0) ignored(unplaced)
  }

  /** Halving finds a refused row in few statements, and also parts rows that cannot share one. */
  private async writeOrSplit(rows: readonly SinkRow[]): Promise<void> {
    const last = rows.at(-1)!
    const fault = this.faultIn(rows) ?? (await this.store(rows, last.cursor).then(() => undefined, rowFault))
    if (fault === undefined) return
    if (rows.length === 1) {
      await this.context.refused(last, fault)
      return this.moveTo(last.cursor)
    }
    const half = rows.length >> 1
    await this.writeOrSplit(rows.slice(0, half))
    await this.writeOrSplit(rows.slice(half))
  }

  /** What the database would let pass, and should not. */
  private faultIn(rows: readonly SinkRow[]): string | undefined {
    const { mapping, key } = this.context
    const lacking = this.keys.findIndex((column) => rows.some((row) => (column?.read(row) ?? null) === null))
    if (lacking >= 0) return `it has no value for the key column "${key[lacking]}"`
    if (mapping.fed.length === 0) return 'none of its fields has a column'
    const isUnmarked = ({ event, fields }: SinkRow) =>
      event.deleted && !(fields[DELETED] && mapping.fields.includes(DELETED))
    if (key.length === 0 && rows.some(isUnmarked))
      return `it is a deletion, and the sink has neither a key nor a column "${DELETED}"`
  }

  private async store(rows: readonly SinkRow[], cursor: string): Promise<void> {
    const { target, mapping, key, written } = this.context
    const batch = { cursor, fields: mapping.fields, fed: mapping.fed, rows: [] as string[], deletions: [] as string[] }
    for (const row of key.length > 0 ? this.latestOf(rows) : rows)
      (key.length > 0 && row.event.deleted ? batch.deletions : batch.rows).push(mapping.jsonOf(row))
    await target.write(batch)
    written(rows.length, cursor)
  }

  private latestOf(rows: readonly SinkRow[]): Iterable<SinkRow> {
    const latest = new Map<string, SinkRow>()
    for (const row of rows) latest.set(groupKey(this.keys.map((column) => column!.read(row)!)), row)
    return latest.values()
  }
}

function rowFault(error: unknown): string {
  const state = sqlState(error) ?? ''
  // A fault in the statement has a position, and one in a trigger's code has a context.
  const { position, where } = error as DatabaseError
  if (!ROW_FAULT.test(state) && !(READING_FAULT.test(state) && !position && !where)) throw error
  return messageOf(error).slice(0, 300)
}
