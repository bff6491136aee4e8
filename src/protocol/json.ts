import { parse, stringify } from 'lossless-json'

/** A JSON value. Integers beyond 2^53 are bigints, so that they compare, group and pass through exactly. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | { readonly [field: string]: Json }

// Spelt out, because V8 then skips ahead several characters at a time; with {16} it tries every position.
const SIXTEEN_DIGITS = /\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d+/g
const INSIDE_TOKEN = /[\w."]/
const INTEGER = /^[-+]?\d+$/

/** When false, bare `JSON.parse` is exact on every JSON text within `text`, which may be many lines of them. */
export function mayHoldBigInteger(text: string): boolean {
  SIXTEEN_DIGITS.lastIndex = 0
  while (SIXTEEN_DIGITS.test(text)) {
    const end = SIXTEEN_DIGITS.lastIndex
    let start = end - 16
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--
    // 2^53 is 9007199254740992. Long fractions, quoted ids and epoch microseconds do not qualify.
    if ((end - start > 16 || text[start] === '9') && !INSIDE_TOKEN.test(text[start - 1] ?? '')) return true
  }
  return false
}

/** Those that a double holds exactly. */
export const POWERS_OF_TEN: readonly number[] = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`))

export function isDigit(code: number): boolean {
  return code >= 48 && code <= 57
}

/** The number that `spelling` stands for: a bigint if it is an integer that a double would round. */
export function exactNumber(spelling: string): number | bigint {
  const rounded = Number(spelling)
  const mayBeRounded = Math.abs(rounded) > Number.MAX_SAFE_INTEGER && Number.isFinite(rounded)
  return mayBeRounded && INTEGER.test(spelling) ? BigInt(spelling) : rounded
}

/** `JSON.parse`, with big integers kept exact. Throws SyntaxError on anything that is not JSON. */
export function parseJson(text: string): Json {
  return mayHoldBigInteger(text) ? parseExactly(text) : JSON.parse(text)
}

function parseExactly(text: string): Json {
  try {
    return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json
  } catch (error) {
    if (error instanceof RangeError) throw new SyntaxError('JSON that holds a big integer is nested too deeply')
    throw error
  }
}

/** `JSON.stringify`, with bigints written as plain integers. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null'
  } catch (error) {
    if (!(error instanceof TypeError && error.message.includes('BigInt'))) throw error
    return stringify(value) ?? 'null'
  }
}
