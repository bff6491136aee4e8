import { isAscii } from 'node:buffer'
import { MalformedFrameError, NUMBER_BYTES, Reader, textBytes, Writer } from './bytes.js'
import { joinRecords } from './joined-records.js'
import type { Gleaned } from './quick-json/gleaning.js'
import { type Attributes, FENCE, parseAttributes } from './record.js'

const EVENTS_LIMIT = 2_000_000
/** Fewer than one event in this many are decoded each by itself, and not with all of the payload. */
const FEW_PICKS = 16
const FENCE_BYTE = FENCE.charCodeAt(0)

/**
 * A run of events as columns over one buffer of records. It is what is published, stored, routed and delivered, and it
 * can be sliced and sent on without parsing any event. Positions rise, and stamps never fall.
 */
export class Block {
  readonly types: string[]
  readonly positions: number[]
  readonly stamps: number[]
  readonly starts: number[]
  readonly ends: number[]
  payload: Buffer
  /** From when its events are checked until they are matched. */
  gleaned: Gleaned | undefined
  /** Whether bare `JSON.parse` is exact on its objects, once `parserFor` has looked. */
  isExact: boolean | undefined
  private bufferBytes: number | undefined
  private decoded: string | false | undefined

  /** With a `count`, each of its events must then be `set`. Columns that grow leave three times their size in garbage. */
  constructor(payload: Buffer, count = 0) {
    this.payload = payload
    this.types = new Array(count)
    this.positions = new Array(count)
    this.stamps = new Array(count)
    this.starts = new Array(count)
    this.ends = new Array(count)
  }

  static readonly empty = new Block(Buffer.alloc(0))

  /** Events that are in no log yet. `records` come from `recordOf`. */
  static of(types: readonly string[], records: readonly (string | Buffer)[]): Block {
    const block = new Block(Block.empty.payload, records.length)
    block.payload = joinRecords(records, block.ends)
    for (let at = 0; at < records.length; at++)
      block.set(at, types[at]!, at + 1, 0, at === 0 ? 0 : block.ends[at - 1]!, block.ends[at]!)
    return block
  }

  get count(): number {
    return this.starts.length
  }

  /** The size of the memory that it keeps from being freed. */
  get pinnedBytes(): number {
    this.bufferBytes ??= this.payload.buffer.byteLength
    return this.bufferBytes
  }

  push(type: string, position: number, stamp: number, start: number, end: number): void {
    this.set(this.count, type, position, stamp, start, end)
  }

  private set(at: number, type: string, position: number, stamp: number, start: number, end: number): void {
    this.types[at] = type
    this.positions[at] = position
    this.stamps[at] = stamp
    this.starts[at] = start
    this.ends[at] = end
  }

  /** The chosen events, in a block that shares this one's bytes. `picks` are rising indexes. */
  select(picks: readonly number[]): Block {
    if (picks.length === this.count) return this
    const block = new Block(this.payload)
    block.decoded = this.decoded ?? (picks.length * FEW_PICKS < this.count ? false : undefined)
    block.isExact = this.isExact
    for (const at of picks)
      block.push(this.types[at]!, this.positions[at]!, this.stamps[at]!, this.starts[at]!, this.ends[at]!)
    return block
  }

  /** The chosen events in memory of their own. A small Buffer would keep the whole pool that it was cut from. */
  copy(picks: readonly number[]): Block {
    return Block.decode(Buffer.from(new Uint8Array(this.select(picks).encode()).buffer))
  }

  /** The size of the chosen records, or of all. */
  recordBytes(picks?: readonly number[]): number {
    let total = 0
    if (picks) for (const at of picks) total += this.ends[at]! - this.starts[at]!
    else for (let at = 0; at < this.count; at++) total += this.ends[at]! - this.starts[at]!
    return total
  }

  /** The whole payload as text whose offsets are the byte offsets, or false if it is not known to be all ASCII. */
  get ascii(): string | false {
    this.decoded ??= isAscii(this.payload) && this.payload.toString('latin1')
    return this.decoded
  }

  /** Lets go of the text, which is made again if it is wanted. The collector would copy it while the block waits. */
  dropText(): void {
    if (this.decoded) this.decoded = undefined
    if (this.gleaned) this.gleaned.bytes = undefined
  }

  /** Where the event's data begins, past any attributes. */
  dataStart(at: number): number {
    const start = this.starts[at]!
    // Where the text is about to be read anyway, looking at it saves fetching the bytes too.
    if ((this.decoded ? this.decoded.charCodeAt(start) : this.payload[start]) !== FENCE_BYTE) return start
    const fence = this.decoded ? this.decoded.indexOf(FENCE, start + 1) : this.payload.indexOf(FENCE_BYTE, start + 1)
    return fence < 0 || fence >= this.ends[at]! ? start : fence + 1
  }

  json(at: number): string {
    return this.text(this.dataStart(at), this.ends[at]!)
  }

  /** As `json`, but with a character for each byte, which is far quicker where the text is not all ASCII. */
  jsonBytes(at: number): string {
    const [start, end] = [this.dataStart(at), this.ends[at]]
    return this.ascii === false ? this.payload.toString('latin1', start, end) : this.ascii.slice(start, end)
  }

  attributes(at: number): Attributes | undefined {
    const start = this.starts[at]!
    const dataStart = this.dataStart(at)
    return dataStart === start ? undefined : parseAttributes(this.text(start + 1, dataStart - 1))
  }

  private text(start: number, end: number): string {
    const ascii = this.ascii
    return ascii === false ? this.payload.toString('utf8', start, end) : ascii.slice(start, end)
  }

  /** The most bytes that `write` takes. */
  get capacityBytes(): number {
    let total = NUMBER_BYTES + this.recordBytes() + this.count * 2 * NUMBER_BYTES
    for (let at = 0; at < this.count; at++) {
      if (this.changesAt(at)) total += 2 * NUMBER_BYTES + textBytes(this.types[at]!)
    }
    return total
  }

  private changesAt(at: number): boolean {
    return at === 0 || this.types[at] !== this.types[at - 1] || this.stamps[at] !== this.stamps[at - 1]
  }

  /**
   * The count; then for each event twice its step in position (plus one if its type and its step in stamp follow) and
   * its length; then the records. A type is spelt out once, and is a number after that.
   */
  write(writer: Writer): void {
    const { count, starts, ends } = this
    const spelt = count > 1 ? new Map<string, number>() : undefined
    let position = 0
    let stamp = 0
    writer.number(count)
    for (let at = 0; at < count; at++) {
      const changes = this.changesAt(at)
      writer.number((this.positions[at]! - position) * 2 + (changes ? 1 : 0))
      position = this.positions[at]!
      if (changes) {
        const type = this.types[at]!
        const number = spelt?.get(type)
        writer.number(number ?? spelt?.size ?? 0)
        if (number === undefined) {
          spelt?.set(type, spelt.size)
          writer.text(type)
        }
        writer.number(this.stamps[at]! - stamp)
        stamp = this.stamps[at]!
      }
      writer.number(ends[at]! - starts[at]!)
    }
    for (let at = 0; at < count; at++) {
      const start = starts[at]!
      while (at + 1 < count && starts[at + 1] === ends[at]) at++
      writer.bytes.set(this.payload.subarray(start, ends[at]), writer.offset)
      writer.offset += ends[at]! - start
    }
  }

  encode(): Buffer {
    const writer = new Writer(this.capacityBytes)
    this.write(writer)
    return writer.finish()
  }

  /** Reads a block that runs to the end of the reader's bytes, and shares them. */
  static read(reader: Reader): Block {
    const count = reader.count()
    if (count === 0 && reader.remaining === 0) return Block.empty
    if (count > EVENTS_LIMIT) throw new MalformedFrameError(`it has more than ${EVENTS_LIMIT} events`)
    const block: Block = new Block(reader.bytes, count)
    const spelt: string[] = []
    let type: string | undefined
    let position = 0
    let stamp = 0
    let start = 0
    for (let at = 0; at < count; at++) {
      const step = reader.number()
      position += Math.floor(step / 2)
      if (step % 2 === 1) {
        const number = reader.number()
        if (number === spelt.length) spelt.push(reader.text())
        type = spelt[number]
        stamp += reader.number()
      }
      if (type === undefined) throw new MalformedFrameError('an event has no type')
      const end = start + reader.number()
      block.set(at, type, position, stamp, start, end)
      start = end
    }
    if (start !== reader.remaining) throw new MalformedFrameError('its events do not fill it')
    block.payload = reader.bytes.subarray(reader.offset)
    return block
  }

  static decode(bytes: Buffer): Block {
    return Block.read(new Reader(bytes))
  }
}
