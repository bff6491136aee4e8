import { POWERS_OF_TEN, stringifyJson } from '../json.js'

const QUOTE = 0x22
const COMMA = 0x2c
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const COLON = 0x3a
const OPEN_BRACKET = 0x5b
const BACKSLASH = 0x5c
const CLOSE_BRACKET = 0x5d
const OPEN_BRACE = 0x7b
const CLOSE_BRACE = 0x7d
const TRUE = Buffer.from('true')
const FALSE = Buffer.from('false')
const NULL = Buffer.from('null')

/** Past this length, V8 writes a text sooner than a loop does. */
const SHORT_TEXT = 48
/** A sign, 15 digits and a point. */
const SHORT_NUMBER_BYTES = 17
const MOST_PLACES = 4
/** What is larger is left to V8, which also finds cycles. */
const MOST_DEPTH = 3
const MOST_ITEMS = 16
/** A buffer starts a little larger than the last one came to be, up to this. */
const MOST_FIRST_BYTES = 256 * 1024
const NO_BYTES = Buffer.alloc(0)

/** Writes what `stringifyJson` would, straight into bytes. For a small value that is several times as fast. */
export class JsonWriter {
  /** How many bytes have been written. Lowering it takes back the last ones. */
  length = 0
  private bytes: Buffer = NO_BYTES
  private lastLength = 0

  /** Gives up what has been written, and starts again. */
  take(): Buffer {
    const written = this.bytes.subarray(0, this.length)
    this.bytes = NO_BYTES
    this.lastLength = this.length
    this.length = 0
    return written
  }

  textFrom(start: number): string {
    return this.bytes.toString('utf8', start, this.length)
  }

  byte(byte: number): void {
    this.reserve(1)
    this.bytes[this.length++] = byte
  }

  raw(bytes: Uint8Array): void {
    this.reserve(bytes.length)
    this.bytes.set(bytes, this.length)
    this.length += bytes.length
  }

  text(text: string): void {
    this.reserve(text.length <= SHORT_TEXT ? 3 * text.length : Buffer.byteLength(text))
    this.length += this.bytes.write(text, this.length)
  }

  value(value: unknown): void {
    const start = this.length
    if (this.plain(value, 0)) return
    this.length = start
    this.text(stringifyJson(value))
  }

  private plain(value: unknown, depth: number): boolean {
    if (typeof value === 'number') this.number(value)
    else if (typeof value === 'string') this.string(value)
    else if (value === null || typeof value === 'boolean') this.raw(value ? TRUE : value === null ? NULL : FALSE)
    else if (typeof value !== 'object' || depth === MOST_DEPTH) return false
    else if (Array.isArray(value)) return value.length <= MOST_ITEMS && this.array(value, depth + 1)
    else return this.object(value as Record<string, unknown>, depth + 1)
    return true
  }

  private object(fields: Record<string, unknown>, depth: number): boolean {
    if (fields.constructor !== Object) return false
    this.byte(OPEN_BRACE)
    const start = this.length
    for (const name in fields) {
      const value = fields[name]
      if (value === undefined) continue
      if (this.length > start) this.byte(COMMA)
      this.string(name)
      this.byte(COLON)
      if (!this.plain(value, depth)) return false
    }
    this.byte(CLOSE_BRACE)
    return true
  }

  private array(items: readonly unknown[], depth: number): boolean {
    this.byte(OPEN_BRACKET)
    for (let at = 0; at < items.length; at++) {
      if (at > 0) this.byte(COMMA)
      if (!this.plain(items[at], depth)) return false
    }
    this.byte(CLOSE_BRACKET)
    return true
  }

  private string(text: string): void {
    if (text.length > SHORT_TEXT || !this.plainString(text)) this.text(JSON.stringify(text))
  }

  private plainString(text: string): boolean {
    this.reserve(text.length + 2)
    const { bytes } = this
    let end = this.length
    bytes[end++] = QUOTE
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at)
      if (code < 0x20 || code > 0x7e || code === QUOTE || code === BACKSLASH) return false
      bytes[end++] = code
    }
    bytes[end++] = QUOTE
    this.length = end
    return true
  }

  /** No two decimals of up to 15 digits are the same double, so the first one that gives the value back is its spelling. */
  private number(value: number): void {
    const size = Math.abs(value)
    for (let places = 0; places <= MOST_PLACES; places++) {
      const scale = POWERS_OF_TEN[places]!
      const digits = Math.round(size * scale)
      if (digits / scale !== size || digits >= 1e15) continue
      this.decimal(value < 0, digits, places)
      return
    }
    this.text(JSON.stringify(value))
  }

  private decimal(isNegative: boolean, digits: number, places: number): void {
    this.reserve(SHORT_NUMBER_BYTES)
    const { bytes } = this
    if (isNegative) bytes[this.length++] = MINUS
    let count = places + 1
    while (digits >= POWERS_OF_TEN[count]!) count++
    this.length += places > 0 ? count + 1 : count
    // In two halves, as dividing small integers is much quicker.
    const high = Math.floor(digits / 1e8)
    let rest = (digits - high * 1e8) | 0
    for (let done = 0, at = this.length; done < count; done++) {
      if (done === 8) rest = high | 0
      if (done === places && places > 0) bytes[--at] = POINT
      const above = (rest / 10) | 0
      bytes[--at] = ZERO + rest - above * 10
      rest = above
    }
  }

  private reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.grow(this.length + count)
  }

  private grow(leastBytes: number): void {
    const larger = Buffer.allocUnsafe(
      Math.max(2 * leastBytes, Math.min(this.lastLength + (this.lastLength >> 2), MOST_FIRST_BYTES) + 256),
    )
    this.bytes.copy(larger, 0, 0, this.length)
    this.bytes = larger
  }
}
