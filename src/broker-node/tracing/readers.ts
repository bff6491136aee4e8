import { explainFilter, type Outcome } from '../../filters/explain.js'
import { abridged } from '../../filters/source.js'
import type { Block } from '../../protocol/block.js'
import type { BlockEnvelope } from '../../protocol/envelope.js'
import { ANY_TYPE, takesType } from '../../protocol/names.js'
import type { Askers } from '../../protocol/principal.js'
import type { TracedBroker, TracedReader } from '../../protocol/trace.js'
import type { Interest } from '../../routing/interest.js'
import type { Recipient, Subscriber } from '../../routing/recipient.js'
import { owns } from '../../security/access.js'

const LISTED_MATCHES = 100
const LISTED_MISSES = 20
const LISTED_REASONS = 5
const TEXT_LIMIT = 300

export type Readers = Pick<TracedBroker, 'matchCount' | 'matches' | 'missCount' | 'misses'>

/** The askers' subscribers to the type of the block's one event, parted by whether the matcher chose them. */
export function readersOf(
  interest: Interest,
  matched: ReadonlyMap<Recipient, unknown>,
  envelope: BlockEnvelope,
  block: Block,
  askers: Askers,
): Readers {
  const type = block.types[0]!
  const typed = interest.demands.get(type)?.subscribers ?? new Set()
  const wild = takesType(ANY_TYPE, type) ? (interest.demands.get(ANY_TYPE)?.subscribers ?? []) : []
  const [matches, misses] = [new Shortlist(LISTED_MATCHES), new Shortlist(LISTED_MISSES)]
  const add = (subscriber: Subscriber): void => {
    if (subscriber.state === 'closed' || !owns(askers, subscriber.maker.owners)) return
    ;(matched.has(subscriber) ? matches : misses).add(subscriber)
  }
  for (const subscriber of typed) add(subscriber)
  for (const subscriber of interest.demands.get(type)?.localSubscribers ?? []) add(subscriber)
  for (const subscriber of wild) if (!typed.has(subscriber)) add(subscriber)
  const reasonsOf = ({ filter }: Subscriber): string[] =>
    failuresIn(explainFilter(filter, block.json(0), envelope).outcome!).slice(0, LISTED_REASONS)
  return {
    matchCount: matches.count,
    matches: matches.listed.map(described),
    missCount: misses.count,
    misses: misses.listed.map((subscriber) => ({ ...described(subscriber), reasons: reasonsOf(subscriber) })),
  }
}

/** Counts subscribers and keeps the first few, so that a crowd of nameless ones hides no query. */
class Shortlist {
  count = 0
  private readonly named: Subscriber[] = []
  private readonly nameless: Subscriber[] = []

  constructor(private readonly limit: number) {}

  get listed(): Subscriber[] {
    return [...this.named, ...this.nameless].slice(0, this.limit)
  }

  add(subscriber: Subscriber): void {
    const list = subscriber.maker.name === undefined ? this.nameless : this.named
    if (list.length < this.limit) list.push(subscriber)
    this.count++
  }
}

function described({ maker: { kind, name, owners }, filter }: Subscriber): TracedReader {
  return { kind, name, owner: owners[0]?.name, filter: abridged(filter.replaceAll('\n)', ')'), TEXT_LIMIT) }
}

/** The innermost conditions that are not true, each with the values that it saw. */
function failuresIn({ condition, result, reasons, parts }: Outcome): string[] {
  if (result === true) return []
  const inner = parts.flatMap(failuresIn)
  if (inner.length > 0) return inner
  const seen = reasons.length > 0 ? `: ${reasons.join('; ')}` : ''
  return [abridged(`${abridged(condition, TEXT_LIMIT / 2)} is ${String(result).toUpperCase()}${seen}`, TEXT_LIMIT)]
}
