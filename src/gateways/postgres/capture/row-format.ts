import { hash } from 'node:crypto'
import { EVENT_LIMIT_BYTES } from '../../../protocol/record.js'
import type { Speller, Spellers } from './spelling.js'

/** A large value that an update left alone, and that the database therefore does not send. */
export const UNCHANGED = 0
/** A value that no event could hold. It is never decoded, since a string might not hold it either. */
export const OVERSIZE = 1
/** As text, a value is at most this much longer than its JSON: `bytea` is in hex, with its backslash escaped. */
export const VALUE_LIMIT_BYTES = 2 * EVENT_LIMIT_BYTES
/** Leaves room for the subject and the marks. */
const ROW_LIMIT_BYTES = EVENT_LIMIT_BYTES - 256 * 1024
/** JSON holds no raw control character, so a stored row can be taken apart with no parsing. */
export const FIELD_SEPARATOR = '\x02'

export type Values = (string | null | typeof UNCHANGED | typeof OVERSIZE)[]

export interface Row {
  /** The row's key as text or, where the table has none, a digest of the whole row. */
  identity: string
  /** Each is `"name":value`, and FIELD_SEPARATOR stands between them. */
  fields: string
  /** The columns whose values are too large to be among them. */
  omitted?: string[]
}

export interface Column {
  name: string
  typeOid: number
}

/** Turns a table's values, in the order of its columns, into the fields of an event. */
export class RowFormat {
  private readonly labels: string[]
  /** Empty where the table has no key. */
  readonly keyAt: number[]

  static async of(columns: readonly Column[], key: readonly string[], spellers: Spellers): Promise<RowFormat> {
    const spells: Speller[] = []
    for (const { typeOid } of columns) spells.push(await spellers.of(typeOid))
    return new RowFormat(
      columns.map(({ name }) => name),
      key,
      spells,
    )
  }

  private constructor(
    private readonly names: string[],
    key: readonly string[],
    private readonly spells: Speller[],
  ) {
    this.labels = names.map((name) => `${JSON.stringify(name)}:`)
    this.keyAt = key.map((name) => names.indexOf(name))
  }

  keyOf(values: Values): string {
    const { keyAt } = this
    return keyAt.length === 1 ? String(values[keyAt[0]!]) : JSON.stringify(keyAt.map((at) => values[at]))
  }

  /** Unchanged values are taken from `before`, the fields that the row last had. */
  rowOf(values: Values, before?: string): Row {
    const earlier = before !== undefined && values.includes(UNCHANGED) ? before.split(FIELD_SEPARATOR) : undefined
    let fields = ''
    let isWhole = true
    for (let at = 0; isWhole && at < values.length; at++) {
      const field = this.fieldOf(values[at]!, at, earlier)
      fields += at === 0 ? field : FIELD_SEPARATOR + field
      isWhole = field !== undefined && fields.length <= ROW_LIMIT_BYTES
    }
    // Measuring also joins the pieces, which the collector would otherwise copy one by one until the commit.
    const fits = isWhole && Buffer.byteLength(fields) <= ROW_LIMIT_BYTES
    const row = fits
      ? { identity: '', fields }
      : this.fitted(values.map((value, at) => this.fieldOf(value, at, earlier)))
    row.identity = this.keyAt.length > 0 ? this.keyOf(values) : hash('sha256', row.fields, 'base64url').slice(0, 22)
    return row
  }

  private fieldOf(value: Values[number], at: number, before: readonly string[] | undefined): string | undefined {
    const label = this.labels[at]!
    if (typeof value === 'string') return label + this.spells[at]!(value)
    if (value === null) return `${label}null`
    return value === UNCHANGED ? before?.find((field) => field.startsWith(label)) : undefined
  }

  /** Leaves out the largest values until the rest fit in an event, and names them in `_omitted`. */
  private fitted(fields: (string | undefined)[]): Row {
    const sizes = fields.map((field) => (field === undefined ? 0 : Buffer.byteLength(field) + 1))
    while (sizes.reduce((sum, size) => sum + size, 0) > ROW_LIMIT_BYTES) {
      const largest = sizes.indexOf(Math.max(...sizes))
      fields[largest] = undefined
      sizes[largest] = 0
    }
    const kept = fields.filter((field) => field !== undefined)
    const omitted = this.names.filter((_, at) => fields[at] === undefined)
    return { identity: '', fields: [...kept, `"_omitted":${JSON.stringify(omitted)}`].join(FIELD_SEPARATOR), omitted }
  }
}

/** Equal rows of a table with no key are told apart by numbering them from 1. */
export const subjectOfCopy = (identity: string, copy: number | string): string => `${identity}.${copy}`
