import { POWERS_OF_TEN } from '../../protocol/json.js'
import { geoDistance } from '../geo.js'
import { toNumeric } from '../values.js'
import { define, type FunctionTable } from './definition.js'

/** SQL's rounding; Math.round takes -2.5 to -2. */
export function roundHalfAway(x: number): number {
  return (x < 0 ? -Math.round(-x) : Math.round(x)) + 0
}

/** Rounds the number as it is written: 1.005 goes to 1.01, though the nearest double is a little under 1.005. */
function toPlaces(round: (x: number) => number) {
  return (x: number, places = 0): number => {
    const digits = Math.trunc(places)
    if (digits === 0) return round(x)
    const scale = POWERS_OF_TEN[digits]
    if (scale !== undefined) {
      // Multiplying is quicker than shifting, and is right unless its own error could tip the rounding.
      const rounded = round(x * scale * (1 + 1e-15))
      if (rounded === round(x * scale * (1 - 1e-15)) && Number.isFinite(rounded)) return rounded / scale
    }
    const scaled = shiftPoint(x, digits)
    return Math.abs(scaled) < Number.MAX_SAFE_INTEGER ? shiftPoint(round(scaled), -digits) : x
  }
}

function shiftPoint(x: number, places: number): number {
  const [mantissa, exponent = 0] = String(x).split('e')
  return Number(`${mantissa}e${Number(exponent) + places}`)
}

const unary = (apply: (x: number) => number) => define('number', ['number'], apply)
const binary = (apply: (a: number, b: number) => number) => define('number', ['number', 'number'], apply)

/** Works on whole numbers of any size, as flags in a 64-bit register need. */
const bitwise = (apply: (a: bigint, b: bigint) => bigint) =>
  define('any', ['value', 'value'], (a: unknown, b: unknown) => {
    const [left, right] = [toBits(a), toBits(b)]
    return left === null || right === null ? null : toNumeric(apply(left, right))
  })

function toBits(value: unknown): bigint | null {
  const numeric = toNumeric(value)
  return typeof numeric === 'bigint' || Number.isInteger(numeric) ? BigInt(numeric!) : null
}

const truncate = define('number', ['number', 'number'], toPlaces(Math.trunc), 1)

export const MATHS_FUNCTIONS: FunctionTable = {
  sign: unary(Math.sign),
  floor: unary(Math.floor),
  ceil: unary(Math.ceil),
  ceiling: unary(Math.ceil),
  round: define('number', ['number', 'number'], toPlaces(roundHalfAway), 1),
  trunc: truncate,
  truncate,
  sqrt: unary(Math.sqrt),
  cbrt: unary(Math.cbrt),
  exp: unary(Math.exp),
  ln: unary(Math.log),
  log2: unary(Math.log2),
  log10: unary(Math.log10),
  log: binary((base, x) => Math.log2(x) / Math.log2(base)),
  power: binary(Math.pow),
  pow: binary(Math.pow),
  mod: binary((a, b) => a % b),
  pi: define('number', [], () => Math.PI),
  sin: unary(Math.sin),
  cos: unary(Math.cos),
  tan: unary(Math.tan),
  asin: unary(Math.asin),
  acos: unary(Math.acos),
  atan: unary(Math.atan),
  atan2: binary(Math.atan2),
  tanh: unary(Math.tanh),
  degrees: unary((x) => (x * 180) / Math.PI),
  radians: unary((x) => (x * Math.PI) / 180),
  bitwise_and: bitwise((a, b) => a & b),
  bitwise_or: bitwise((a, b) => a | b),
  bitwise_xor: bitwise((a, b) => a ^ b),
  geo_distance: define('number', ['number', 'number', 'number', 'number'], geoDistance),
}
