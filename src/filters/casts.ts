import { stringifyJson } from '../protocol/json.js'
import { formatTime, UNIT_MS, validTime, zoneOffsetMs } from '../protocol/time.js'
import type { Cast } from './ast.js'
import { asTime, asValue, type Compiled, type Compiler, type Type } from './compiled.js'
import { roundHalfAway } from './functions/maths.js'
import { isWritable, toNumber, toNumeric, toText, type Value } from './values.js'

const BOOLEAN_TEXTS = new Map(Object.entries({ true: true, t: true, false: false, f: false }))

/** Any value as text: what `CAST(… AS VARCHAR)` and `||` give. */
export function spell(value: Value): string | null {
  return value === null || !isWritable(value) ? null : (toText(value) ?? stringifyJson(value))
}

function toBoolean(value: Value): boolean | null {
  if (typeof value === 'boolean') return value
  const number = toNumber(value)
  if (number !== null) return number !== 0
  return typeof value === 'string' ? (BOOLEAN_TEXTS.get(value.toLowerCase()) ?? null) : null
}

function toDouble(value: Value): number | null {
  return typeof value === 'boolean' ? Number(value) : toNumber(unpadded(value))
}

function toInteger(value: Value): Value {
  const numeric = typeof value === 'boolean' ? Number(value) : toNumeric(unpadded(value))
  return typeof numeric === 'number' ? roundHalfAway(numeric) : numeric
}

function unpadded(value: Value): Value {
  return typeof value === 'string' ? value.trim() : value
}

const CONVERSIONS = {
  double: ['number', toDouble],
  bigint: ['number', toInteger],
  varchar: ['text', spell],
  boolean: ['boolean', toBoolean],
} satisfies Record<string, [Type, (value: Value) => Value]>

/** A value that cannot be converted is NULL, so that one odd event stops nothing. */
export function compileCast<Row>(node: Cast, compiler: Compiler<Row>): Compiled<Row> {
  const operand = compiler.compile(node.operand)
  if (node.type === 'timestamp') return { node, type: 'time', evaluate: asTime(operand, compiler) }
  if (node.type === 'date') {
    const time = asTime(operand, compiler)
    return { node, type: 'text', evaluate: (row) => localDate(time(row), compiler.zone) }
  }
  const [type, convert] = CONVERSIONS[node.type]
  const read = type === 'number' ? operand.evaluate : asValue(operand)
  return { node, type, evaluate: (row) => convert(read(row)) }
}

/** `2013-10-07`. */
export function localDate(ms: number | null, zone: string): string | null {
  const wallMs = ms === null ? null : validTime(ms + zoneOffsetMs(ms, zone))
  if (wallMs === null) return null
  const midnight = Math.floor(wallMs / UNIT_MS.day) * UNIT_MS.day
  return formatTime(midnight).slice(0, -'T00:00:00.000Z'.length)
}
