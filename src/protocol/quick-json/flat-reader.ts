import { type Json, POWERS_OF_TEN } from '../json.js'
import { viewOf } from '../views.js'

const QUOTE = 0x22
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const BACKSLASH = 0x5c

const MAX_MEMBERS = 32
/** Past this length, V8's own parser has made up for its slow start. */
const MAX_BYTES = 512
/** Up to 15 digits and their power of ten are both exact doubles, so one division rounds as JSON.parse does. */
const EXACT_DIGITS = 15
/** After this many misses in a row it learns another layout, and each time it waits longer before it tries again. */
const MISSES_BEFORE_LEARNING = 4
const LONGEST_REST = 4096

/** What comes before a value, the key in it, and the value. */
const MEMBER = /( ?[{,] ?"([ !#-[\]-~]*)" ?: ?)(?:"[ !#-[\]-~]*"|[-.\w]+)/y
const WORDS = [true, false, null].map((value) => ({ value, spelling: Buffer.from(String(value)) }))

/** Short texts recur, as keys and symbols do. One that is found here is not made again, and has its hash already. */
const KNOWN_TEXTS = new Array<string>(8192).fill('')
const LONGEST_KNOWN = 24

/**
 * Reads JSON straight from bytes, several times as fast as `JSON.parse`, if it is a small object of plain scalars and has
 * the same keys as those before it. Keep one for each stream of similar events.
 */
export class FlatReader {
  /** All that comes before each value, and after the last. */
  private literals = new DataView(new ArrayBuffer(0))
  private literalEnds: number[] = []
  /** Undefined for a member that is not wanted. */
  private names: (string | undefined)[] = []
  private misses = MISSES_BEFORE_LEARNING
  private rest = 0
  private resting = 0

  /** With `wanted`, other fields are checked and left out. */
  constructor(private readonly wanted?: ReadonlySet<string>) {}

  /** As `parseJson` would give it. Undefined if the text is of any other kind, JSON or not. */
  read(bytes: Buffer, start: number, end: number): Json | undefined {
    if (end - start > MAX_BYTES || --this.resting > 0) return undefined
    this.resting = 0
    const found = this.scan(bytes, start, end)
    if (found !== undefined) {
      this.misses = 0
      if (this.rest > 0) this.rest--
    } else if (++this.misses > MISSES_BEFORE_LEARNING) this.learn(bytes.toString('latin1', start, end))
    return found
  }

  private learn(text: string): void {
    this.misses = 0
    this.resting = this.rest
    this.rest = Math.min(2 * this.rest + 16, LONGEST_REST)
    const literals: string[] = []
    const names: string[] = []
    let end = 0
    MEMBER.lastIndex = 0
    for (let member = MEMBER.exec(text); member; member = MEMBER.exec(text)) {
      literals.push(member[1]!)
      names.push(member[2]!)
      end = MEMBER.lastIndex
    }
    literals.push(text.slice(end))
    const isObject = /^\{(?:,)*\}$/.test(literals.map((literal) => literal.trimStart()[0]).join(''))
    if (!isObject || !/^ ?\}[ \r]*$/.test(literals.at(-1)!)) return
    if (names.length > MAX_MEMBERS || names.includes('__proto__')) return
    let length = 0
    this.literalEnds = literals.map((literal) => (length += literal.length))
    this.literals = new DataView(Uint8Array.from(Buffer.from(literals.join(''))).buffer)
    // V8 is slow to use a key that it has not interned, and an object's own keys are.
    this.names = names.map((name) => (this.wanted?.has(name) === false ? undefined : Object.keys({ [name]: 0 })[0]))
  }

  private scan(bytes: Buffer, start: number, end: number): Json | undefined {
    const { literals, literalEnds, names } = this
    const view = viewOf(bytes)
    const found: Record<string, Json> = {}
    let at = start
    let from = 0
    let taken = 0
    for (let member = 0; member < literalEnds.length; member++) {
      const to = literalEnds[member]!
      if (at + to - from > end) return undefined
      for (; from + 4 <= to; from += 4, at += 4) if (view.getInt32(at, true) !== literals.getInt32(from, true)) return
      for (; from < to; from++, at++) if (bytes[at] !== literals.getUint8(from)) return undefined
      if (member === names.length) return at === end ? found : undefined
      if (at === end) return undefined

      const name = names[member]
      const first = bytes[at]!
      let value: Json
      if (first === QUOTE) {
        const textStart = ++at
        let hash = 0
        for (; at < end; at++) {
          const byte = bytes[at]!
          if (byte === QUOTE) break
          if (byte < 0x20 || byte > 0x7e || byte === BACKSLASH) return undefined
          hash = (Math.imul(hash, 31) + byte) | 0
        }
        at++
        if (name === undefined) continue
        value = textOf(bytes, textStart, at - 1, hash)
      } else if (first <= ZERO + 9) {
        const digitsStart = first === MINUS ? ++at : at
        let digits = 0
        let pointAt = -1
        for (; at < end; at++) {
          const digit = bytes[at]! - ZERO
          if (digit >= 0 && digit <= 9) digits = digits * 10 + digit
          else if (digit === POINT - ZERO && pointAt < 0) pointAt = at
          else break
        }
        const wholeDigits = (pointAt < 0 ? at : pointAt) - digitsStart
        if (wholeDigits === 0 || pointAt === at - 1 || (wholeDigits > 1 && bytes[digitsStart] === ZERO))
          return undefined
        if (name === undefined) continue
        if (at - digitsStart <= EXACT_DIGITS) value = pointAt < 0 ? digits : digits / POWERS_OF_TEN[at - pointAt - 1]!
        else if (pointAt >= 0) value = Number(bytes.toString('latin1', digitsStart, at))
        else if (digits < 9e15) value = digits
        else return undefined
        if (first === MINUS) value = -value
      } else {
        const word = wordAt(bytes, at)
        if (!word) return undefined
        at += word.spelling.length
        if (name === undefined) continue
        value = word.value
      }
      // V8 remembers one name for each assignment in the source, and is four times slower at one that sees several.
      if (taken === 0) found[name] = value
      else if (taken === 1) found[name] = value
      else if (taken === 2) found[name] = value
      else if (taken === 3) found[name] = value
      else found[name] = value
      taken++
    }
    return undefined
  }
}

function wordAt(bytes: Buffer, start: number): (typeof WORDS)[number] | undefined {
  for (const word of WORDS) {
    let at = 0
    while (at < word.spelling.length && word.spelling[at] === bytes[start + at]) at++
    if (at === word.spelling.length) return word
  }
}

function textOf(bytes: Buffer, start: number, end: number, hash: number): string {
  if (end - start > LONGEST_KNOWN) return bytes.toString('latin1', start, end)
  const slot = Math.imul(hash, 0x9e3779b1) >>> 19
  const known = KNOWN_TEXTS[slot]!
  let at = known.length === end - start ? start : end + 1
  while (at < end && known.charCodeAt(at - start) === bytes[at]) at++
  if (at !== end) KNOWN_TEXTS[slot] = bytes.toString('latin1', start, end)
  return KNOWN_TEXTS[slot]!
}
