import { hash } from 'node:crypto'
import type { Json } from '../../../protocol/json.js'
import { formatTime, readTime } from '../../../protocol/time.js'

const NAME_LIMIT_BYTES = 63
const SYSTEM_COLUMNS = new Set(['', 'tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid'])
const ISO_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?$/
const DASHED_DATE = /^\d{4}-\d\d-\d\d/
const FRACTION = /:\d\d:\d\d[.,](\d+)/

/** A column that can be written. */
export interface Column {
  name: string
  type: string
  /** SQL for what it holds where an event lacks its field, unless that is NULL. */
  fallback: string | null
  /** An identity that is always generated may be given in a new row, and never changed. */
  isFixed: boolean
}

/** A field's own name, unless no column can have that. */
export function columnNameFor(field: string): string {
  if (SYSTEM_COLUMNS.has(field)) return `${field}_`
  if (Buffer.byteLength(field) <= NAME_LIMIT_BYTES) return field
  const digest = `_${hash('sha256', field).slice(0, 8)}`
  const { read } = new TextEncoder().encodeInto(field, new Uint8Array(NAME_LIMIT_BYTES - digest.length))
  return field.slice(0, read) + digest
}

/** The column of that name, or else the only one that differs just in case and underscores, as `created_at` from `createdAt`. */
export function columnLike(name: string, columns: ReadonlyMap<string, Column>): Column | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/(?<=.)_/g, '')
  const alike = [...columns.values()].filter((column) => plain(column.name) === plain(name))
  return columns.get(name) ?? (alike.length === 1 ? alike[0] : undefined)
}

/** The type of a new column for these values, none of which is null. JSON does not tell 182 from 182.0. */
export function typeFor(values: readonly Json[]): string {
  const types = new Set(values.map(typeOf))
  if (types.size === 1) return [...types][0]!
  if (types.has('jsonb')) return 'jsonb'
  return types.has('numeric') && values.every(isNumeric) ? 'numeric' : 'text'
}

function typeOf(value: Json): string {
  if (typeof value === 'string') return ISO_TIME.test(value) && readTime(value) !== null ? 'timestamptz' : 'text'
  return typeof value === 'boolean' ? 'boolean' : typeof value === 'object' ? 'jsonb' : 'numeric'
}

/** A capture gives a long decimal as text. Digits with a leading zero are a code, and not a number. */
const isNumeric = (value: Json): boolean =>
  /^(-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|NaN|-?Infinity)$/.test(String(value))

/** Respells the values that a column of this type should take, but that PostgreSQL would refuse or misread. */
export function converterFor(type: string): ((value: Json) => Json) | undefined {
  if (type === 'bytea') return asHex
  if (type === 'bytea[]') return (value) => (Array.isArray(value) ? value.map(asHex) : value)
  if (/^timestamp.*zone$/.test(type)) return asTime
  if (type === 'date') return (value) => (typeof value === 'string' ? value : asTime(value))
}

function asHex(value: Json): Json {
  const bytes = typeof value === 'string' && Buffer.from(value, 'base64')
  return bytes && bytes.toString('base64') === value ? `\\x${bytes.toString('hex')}` : value
}

/** As in a query, a number is an epoch time, and a time with no zone is in UTC. A `timestamp` would ignore an offset. */
function asTime(value: Json): Json {
  if (typeof value === 'string' && (value.endsWith('Z') || !DASHED_DATE.test(value))) return value
  const ms = readTime(value)
  if (ms === null) return value
  // The fraction is kept as it was written, since formatTime stops at milliseconds.
  const fraction = typeof value === 'string' && FRACTION.exec(value)?.[1]
  return fraction ? `${formatTime(ms).slice(0, -'000Z'.length)}${fraction}Z` : formatTime(ms)
}
