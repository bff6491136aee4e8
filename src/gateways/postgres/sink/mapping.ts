import { compileFormula } from '../../../filters/filter.js'
import { type Json, parseJson, stringifyJson } from '../../../protocol/json.js'
import { type Column, columnLike, columnNameFor, converterFor, typeFor } from './columns.js'
import { type SinkRow, withFields } from './rows.js'

/** PostgreSQL allows 1,600, and counts those that have been dropped. */
const COLUMN_LIMIT = 1000
const FIELD_LIMIT = 10_000

/** Undefined where the event lacks it. */
type Reader = (row: SinkRow) => Json | undefined

/** A column that the sink writes. It leaves the table's other columns alone. */
export interface Fed extends Column {
  read: Reader
  /** The database can take its value from the event's own JSON. */
  isDirect: boolean
  convert: ((value: Json) => Json) | undefined
  /** The field that is added to a row to ask for the column's default. */
  lacking: string | undefined
}

export interface TableShape {
  columns: ReadonlyMap<string, Column>
  /** A sink made it, so its columns are named exactly as the fields are. */
  isOurs: boolean
}

/** Throws at one that is not an expression. */
export function compileColumns(expressions: Record<string, string>): Map<string, Reader> {
  return new Map(
    Object.entries(expressions).map(([column, text]) => {
      const evaluate = compileFormula(text)
      const read: Reader = ({ event, json, fields }) =>
        evaluate(json === event.json ? fields : parseJson(event.json), event) as Json
      return [column, read]
    }),
  )
}

/** Which field or expression fills which column. */
export class Mapping {
  fed: Fed[] = []
  private special: Fed[] = []
  /** Each field that has been met, with its column if it has one. */
  private readonly columnOf = new Map<string, string | undefined>()
  private shape: TableShape | undefined

  constructor(
    private readonly expressions: ReadonlyMap<string, Reader>,
    fields: readonly string[],
  ) {
    for (const field of fields) this.columnOf.set(field, undefined)
  }

  /** The fields that fill a column. They are stored, so that an update after a restart clears the same columns. */
  get fields(): string[] {
    return [...this.columnOf].flatMap(([field, column]) => (column === undefined ? [] : field))
  }

  /** Takes the table as it now is. A field that has no column there is met anew, and so may be given one. */
  reshape(shape: TableShape | undefined): void {
    this.shape = shape
    for (const field of this.columnOf.keys()) if (!this.columnFor(field)) this.columnOf.delete(field)
  }

  /** Maps the known fields, and these further ones, onto the table. Returns those of them that have no column. */
  fit(more: Iterable<string>): string[] {
    const fieldsOf = new Map<string, string[]>()
    for (const field of [...this.columnOf.keys(), ...more]) {
      const column = this.columnFor(field)?.name
      if (column !== undefined || this.columnOf.size < FIELD_LIMIT) this.columnOf.set(field, column)
      if (column !== undefined) fieldsOf.set(column, [...(fieldsOf.get(column) ?? []), field])
    }
    this.fed = [...(this.shape?.columns.values() ?? [])].flatMap((column, at) => {
      const expression = this.expressions.get(column.name)
      const fields = fieldsOf.get(column.name)
      if (!expression && !fields) return []
      const isDirect = !expression && fields!.every((field) => field === column.name)
      const lacking = column.fallback === null ? undefined : `\x01${at}`
      return { ...column, read: expression ?? readerOf(fields!), isDirect, convert: converterFor(column.type), lacking }
    })
    this.special = this.fed.filter(({ isDirect, convert, lacking }) => !isDirect || convert || lacking)
    return [...more].filter((field) => this.columnOf.has(field) && this.columnOf.get(field) === undefined)
  }

  /** The fields of these rows that have not been met. One that has no column counts only once it has a value. */
  newFieldsIn(rows: readonly SinkRow[], isWanted: (field: string) => boolean): Set<string> {
    const fresh = new Set<string>()
    const valueless = new Set<string>()
    for (const { fields } of rows) {
      for (const field in fields) {
        if (this.columnOf.has(field) || fresh.has(field) || !isWanted(field)) continue
        const hasValue = fields[field] !== null
        if (!hasValue && valueless.has(field)) continue
        if (hasValue ? this.columnOf.size + fresh.size < FIELD_LIMIT : this.columnFor(field)) fresh.add(field)
        else if (!hasValue) valueless.add(field)
      }
    }
    return fresh
  }

  /** The name and type of each column that these fields, or the expressions, lack and have values for. */
  missingColumns(fields: Iterable<string>, rows: readonly SinkRow[]): Map<string, string> {
    const readers = new Map<string, Reader>()
    for (const field of fields) if (!this.columnFor(field)) readers.set(columnNameFor(field), readerOf([field]))
    for (const [name, read] of this.expressions) if (!this.shape?.columns.has(name)) readers.set(name, read)
    const missing = new Map<string, string>()
    for (const [name, read] of readers) {
      if (missing.size + (this.shape?.columns.size ?? 0) >= COLUMN_LIMIT) break
      const values = rows.map(read).filter((value) => value !== undefined && value !== null)
      if (values.length > 0) missing.set(name, typeFor(values))
    }
    return missing
  }

  /** The row as the database is to read it. Most are the event's own JSON, whose numbers thus keep every digit. */
  jsonOf(row: SinkRow): string {
    let more = ''
    for (const { name, read, isDirect, convert, lacking } of this.special) {
      const given = read(row)
      if (given === undefined) {
        if (lacking) more += `,${JSON.stringify(lacking)}:true`
        continue
      }
      const value = convert ? convert(given) : given
      if (!isDirect || value !== given) more += `,${JSON.stringify(name)}:${stringifyJson(value)}`
    }
    return withFields(row.json, more)
  }

  private columnFor(field: string): Column | undefined {
    const name = columnNameFor(field)
    const { shape } = this
    return shape && (shape.isOurs ? shape.columns.get(name) : columnLike(name, shape.columns))
  }
}

function readerOf(names: readonly string[]): Reader {
  return ({ fields }) => {
    for (const name of names) if (Object.hasOwn(fields, name)) return fields[name]
  }
}
