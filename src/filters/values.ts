import { CovercastError } from '../protocol/errors.js'
import { exactNumber, type Json, stringifyJson } from '../protocol/json.js'

/** What an expression gives. A missing field is null, never undefined. */
export type Value = Json

/** Each number has one form, so `===` and Map keys work: a bigint beyond 2^53, and otherwise a double. */
export type Numeric = number | bigint

const NUMERIC_TEXT = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$/
const NINE = 57
const FIRST_SURROGATE = 0xd800

/** The exact number that a value counts as beside a number: itself, or what its numeric text spells. */
export function toNumeric(value: unknown): Numeric | null {
  if (typeof value === 'number') {
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value
    if (Number.isFinite(value)) return BigInt(value)
    return Number.isNaN(value) ? null : value
  }
  if (typeof value === 'string') {
    return value.charCodeAt(0) <= NINE && NUMERIC_TEXT.test(value) ? toNumeric(exactNumber(value)) : null
  }
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : value
  return null
}

/** As `toNumeric`, rounded to a double: what arithmetic and numeric aggregates work on. */
export function toNumber(value: unknown): number | null {
  if (typeof value === 'number') return value
  const numeric = toNumeric(value)
  return numeric === null ? null : Number(numeric)
}

/** The text that a value counts as beside a text literal: itself, or a number's plain spelling. */
export function toText(value: unknown): string | null {
  if (typeof value === 'string') return value
  const numeric = toNumeric(value)
  return numeric === null ? null : String(numeric)
}

/** Orders by code point, as SQL engines do. JavaScript's `<` differs: it puts emoji before U+E000 to U+FFFF. */
export function compareText(a: string, b: string): number {
  const shared = Math.min(a.length, b.length)
  for (let at = 0; at < shared; at++) {
    const difference = codePointRank(a.charCodeAt(at)) - codePointRank(b.charCodeAt(at))
    if (difference !== 0) return difference
  }
  return a.length - b.length
}

/** Orders UTF-16 units as the characters that they are part of. */
export function codePointRank(unit: number): number {
  return unit >= FIRST_SURROGATE && unit < 0xe000 ? unit + 0x10000 : unit
}

function compareNumeric(a: Numeric, b: Numeric): number {
  return a < b ? -1 : a > b ? 1 : 0
}

/** `a = b` for two fields. Two texts are equal only letter for letter: "7" is not "007", though each equals 7. */
export function equalValues(a: Value, b: Value): boolean | null {
  if (a === null || b === null) return null
  if (typeof a === typeof b && typeof a !== 'object') return a === b
  if (typeof a === 'object' && typeof b === 'object') {
    return Array.isArray(a) === Array.isArray(b) && isWritable(a) && isWritable(b) ? valueKey(a) === valueKey(b) : null
  }
  const order = compareValues(a, b)
  return order === null ? null : order === 0
}

/** Negative, zero or positive for two fields in order; null where SQL's answer is NULL. Numeric text is its number. */
export function compareValues(a: Value, b: Value): number | null {
  const left = toNumeric(a)
  const right = left === null ? null : toNumeric(b)
  if (left !== null && right !== null) return compareNumeric(left, right)
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b)
  if (typeof a === 'boolean' && typeof b === 'boolean') return Number(a) - Number(b)
  return null
}

/** A total order, for sorting, min and max: numbers and numeric text, other text, booleans, the rest, then NULL. */
export function sortOrder(a: Value, b: Value): number {
  if (typeof a === 'number' && typeof b === 'number') return compareNumeric(a, b)
  return sortRank(a) - sortRank(b) || (compareValues(a, b) ?? compareText(valueKey(a), valueKey(b)))
}

function sortRank(value: Value): number {
  if (value === null) return 4
  if (typeof value === 'object') return 3
  if (typeof value === 'boolean') return 2
  return toNumeric(value) === null ? 1 : 0
}

/** Equal for values that group together: NULL with NULL, and 7 with "7" but not with "007". */
export function valueKey(value: Value): string {
  // A leading NUL marks all that is neither text nor a number, and is doubled where text has one of its own.
  if (typeof value === 'string') return value.charCodeAt(0) === 0 ? `\0${value}` : value
  if (!isWritable(value)) throw new CovercastError('value_too_large', 'This value is too deep or too large to be a key')
  return toText(value) ?? `\0${stringifyJson(withSortedFields(value))}`
}

const MAX_WRITTEN_DEPTH = 500
const MAX_WRITTEN_SIZE = 16_000_000

/** Whether a value may be taken whole, to compare it or spell it. JSON.parse accepts depths that nothing else does. */
export function isWritable(value: Value): boolean {
  return typeof value !== 'object' || roomAfter(value, MAX_WRITTEN_SIZE, MAX_WRITTEN_DEPTH) >= 0
}

function roomAfter(value: Value, room: number, depth: number): number {
  if (typeof value !== 'object' || value === null) return room - (typeof value === 'string' ? value.length + 1 : 1)
  if (depth === 0) return -1
  let left = room - 1
  for (const inner of Array.isArray(value) ? value : Object.entries(value).flat()) {
    if (left < 0) break
    left = roomAfter(inner, left, depth - 1)
  }
  return left
}

function withSortedFields(value: Value): Value {
  if (typeof value !== 'object' || value === null || value instanceof Date) return value
  if (Array.isArray(value)) return value.map(withSortedFields)
  const fields = Object.entries(value).sort(([a], [b]) => compareText(a, b))
  return Object.fromEntries(fields.map(([name, field]) => [name, withSortedFields(field)]))
}

/** `valueKey` for several columns at once. */
export function groupKey(values: readonly Value[]): string {
  if (values.length === 1) return valueKey(values[0]!)
  let key = ''
  for (const value of values) {
    const part = valueKey(value)
    key += `${part.length}:${part}`
  }
  return key
}

export function typeNameOf(value: Value): string {
  if (value === null) return 'null'
  if (typeof value === 'object') return Array.isArray(value) ? 'array' : 'object'
  return typeof value === 'string' ? 'text' : typeof value === 'boolean' ? 'boolean' : 'number'
}
