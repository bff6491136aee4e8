import { CovercastError } from './errors.js'

export class MalformedFrameError extends CovercastError {
  constructor(reason: string) {
    super('malformed_frame', `Malformed frame: ${reason}`)
  }
}

/** The most bytes that `Writer.number` takes. */
export const NUMBER_BYTES = 8

/** Writes varints and bytes into a buffer whose size the caller has bounded beforehand. */
export class Writer {
  readonly bytes: Buffer
  offset = 0

  constructor(capacityBytes: number) {
    this.bytes = Buffer.allocUnsafe(capacityBytes)
  }

  number(value: number): void {
    let rest = value
    while (rest >= 128) {
      this.bytes[this.offset++] = (rest & 127) | 128
      rest = rest < 2 ** 31 ? rest >> 7 : Math.floor(rest / 128)
    }
    this.bytes[this.offset++] = rest
  }

  text(value: string): void {
    this.number(Buffer.byteLength(value))
    this.offset += this.bytes.write(value, this.offset)
  }

  finish(): Buffer {
    return this.bytes.subarray(0, this.offset)
  }
}

/** The most bytes that `Writer.text` takes. */
export function textBytes(value: string): number {
  return NUMBER_BYTES + value.length * 3
}

export class Reader {
  readonly bytes: Buffer
  offset = 0

  constructor(bytes: Buffer) {
    this.bytes = bytes
  }

  get remaining(): number {
    return this.bytes.length - this.offset
  }

  /** Nearly all are of one byte or two, and these stay small integers for the compiler. */
  number(): number {
    const low = this.bytes[this.offset] ?? 128
    if (low < 128) {
      this.offset++
      return low
    }
    const high = this.bytes[this.offset + 1] ?? 128
    if (high >= 128) return this.longNumber()
    this.offset += 2
    return (high << 7) | (low & 127)
  }

  private longNumber(): number {
    let value = 0
    for (let scale = 1; scale < 2 ** 56; scale *= 128) {
      const byte = this.bytes[this.offset++]
      if (byte === undefined) break
      value += (byte & 127) * scale
      if (byte < 128) return value
    }
    throw new MalformedFrameError('a number does not end')
  }

  /** A count of things that each take a byte or more, so that a short frame cannot ask for much memory. */
  count(): number {
    const count = this.number()
    if (count > this.remaining) throw new MalformedFrameError('it ends early')
    return count
  }

  text(): string {
    const length = this.count()
    this.offset += length
    return this.bytes.toString('utf8', this.offset - length, this.offset)
  }
}
