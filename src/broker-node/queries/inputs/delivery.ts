import { DELETED, EARLY, PARTIAL, REVISION, type Row } from '../../../cep/row.js'
import type { Block } from '../../../protocol/block.js'
import { parserFor } from '../../../protocol/block-data.js'
import type { FoundGap, Place, Span } from '../../../protocol/position.js'
import { FlatReader } from '../../../protocol/quick-json/flat-reader.js'
import type { Attributes, Cause } from '../../../protocol/record.js'

/** Events of one log that have been delivered to a query and not yet read by it. */
export interface Delivery {
  readonly gaps: FoundGap[] | undefined
  /** What it counts for against the limits of a query's queue. */
  readonly weightBytes: number
  /** The stamp by which the next event is merged. Undefined when all have been read. */
  readonly stamp: number | undefined
  /** The next event's, if it is a query's result. */
  readonly cause: Cause | undefined
  /** How far the log has been read, once any of this has been. */
  readonly place: Place | undefined
  take(source: string): Row
  release?(): void
}

/** Some events of a block, which all who were given part of it share. */
export class PickedEvents implements Delivery {
  readonly gaps: FoundGap[] | undefined
  private readonly causes: readonly (Cause | undefined)[] | undefined
  private taken = 0

  constructor(
    private readonly span: Span,
    private readonly block: Block,
    private readonly picks: readonly number[],
    areResults: boolean,
  ) {
    this.gaps = span.gaps?.map((gap) => ({ ...gap, epoch: span.epoch }))
    this.causes = areResults ? picks.map((at) => block.attributes(at)?.cause) : undefined
  }

  /** The whole block stays in memory for as long as one of its events waits. */
  get weightBytes(): number {
    return this.block.payload.length
  }

  get stamp(): number | undefined {
    return this.taken < this.picks.length
      ? (this.cause?.stamp ?? this.block.stamps[this.picks[this.taken]!])
      : undefined
  }

  get cause(): Cause | undefined {
    return this.causes?.[this.taken]
  }

  get lastCause(): Cause | undefined {
    return this.causes?.at(-1)
  }

  get place(): Place | undefined {
    const { span, block, picks, taken } = this
    if (taken === picks.length) return { epoch: span.epoch, position: span.to }
    return taken > 0 ? { epoch: span.epoch, position: block.positions[picks[taken - 1]!]! } : undefined
  }

  take(source: string): Row {
    return rowOf(this.block, this.picks[this.taken++]!, source)
  }
}

function rowOf(block: Block, at: number, source: string): Row {
  const type = block.types[at]!
  const data =
    flatReaderOf(type).read(block.payload, block.dataStart(at), block.ends[at]!) ?? parserFor(block)(block.json(at))
  return eventRow(data, block.attributes(at), type, source, block.positions[at]!, block.stamps[at]!)
}

export function eventRow(
  data: unknown,
  attributes: Attributes | undefined,
  type: string,
  source: string,
  position: number,
  stamp: number,
): Row {
  return {
    data,
    marks: attributes ? marksOf(attributes) : 0,
    timeMs: attributes?.timeMs ?? stamp,
    type,
    subject: attributes?.subject,
    source,
    id: attributes?.id ?? position,
  }
}

function marksOf({ revision, partial, early, deleted }: Attributes): number {
  return (revision ? REVISION : 0) | (partial ? PARTIAL : 0) | (early ? EARLY : 0) | (deleted ? DELETED : 0)
}

const READERS_LIMIT = 4096
const readers = new Map<string, FlatReader>()

/** All queries share what is learnt of a type's layout. */
export function flatReaderOf(type: string): FlatReader {
  let reader = readers.get(type)
  if (!reader) {
    if (readers.size === READERS_LIMIT) readers.clear()
    reader = new FlatReader()
    readers.set(type, reader)
  }
  return reader
}
