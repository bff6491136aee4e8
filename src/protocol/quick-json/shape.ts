import { exactNumber, type Json, POWERS_OF_TEN, parseJson, stringifyJson } from '../json.js'

// JSON's grammar as a regular expression, which V8 compiles to machine code that checks text four times as fast as
// JSON.parse builds it. It accepts only valid JSON, though not all of it. No two of its branches start alike, so
// turning a text down takes linear time too.
const PLAIN = String.raw`[^"\\\x00-\x1f]*`
const STRING = String.raw`"${PLAIN}(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})${PLAIN})*"`
const SCALAR = String.raw`${STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null`
const AFTER_MEMBER = String.raw`(?:, ?(?=")|(?=\}))`
const PLAIN_NAME = new RegExp(`^${PLAIN}$`)

/** The pattern doubles with each level of nesting, and each copy of SCALAR in it takes about 0.2 ms to compile. */
const MAX_DEPTH = 5
const MAX_SCALAR_COPIES = 160
/** With more fields to build, parsing it all is as quick. */
const MAX_TAKEN = 6

/** From this length on, to find late that the fields are in another order costs more than to read their names. */
const LONG_CHARACTERS = 500

const MAX_SHARED = 8192
/**
 * By the value's spelling. Where one field is wanted and has few values, as a symbol has, events share what is read:
 * they wait for the disk by the thousand, and the collector would otherwise copy an object for each.
 */
const shared = new Map<string, Json>()

const MAX_KEPT_PATTERNS = 64
const patterns = new Map<string, RegExp>()

/** Thousands of types may have one shape, and each would otherwise compile it and keep the machine code. */
function compiled(source: string): RegExp {
  const pattern = patterns.get(source) ?? new RegExp(source)
  if (patterns.size === MAX_KEPT_PATTERNS) patterns.clear()
  patterns.set(source, pattern)
  return pattern
}

const NOT_ASCII = /[\x80-\uffff]/
export const isAsciiText = (text: string): boolean => !NOT_ASCII.test(text)

function valuePattern(depth: number): string {
  if (depth === 0) return `(?:${SCALAR})`
  const inner = valuePattern(depth - 1)
  const object = String.raw`\{(?:"${PLAIN}": ?${inner}${AFTER_MEMBER})*\}`
  const array = String.raw`\[(?:${inner}(?:, ?(?!\])|(?=\])))*\]`
  return `(?:${SCALAR}|${object}|${array})`
}

function namePattern(name: string): string {
  return name.replace(/\W/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

const keyPattern = (name: string): string => `"${namePattern(name)}"`

/** Stops counting just past MAX_DEPTH. */
function depthOf(value: Json, above = 0): number {
  if (typeof value !== 'object' || value === null) return above
  if (above === MAX_DEPTH) return above + 1
  return Object.values(value).reduce((most: number, inner) => Math.max(most, depthOf(inner, above + 1)), above + 1)
}

/**
 * Objects that are like a sample in two ways: their wanted fields come in its order, though any may be missing, and
 * they nest no deeper. The other fields may be any, anywhere. If the sample is long, the wanted ones may be in any order.
 */
export class JsonShape {
  private isSharing: boolean

  private constructor(
    private readonly pattern: RegExp,
    private readonly names: readonly string[],
    private readonly isOrdered: boolean,
  ) {
    this.isSharing = names.length === 1
  }

  /** Undefined where scanning would not pay. */
  static of(sample: Json, wanted: ReadonlySet<string>): JsonShape | undefined {
    if (typeof sample !== 'object' || sample === null || Array.isArray(sample)) return undefined
    const fields = Object.entries(sample)
    const taken = fields.filter(([name]) => wanted.has(name) && PLAIN_NAME.test(name))
    if (taken.length > MAX_TAKEN) return undefined
    const depth = fields.reduce((most, [name, value]) => (wanted.has(name) ? most : Math.max(most, depthOf(value))), 0)
    const { length } = stringifyJson(sample)
    const isOrdered = taken.length < 2 || length < LONG_CHARACTERS
    const depths = taken.map(([, value]) => depthOf(value))
    const nested = taken.filter((_, at) => depths[at]! > 0)
    if (!isOrdered) depths.fill(Math.max(...depths))
    const copies = depths.reduce((sum, own) => sum + 2 ** own + 2 ** depth, 2 ** depth)
    if (Math.max(depth, ...depths) > MAX_DEPTH || copies > MAX_SCALAR_COPIES) return undefined
    // A wanted object or array is scanned and then parsed, which is a loss if it is most of the event.
    if (stringifyJson(nested).length * 2 > length) return undefined

    // Only keys with no escape in them pass, so no other spelling of a wanted name can slip by as unwanted.
    const notWanted = wanted.size === 0 ? '' : `(?!${[...wanted].map(keyPattern).join('|')})`
    const others = `(?:${notWanted}"${PLAIN}": ?${valuePattern(depth)}${AFTER_MEMBER})*`
    const names = taken.map(([name]) => name)
    const rest = (at: number) => `: ?(${valuePattern(depths[at]!)})${AFTER_MEMBER}${others}`
    // Each place for any name is within the one before, so that there is only one way to match.
    const members = isOrdered
      ? names.map((name, at) => `(?:${keyPattern(name)}${rest(at)})?`).join('')
      : names.reduce((inner, _, at) => `(?:"(${names.map(namePattern).join('|')})"${rest(at)}${inner})?`, '')
    return new JsonShape(compiled(String.raw`^\{${others}${members}\}[\t\n\r ]*$`), names, isOrdered)
  }

  /**
   * The wanted fields, or undefined if `json` is of another shape or is not JSON. If it `isBytes`, each of its characters
   * is a byte of valid UTF-8, and the wanted names must be ASCII. Only the wanted values are then decoded.
   */
  read(json: string, isBytes = false): Json | undefined {
    const { pattern, names } = this
    if (names.length === 0) return pattern.test(json) ? {} : undefined
    const match = pattern.exec(json)
    if (match === null) return undefined
    for (let at = 1; isBytes && at < match.length; at++) {
      if (match[at] !== undefined && !isAsciiText(match[at]!)) match[at] = Buffer.from(match[at]!, 'latin1').toString()
    }
    if (!this.isOrdered) return namedFieldsOf(match)
    const spelling = match[1]
    if (!this.isSharing || spelling === undefined || spelling.length > LONGEST_COPIED) return this.fieldsOf(match)
    const known = shared.get(spelling)
    if (known && Object.hasOwn(known as object, names[0]!)) return known
    const found = this.fieldsOf(match)
    this.isSharing = shared.set(spelling, found).size < MAX_SHARED
    if (!this.isSharing) shared.clear()
    return found
  }

  private fieldsOf(match: RegExpExecArray): Json {
    const { names } = this
    const found: Record<string, Json> = {}
    // V8 remembers one name for each assignment in the source, and is four times slower at one that sees several.
    if (match[1] !== undefined) found[names[0]!] = readValue(match[1])
    if (names.length > 1 && match[2] !== undefined) found[names[1]!] = readValue(match[2])
    if (names.length > 2 && match[3] !== undefined) found[names[2]!] = readValue(match[3])
    for (let at = 3; at < names.length; at++) {
      const spelling = match[at + 1]
      if (spelling !== undefined) found[names[at]!] = readValue(spelling)
    }
    return found
  }
}

/** The groups are names and values in turn. */
function namedFieldsOf(match: RegExpExecArray): Json {
  const found: Record<string, Json> = {}
  for (let at = 1; match[at] !== undefined; at += 2) found[match[at]!] = readValue(match[at + 1]!)
  return found
}

const QUOTE = 0x22
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const NINE = 0x39

/** `spelling` is known to be valid. */
function readValue(spelling: string): Json {
  const first = spelling.charCodeAt(0)
  if (first === QUOTE) return readText(spelling)
  if (first <= NINE) return readNumber(spelling)
  return spelling === 'true' ? true : spelling === 'false' ? false : parseJson(spelling)
}

/** V8 makes a longer slice a view, which would keep a whole chunk of input alive for as long as a query holds it. */
const LONGEST_COPIED = 12

function readText(spelling: string): string {
  return spelling.length - 2 > LONGEST_COPIED || spelling.includes('\\') ? JSON.parse(spelling) : spelling.slice(1, -1)
}

const EXACT_DIGITS = 15

/** Up to 15 digits and their power of ten are both exact doubles, so one division rounds as JSON.parse does. */
function readNumber(spelling: string): number | bigint {
  const { length } = spelling
  if (length > EXACT_DIGITS) return exactNumber(spelling)
  const isNegative = spelling.charCodeAt(0) === MINUS
  let digits = 0
  let places = 0
  for (let at = isNegative ? 1 : 0; at < length; at++) {
    const code = spelling.charCodeAt(at)
    if (code > NINE) return Number(spelling)
    if (code === POINT) places = length - at - 1
    else digits = digits * 10 + (code - ZERO)
  }
  const size = places === 0 ? digits : digits / POWERS_OF_TEN[places]!
  return isNegative ? -size : size
}
