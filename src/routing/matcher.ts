import type { Filter } from '../filters/filter.js'
import type { Block } from '../protocol/block.js'
import { parserFor } from '../protocol/block-data.js'
import { BlockEnvelope } from '../protocol/envelope.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import type { Demand, Interest } from './interest.js'
import type { Sink } from './sink.js'

/** Matches each event once, against everyone's filters, and returns each sink's events as indexes into the block. */
export function matchBlock(interest: Interest, source: string, block: Block): Map<Sink, number[]> {
  const matched = new Map<Sink, number[]>()
  const envelope = new BlockEnvelope(block, source)
  const visit = (sink: Sink): void => {
    const { picks } = sink
    if (!picks) {
      sink.picks = [envelope.at]
      matched.set(sink, sink.picks)
    } else if (picks[picks.length - 1] !== envelope.at) picks.push(envelope.at)
  }
  let parse: ((json: string) => unknown) | undefined
  try {
    for (let at = 0; at < block.count; ) {
      const type = block.types[at]!
      const typed = interest.demands.get(type)
      const wild = isReservedType(type) ? undefined : interest.demands.get(ANY_TYPE)
      const needsData = readsData(typed) || readsData(wild)
      if (needsData) parse ??= parserFor(block)
      for (; block.types[at] === type; at++) {
        const data = needsData ? parse!(block.json(at)) : null
        envelope.at = at
        typed?.index.forEachMatch(data, envelope, visit)
        wild?.index.forEachMatch(data, envelope, visit)
      }
    }
  } finally {
    for (const sink of matched.keys()) sink.picks = undefined
  }
  return matched
}

function readsData(demand: Demand | undefined): boolean {
  return demand !== undefined && demand.index.fields()?.size !== 0
}

/** The events that match one filter. */
export function matchFilter(filter: Filter, source: string, block: Block): number[] {
  const picks: number[] = []
  const envelope = new BlockEnvelope(block, source)
  const parse = filter.text.trim() === '' ? undefined : parserFor(block)
  for (let at = 0; at < block.count; at++) {
    envelope.at = at
    if (!parse || filter.matches(parse(block.json(at)), envelope)) picks.push(at)
  }
  return picks
}
