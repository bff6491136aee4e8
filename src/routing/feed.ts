import { Block } from '../protocol/block.js'
import {
  continues,
  type FoundGap,
  type Gap,
  logIdOf,
  type Place,
  type Span,
  type Start,
  type Stretch,
  stampBefore,
} from '../protocol/position.js'
import type { Recipient } from './recipient.js'
import type { Tap } from './tap.js'

/** A start at the time when a subscriber began, or at `since` if that is earlier. It takes a reading of the log's clock. */
export interface StartByAge {
  startedAtMs: number
  since: number | undefined
  /** Set where the age is a guess: what was trimmed of events since this stamp is a gap, whatever the age says. */
  gapsSince?: number
}

/** One recipient's cursor over one log. While it is not live, it is served by reading the log back. */
export class Feed {
  readonly recipient: Recipient
  readonly tap: Tap
  /** Out of date while the feed is live: it is then at the tap's place. */
  start: Start | StartByAge
  live = false
  reading = false
  /** A neighbour's feed waits while its filters for one of the log's types have not come. */
  open = true
  /** The revision that includes the recipient's filters. Only events matched at that or later are all of its events. */
  required: number
  /** Set where `start` may lie before the recipient began: older events are then left out. */
  notBeforeMs: number | undefined
  private readonly toldLost = new Map<string, FoundGap>()

  constructor(recipient: Recipient, tap: Tap, start: Start | StartByAge, required: number) {
    this.recipient = recipient
    this.tap = tap
    this.start = start
    this.required = required
  }

  get place(): Place | undefined {
    if (this.live) return this.tap.place
    return typeof this.start === 'object' && 'epoch' in this.start ? this.start : undefined
  }

  /** Whether the stretch goes on from this feed's place. */
  isWithin({ epoch, after, to }: Span): boolean {
    const { place } = this
    return place?.epoch === epoch && place.position >= after && place.position < to
  }

  /** Delivers what is new to the recipient of a stretch that was read for this feed (`own`), or that it is within. */
  serve(stretch: Stretch, picks: number[], own: boolean, nowMs: number): void {
    const { block, ...span } = stretch
    const after = own ? span.after : this.place!.position
    const gaps = (span.gaps ?? []).filter((gap) => own || (gap.type !== undefined && gap.to > after))
    span.gaps = [...this.lostWithOldLog(span), ...this.untold(gaps, span, after, nowMs)]
    this.start = { epoch: span.epoch, position: span.to }
    const fresh = after > span.after ? picks.filter((at) => block.positions[at]! > after) : picks
    deliverFrom(this.recipient, this.tap.name, span, block, fresh, this.notBeforeMs, nowMs)
  }

  /** The log is forgotten, so whatever it is known to have held past this feed's place is a gap. */
  abandon(stamp: number, nowMs: number): void {
    const { place, tap, recipient } = this
    const end = place ? this.endOfOwnLog : this.wantsHistory(stamp - (nowMs - tap.behindSinceMs)) && tap.place
    const after = place?.position ?? 0
    if (!end || end.position <= after) return
    const gap: Gap = { source: tap.name, from: after + 1, to: end.position, reason: 'forgotten', stamp }
    recipient.deliver(tap.name, { epoch: end.epoch, after, to: end.position, gaps: [gap] }, Block.empty, [])
    recipient.flush()
  }

  /** Whether it has yet to begin a replay of the log's events, from no later than `stamp`. */
  private wantsHistory(stamp: number): boolean {
    const { start, tap, recipient } = this
    if (typeof start !== 'object' || !('since' in start) || start.since === undefined) return false
    const since = start.gapsSince ?? start.since
    return since <= Math.max(0, stamp) && [...(tap.entry?.types ?? [])].some((type) => recipient.takes(type))
  }

  /** The last place that the tap has seen of the log which this feed has a place in. */
  private get endOfOwnLog(): Place | undefined {
    const { place, tap } = this
    return place && [tap.place, tap.endOfOldLog].find((known) => known && logIdOf(known.epoch) === logIdOf(place.epoch))
  }

  /** A gap can reach past the end of a read, and so come with the next one too. */
  private untold(gaps: Gap[], span: Span, after: number, nowMs: number): Gap[] {
    const untold: Gap[] = []
    for (const gap of gaps) {
      const key = `${gap.reason} ${gap.type}`
      const found = { ...gap, epoch: span.epoch }
      const known = this.toldLost.get(key)
      const toldTo = known && continues(found, known) ? known.to : 0
      const told = gap.type === undefined ? 0 : Math.max(toldTo, this.place ? after : 0)
      if (gap.to <= told) continue
      this.toldLost.set(key, found)
      if (!this.wasGoneAtStart(gap, span, nowMs)) untold.push({ ...gap, from: Math.max(gap.from, told + 1) })
    }
    return untold
  }

  /** One who asks for all that is retained has not lost what was trimmed before. */
  private wasGoneAtStart(gap: Gap, { reading }: Span, nowMs: number): boolean {
    const { start } = this
    if (typeof start !== 'object' || !('since' in start) || start.since !== 0 || gap.reason !== 'retention')
      return false
    if (gap.stamp >= (start.gapsSince ?? Number.POSITIVE_INFINITY)) return false
    return gap.stamp <= stampBefore(reading!, nowMs - start.startedAtMs)
  }

  private lostWithOldLog({ epoch, reading }: Span): Gap[] {
    const { place, tap } = this
    if (!place || logIdOf(place.epoch) === logIdOf(epoch)) return []
    const end = this.endOfOwnLog
    if (!end || end.position <= place.position) return []
    return [{ source: tap.name, from: place.position + 1, to: end.position, reason: 'replaced', stamp: reading!.stamp }]
  }
}

/** Delivers the recipient's part of a stretch, less what was read back from before `notBeforeMs`. */
export function deliverFrom(
  recipient: Recipient,
  log: string,
  span: Span,
  block: Stretch['block'],
  picks: number[],
  notBeforeMs: number | undefined,
  nowMs: number,
): void {
  const first = span.reading && notBeforeMs !== undefined ? stampBefore(span.reading, nowMs - notBeforeMs) : undefined
  const gaps = span.gaps?.filter(
    (gap) => gap.stamp >= (first ?? 0) && (gap.type === undefined || recipient.takes(gap.type)),
  )
  const own = gaps ? { ...span, gaps: gaps.length > 0 ? gaps : undefined } : span
  recipient.deliver(log, own, block, first === undefined ? picks : picks.filter((at) => block.stamps[at]! >= first))
}
