import type { Row } from '../../../cep/row.js'
import type { Block } from '../../../protocol/block.js'
import { parseJson } from '../../../protocol/json.js'
import type { Place, Span } from '../../../protocol/position.js'
import { parseAttributes } from '../../../protocol/record.js'
import { viewOf } from '../../../protocol/views.js'
import { type Delivery, eventRow, flatReaderOf } from './delivery.js'

/** The fields of the header before each record, by their offsets. */
const POSITION = 0
const STAMP = 8
const RECORD_BYTES = 16
const ATTRIBUTE_BYTES = 18
const TYPE = 20
const HEADER_BYTES = 24

/** Queries share blocks but not copies, so a copy weighs this many times its size, and is made if it is the lighter. */
const COPY_WEIGHT = 32
const PAGE_BYTES = 8 * 1024

interface Page {
  readonly bytes: Buffer
  readonly view: DataView
}

/** Pages are used again, since new ones would bring on full collections. The collector takes them once a flood is over. */
let sparePages = new WeakRef<Page[]>([])

function spare(): Page[] {
  if (!sparePages.deref()) sparePages = new WeakRef([])
  return sparePages.deref()!
}

function newPage(): Page {
  const bytes = Buffer.allocUnsafeSlow(PAGE_BYTES)
  return { bytes, view: new DataView(bytes.buffer) }
}

/** The room that a copy of the picked events takes. Undefined if they are better left in their block. */
export function copyBytesOf(block: Block, picks: readonly number[]): number | undefined {
  if (picks.length * HEADER_BYTES > PAGE_BYTES) return undefined
  const bytes = block.recordBytes(picks) + picks.length * HEADER_BYTES
  return bytes <= Math.min(block.payload.length / COPY_WEIGHT, PAGE_BYTES) ? bytes : undefined
}

/**
 * A query's few events from each of many blocks, copied side by side while those were still in the processor's cache.
 * In a crowd of queries, fetching them one by one later would cost more than running the query, and so would the
 * collector's work on the blocks and picks that waited.
 */
export class CopiedEvents implements Delivery {
  readonly gaps = undefined
  readonly cause = undefined
  private readonly page = spare().pop() ?? newPage()
  private readonly view = this.page.view
  private readonly types: string[] = []
  private lastType: string | undefined
  private next = 0
  private end = 0
  private to = 0
  private readTo: number | undefined

  constructor(private readonly epoch: string) {}

  get weightBytes(): number {
    return this.end * COPY_WEIGHT
  }

  get stamp(): number | undefined {
    return this.next < this.end ? this.view.getFloat64(this.next + STAMP, true) : undefined
  }

  get place(): Place | undefined {
    const position = this.next < this.end ? this.readTo : this.to
    return position === undefined ? undefined : { epoch: this.epoch, position }
  }

  hasRoom({ epoch }: Span, copyBytes: number): boolean {
    return epoch === this.epoch && this.end + copyBytes <= PAGE_BYTES
  }

  add(span: Span, block: Block, picks: readonly number[]): void {
    const { view } = this
    const source = viewOf(block.payload)
    const { positions, stamps, count } = block
    // Picks lie far apart, so each look at a column is a wait for memory. These two can mostly be told from their ends.
    const isUnbroken = positions[count - 1]! - positions[0]! === count - 1
    const hasOneStamp = stamps[count - 1] === stamps[0]
    let { end } = this
    for (const at of picks) {
      let from = block.starts[at]!
      const to = block.ends[at]!
      if (block.types[at] !== this.lastType) this.types.push(block.types[at]!)
      this.lastType = block.types[at]
      view.setFloat64(end + POSITION, isUnbroken ? positions[0]! + at : positions[at]!, true)
      view.setFloat64(end + STAMP, stamps[hasOneStamp ? 0 : at]!, true)
      view.setUint16(end + RECORD_BYTES, to - from, true)
      view.setUint16(end + ATTRIBUTE_BYTES, block.dataStart(at) - from, true)
      view.setUint16(end + TYPE, this.types.length - 1, true)
      for (end += HEADER_BYTES; from + 4 <= to; from += 4, end += 4)
        view.setInt32(end, source.getInt32(from, true), true)
      while (from < to) view.setUint8(end++, source.getUint8(from++))
    }
    this.end = end
    this.to = span.to
  }

  /** It may not be used after this. */
  release(): void {
    spare().push(this.page)
  }

  take(source: string): Row {
    const { view, next } = this
    const { bytes } = this.page
    const start = next + HEADER_BYTES
    const dataStart = start + view.getUint16(next + ATTRIBUTE_BYTES, true)
    const end = start + view.getUint16(next + RECORD_BYTES, true)
    const type = this.types[view.getUint16(next + TYPE, true)]!
    const position = view.getFloat64(next + POSITION, true)
    this.next = end
    this.readTo = position
    const data = flatReaderOf(type).read(bytes, dataStart, end) ?? parseJson(bytes.toString('utf8', dataStart, end))
    const attributes = dataStart > start ? parseAttributes(bytes.toString('utf8', start + 1, dataStart - 1)) : undefined
    return eventRow(data, attributes, type, source, position, view.getFloat64(next + STAMP, true))
  }
}
