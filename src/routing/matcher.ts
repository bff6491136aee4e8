import type { Filter } from '../filters/filter.js'
import { fieldsRead } from '../filters/tree.js'
import type { Block } from '../protocol/block.js'
import { BlockEnvelope } from '../protocol/envelope.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import { WantedFields } from '../protocol/quick-json/gleaning.js'
import type { Demand, Interest } from './interest.js'
import type { Recipient } from './recipient.js'

/** A recipient, and its events as indexes into a block. */
export type Match = [recipient: Recipient, picks: number[]]

/** Matches each event once, against everyone's filters. */
export function matchBlock(interest: Interest, source: string, block: Block): Match[] {
  const matched: Match[] = []
  const envelope = new BlockEnvelope(block, source)
  const visit = (recipient: Recipient): void => {
    const { picks } = recipient
    if (!picks) {
      recipient.picks = [envelope.at]
      matched.push([recipient, recipient.picks])
    } else if (picks[picks.length - 1] !== envelope.at) picks.push(envelope.at)
  }
  try {
    for (let at = 0; at < block.count; ) {
      const type = block.types[at]!
      const typed = interest.demands.get(type)
      const wild = isReservedType(type) ? undefined : interest.demands.get(ANY_TYPE)
      const fields = typed ? fieldsOfDemands(typed, wild) : wild && fieldsOfDemands(wild, undefined)
      for (; block.types[at] === type; at++) {
        const data = fields?.of(block, at)
        envelope.at = at
        typed?.index.forEachMatch(data, envelope, visit)
        wild?.index.forEachMatch(data, envelope, visit)
      }
    }
  } finally {
    block.gleaned = undefined
    for (const match of matched) match[0].picks = undefined
  }
  return matched
}

const NO_FIELDS: ReadonlySet<string> = new Set()

function fieldsOfDemands(demand: Demand, wild: Demand | undefined): WantedFields {
  const own = demand.index.fields()
  const other = wild ? wild.index.fields() : NO_FIELDS
  if (demand.fields === undefined || demand.fields.own !== own || demand.fields.other !== other)
    demand.fields = { own, other, wanted: new WantedFields(own && other && [...own, ...other]) }
  return demand.fields.wanted
}

const MAX_SHARED_READERS = 64
/** Learning a shape is dear, so filters that read the same fields share a reader. */
const sharedReaders = new Map<string, WantedFields>()

function fieldsOfFilter(filter: Filter): WantedFields {
  const fields = fieldsRead(filter.expression)
  const key = JSON.stringify(fields?.toSorted() ?? null)
  if (!sharedReaders.has(key)) {
    if (sharedReaders.size === MAX_SHARED_READERS) sharedReaders.clear()
    sharedReaders.set(key, new WantedFields(fields))
  }
  return sharedReaders.get(key)!
}

/** The events that match one filter. */
export function matchFilter(filter: Filter, source: string, block: Block): number[] {
  const picks: number[] = []
  const envelope = new BlockEnvelope(block, source)
  const fields = fieldsOfFilter(filter)
  for (let at = 0; at < block.count; at++) {
    envelope.at = at
    if (filter.matches(fields.of(block, at), envelope)) picks.push(at)
  }
  return picks
}
