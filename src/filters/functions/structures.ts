import { parseJson, stringifyJson } from '../../protocol/json.js'
import { finite } from '../arithmetic.js'
import { keySlot } from '../key-slots.js'
import { readStep } from '../paths.js'
import { compareValues, isWritable, sortOrder, toNumber, typeNameOf, type Value, valueKey } from '../values.js'
import { define, defineRepeating, type FunctionTable } from './definition.js'
import { joinPresent } from './text.js'

/** The greatest (`sign` 1) or least (-1) value; NULL if there is none, or if two cannot be compared. */
function extreme(values: readonly Value[], sign: 1 | -1): Value {
  let best = values[0] ?? null
  for (const value of values) {
    const order = compareValues(value, best)
    if (order === null) return null
    if (order * sign > 0) best = value
  }
  return best
}

const present = (array: readonly Value[]) => array.filter((element) => element !== null)
const numbersOf = (array: readonly Value[]) => array.flatMap((element) => toNumber(element) ?? [])
const sumOf = (numbers: readonly number[]) => numbers.reduce((sum, number) => sum + number, 0)

function average(array: readonly Value[]): number | null {
  const numbers = numbersOf(array)
  return finite(sumOf(numbers) / numbers.length)
}

function distinct(array: readonly Value[]): Value[] {
  const seen = new Set<string>()
  return array.filter((element) => seen.size < seen.add(valueKey(element)).size)
}

function overlap(a: readonly Value[], b: readonly Value[]): boolean {
  const keys = new Set(present(a).map(valueKey))
  return b.some((element) => keys.has(valueKey(element)))
}

/** Counts from 1, or from the end if negative; in an object, takes a field. */
function elementAt(container: Value, key: Value): Value {
  if (!Array.isArray(container)) return typeof key === 'string' ? readStep(container, key) : null
  const position = toNumber(key)
  return position === null ? null : readStep(container, position < 0 ? container.length + position : position - 1)
}

function slice(array: readonly Value[], start: number, length: number): Value {
  const from = start < 0 ? array.length + start : start - 1
  return from < 0 || length < 0 ? [] : array.slice(from, from + length)
}

function parse(text: string): Value {
  try {
    return parseJson(text)
  } catch {
    return null
  }
}

/** For functions that go through their arguments to any depth. */
function whole<Args extends Value[]>(apply: (...args: Args) => Value) {
  return (...args: Args) => (args.every(isWritable) ? apply(...args) : null)
}

const fieldsOf = (value: Value) => (typeNameOf(value) === 'object' ? Object.keys(value!) : null)
const cardinality = define(
  'number',
  ['value'],
  (value: Value) => (Array.isArray(value) ? value : fieldsOf(value))?.length ?? null,
)

export const STRUCTURE_FUNCTIONS: FunctionTable = {
  greatest: defineRepeating('any', 'value', (values: Value[]) => extreme(values, 1)),
  least: defineRepeating('any', 'value', (values: Value[]) => extreme(values, -1)),
  array: defineRepeating('array', 'nullable', (values: Value[]) => values, 0),
  cardinality,
  array_length: cardinality,
  element_at: define('any', ['value', 'value'], elementAt),
  slice: define('array', ['array', 'number', 'number'], slice),
  array_min: define('any', ['array'], (array: Value[]) => extreme(present(array), -1)),
  array_max: define('any', ['array'], (array: Value[]) => extreme(present(array), 1)),
  array_sum: define('number', ['array'], (array: Value[]) => sumOf(numbersOf(array))),
  array_avg: define('number', ['array'], average),
  array_distinct: define('array', ['array'], whole(distinct)),
  array_sort: define(
    'array',
    ['array'],
    whole((array: Value[]) => array.toSorted(sortOrder)),
  ),
  array_join: define('text', ['array', 'text'], joinPresent),
  arrays_overlap: define('boolean', ['array', 'array'], whole(overlap)),
  key_slot: defineRepeating('number', 'nullable', keySlot),
  keys: define('array', ['value'], fieldsOf),
  typeof: define('text', ['nullable'], typeNameOf),
  json_parse: define('any', ['text'], parse),
  json_format: define('text', ['value'], whole(stringifyJson)),
}
