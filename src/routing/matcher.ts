import type { Filter } from '../filters/filter.js'
import { fieldsRead } from '../filters/tree.js'
import type { Block } from '../protocol/block.js'
import { BlockEnvelope } from '../protocol/envelope.js'
import { type FieldReader, fieldReader } from '../protocol/json-fields.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import type { Demand, Interest } from './interest.js'
import type { Sink } from './sink.js'

/** A sink, and its events as indexes into a block. */
export type Match = [sink: Sink, picks: number[]]

/** Matches each event once, against everyone's filters. */
export function matchBlock(interest: Interest, source: string, block: Block): Match[] {
  const matched: Match[] = []
  const envelope = new BlockEnvelope(block, source)
  const { fields } = block
  block.fields = undefined
  const visit = (sink: Sink): void => {
    const { picks } = sink
    if (!picks) {
      sink.picks = [envelope.at]
      matched.push([sink, sink.picks])
    } else if (picks[picks.length - 1] !== envelope.at) picks.push(envelope.at)
  }
  try {
    for (let at = 0; at < block.count; ) {
      const type = block.types[at]!
      const typed = interest.demands.get(type)
      const wild = isReservedType(type) ? undefined : interest.demands.get(ANY_TYPE)
      const read = readerOfType(interest, type)
      const values = fields?.by === read ? fields?.values : undefined
      for (; block.types[at] === type; at++) {
        const data = values?.[at] ?? (read ? read(block.json(at)) : null)
        envelope.at = at
        typed?.index.forEachMatch(data, envelope, visit)
        wild?.index.forEachMatch(data, envelope, visit)
      }
    }
  } finally {
    for (const match of matched) match[0].picks = undefined
  }
  return matched
}

/** What matching will read events of this type with, if it reads them at all. */
export function readerOfType({ demands }: Interest, type: string): FieldReader | undefined {
  const typed = demands.get(type)
  const wild = isReservedType(type) ? undefined : demands.get(ANY_TYPE)
  return typed ? readerFor(typed, wild) : wild && readerFor(wild, undefined)
}

const NO_FIELDS: ReadonlySet<string> = new Set()

/** What reads just the fields that the filters need, or undefined if they need none. It is kept, since it learns. */
function readerFor(demand: Demand, wild: Demand | undefined): FieldReader | undefined {
  const own = demand.index.fields()
  const other = wild ? wild.index.fields() : NO_FIELDS
  if (demand.reader === undefined || demand.reader.own !== own || demand.reader.other !== other) {
    const fields = own && other && [...own, ...other]
    demand.reader = { own, other, read: fields?.length === 0 ? undefined : fieldReader(fields) }
  }
  return demand.reader.read
}

const MAX_SHARED_READERS = 64
/** Learning a shape is dear, so filters that read the same fields share a reader. */
const sharedReaders = new Map<string, FieldReader>()

function readerOf(filter: Filter): FieldReader | undefined {
  const fields = fieldsRead(filter.expression)
  if (fields?.length === 0) return undefined
  const key = JSON.stringify(fields?.toSorted() ?? null)
  if (!sharedReaders.has(key)) {
    if (sharedReaders.size === MAX_SHARED_READERS) sharedReaders.clear()
    sharedReaders.set(key, fieldReader(fields))
  }
  return sharedReaders.get(key)
}

/** The events that match one filter. */
export function matchFilter(filter: Filter, source: string, block: Block): number[] {
  const picks: number[] = []
  const envelope = new BlockEnvelope(block, source)
  const parse = readerOf(filter)
  for (let at = 0; at < block.count; at++) {
    envelope.at = at
    if (filter.matches(parse ? parse(block.json(at)) : null, envelope)) picks.push(at)
  }
  return picks
}
