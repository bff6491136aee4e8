import type { Read } from '../protocol/link-messages.js'
import type { Start, Stretch } from '../protocol/position.js'
import type { Feed } from './feed.js'
import type { Interest } from './interest.js'
import type { LogReader } from './log-reader.js'
import { matchBlock } from './matcher.js'
import { Subscriber } from './recipient.js'
import type { Tap } from './tap.js'

const READ_BYTES = 1024 * 1024
const READS_PER_LOG = 4

export interface CatchUpContext {
  readonly interest: Interest
  readonly reader: LogReader
  nowMs(): number
  announce(): void
  /** A read has ended, well or not. */
  finished(tap: Tap, error?: unknown): void
}

/**
 * Serves the feeds that are behind, by reading their logs back. A few are each read for alone, with their own filter.
 * Many (after a failover, say) share reads for this broker's whole interest, and so gather into one convoy.
 */
export class CatchUp {
  private readonly context: CatchUpContext
  private readonly running = new WeakMap<Tap, number>()

  constructor(context: CatchUpContext) {
    this.context = context
  }

  /** Call only when all changes of interest have been sent, since the reads must follow them. */
  serve(tap: Tap): void {
    if (!tap.reachable) return
    const crowded = tap.due.size > 2 * READS_PER_LOG
    for (const feed of tap.due) {
      if ((this.running.get(tap) ?? 0) >= (crowded ? 1 : READS_PER_LOG)) return
      const start = this.startOf(feed)
      if (!start) {
        this.context.reader.takeReading(tap)
        return
      }
      void this.read(feed, start, crowded)
    }
  }

  private startOf({ start, tap }: Feed): Start | undefined {
    if (typeof start !== 'object' || !('since' in start)) return start
    const stamp = tap.stampOf(start)
    return stamp === undefined ? undefined : { stamp }
  }

  private async read(feed: Feed, start: Start, crowded: boolean): Promise<void> {
    const { interest, reader, nowMs } = this.context
    const { tap, recipient } = feed
    const { changes } = tap
    const { revision } = interest
    const alone = !crowded && recipient instanceof Subscriber
    // In a crowd, a feed first only finds its place, and then goes on with the others.
    const limitBytes =
      crowded && feed.place?.epoch !== tap.place?.epoch ? 0 : Math.min(READ_BYTES, recipient.windowBytes)
    const read: Read = { log: tap.name, start, limitBytes }
    if (alone) read.selector = { types: [...recipient.types], filter: recipient.filter }
    tap.due.delete(feed)
    feed.reading = true
    this.running.set(tap, (this.running.get(tap) ?? 0) + 1)
    const served = [feed]
    let atHead = false
    let failure: unknown
    try {
      const stretch = await reader.read(tap, read, crowded ? [...interest.demands.keys()] : recipient.wantedTypes())
      // News of the log's types must reach a neighbour before any place that lies past their first events.
      if (!(recipient instanceof Subscriber)) this.context.announce()
      const { block } = stretch
      const matched = new Map(alone ? [[recipient, [...block.starts.keys()]]] : matchBlock(interest, tap.name, block))
      const others = crowded ? [...tap.due].filter((other) => isAt(other, start) || other.isWithin(stretch)) : []
      for (const each of [feed, ...others]) {
        if (!tap.feeds.has(each) || !each.open || each.required > revision) continue
        if (each !== feed && !each.recipient.hasRoom(tap.name)) continue
        each.serve(stretch, matched.get(each.recipient) ?? [], each === feed || isAt(each, start), nowMs())
        atHead ||= each === feed && isHead(stretch, tap, changes)
        if (each !== feed) served.push(each)
      }
      for (const each of served) each.recipient.flush()
    } catch (error) {
      failure = error
    }
    feed.reading = false
    this.running.set(tap, this.running.get(tap)! - 1)
    for (const each of served) tap.settle(each, atHead)
    this.context.finished(tap, failure)
  }
}

function isAt({ place }: Feed, start: Start): boolean {
  return (
    typeof start === 'object' && 'epoch' in start && place?.epoch === start.epoch && place.position === start.position
  )
}

function isHead({ more }: Stretch, tap: Tap, changesBefore: number): boolean {
  return !more && tap.changes === changesBefore
}
