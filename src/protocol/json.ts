import { parse, stringify } from 'lossless-json'

/** A JSON value. Integers beyond 2^53 are bigints, so that they compare, group and pass through exactly. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | { readonly [field: string]: Json }

// Spelt out, because V8 then skips ahead several characters at a time; with {16} it tries every position.
const SIXTEEN_DIGITS = /\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d+/g
const INSIDE_TOKEN = /[\w."]/
const INTEGER = /^[-+]?\d+$/
const BEFORE_VALUE = /^[\s:,[]?$/
const AFTER_VALUE = /\s*(?:[,\]}]|$)/y
/** How a string that stands in for a big integer begins, in JSON. */
const STAND_IN = String.raw`\u0000`
const QUOTED_STAND_IN = /"\\u0000(-?\d+)"/g

/** When false, bare `JSON.parse` is exact on every JSON text within `text`, which may be many lines of them. */
export function mayHoldBigInteger(text: string): boolean {
  return nextLongDigits(text, 0) >= 0
}

/** Where the next run of digits that could be an integer beyond 2^53 starts, or -1. It ends at `SIXTEEN_DIGITS.lastIndex`. */
function nextLongDigits(text: string, from: number): number {
  SIXTEEN_DIGITS.lastIndex = from
  while (SIXTEEN_DIGITS.test(text)) {
    const end = SIXTEEN_DIGITS.lastIndex
    let start = end - 16
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--
    // 2^53 is 9007199254740992. Long fractions, quoted ids and epoch microseconds do not qualify.
    if ((end - start > 16 || text[start] === '9') && !INSIDE_TOKEN.test(text[start - 1] ?? '')) return start
  }
  return -1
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
  const first = nextLongDigits(text, 0)
  if (first < 0) return JSON.parse(text)
  return (text.includes(STAND_IN) ? undefined : parseWithStandIns(text, first)) ?? parseExactly(text)
}

/**
 * Quotes the big integers for `JSON.parse`, which is five times as quick as any other parser. Undefined if the text is
 * not JSON, or if such digits were within a string: quoting those leaves a stray backslash, so it cannot go unnoticed.
 * `first` is what `nextLongDigits` has just found.
 */
function parseWithStandIns(text: string, first: number): Json | undefined {
  let quoted = ''
  let copiedTo = 0
  let count = 0
  for (let digits = first; digits >= 0; digits = nextLongDigits(text, SIXTEEN_DIGITS.lastIndex)) {
    const start = text[digits - 1] === '-' ? digits - 1 : digits
    const end = SIXTEEN_DIGITS.lastIndex
    AFTER_VALUE.lastIndex = end
    if (text[digits] === '0' || !BEFORE_VALUE.test(text.charAt(start - 1)) || !AFTER_VALUE.test(text)) continue
    quoted += `${text.slice(copiedTo, start)}"${STAND_IN}${text.slice(start, end)}"`
    copiedTo = end
    count++
  }
  try {
    return withIntegers(JSON.parse(quoted + text.slice(copiedTo)), count)
  } catch {
    return undefined
  }
}

/** Looks level by level, and stops at the last stand-in: ids and times are mostly near the top. */
function withIntegers(value: Json, standIns: number): Json {
  const top = { value }
  const holders: Record<string, unknown>[] = [top]
  for (let at = 0, left = standIns; left > 0 && at < holders.length; at++) {
    const holder = holders[at]!
    for (const name of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
      const inner = holder[name]
      if (typeof inner === 'object' && inner !== null) holders.push(inner as Record<string, unknown>)
      if (typeof inner !== 'string' || inner.charCodeAt(0) !== 0) continue
      holder[name] = exactNumber(inner.slice(1))
      left--
    }
  }
  return top.value
}

function parseExactly(text: string): Json {
  try {
    return parse(text, null, { parseNumber: exactNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json
  } catch (error) {
    if (error instanceof RangeError) throw new SyntaxError('JSON that holds a big integer is nested too deeply')
    throw error
  }
}

/** A value with a bigint is mostly followed by more, and to find it by an exception takes longer than to write it. */
let lastHadBigint = false

/** `JSON.stringify`, with bigints written as plain integers. */
export function stringifyJson(value: unknown): string {
  try {
    if (!lastHadBigint) return JSON.stringify(value) ?? 'null'
  } catch (error) {
    if (!(error instanceof TypeError && error.message.includes('BigInt'))) throw error
  }
  return stringifyWithStandIns(value) ?? stringify(value)!
}

/** Undefined if one of the value's own strings looks like a stand-in. */
function stringifyWithStandIns(value: unknown): string | undefined {
  let standIns = 0
  const json = JSON.stringify(value, (_, inner) => {
    if (typeof inner !== 'bigint') return inner
    standIns++
    return `\0${inner}`
  })
  lastHadBigint = standIns > 0
  if (standIns === 0) return json ?? 'null'
  const unquoted = json.replace(QUOTED_STAND_IN, '$1')
  return json.length - unquoted.length === standIns * `"${STAND_IN}"`.length ? unquoted : undefined
}
