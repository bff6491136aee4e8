import { ANY_TYPE } from '../protocol/names.js'
import { logIdOf, type Place, type Reading, type Span, type Stretch, stampBefore } from '../protocol/position.js'
import type { Entry } from './directory.js'
import { deliverFrom, Feed, type StartByAge } from './feed.js'
import type { Interest } from './interest.js'
import { type Match, matchBlock } from './matcher.js'
import type { Neighbour } from './neighbour.js'
import { type Recipient, Subscriber } from './recipient.js'

const CROWD = 256
/** The results of a crowd of queries come between its events, and go to few recipients. */
const CROWD_MEMORY_STRETCHES = 64

export interface TapContext {
  readonly interest: Interest
  /** The revision up to which neighbours have been sent all changes of interest. */
  readonly announcedRevision: number
  nowMs(): number
  /** Asks for `tap` to be looked at soon: it has feeds to read for, or it may need to follow another neighbour. */
  attend(tap: Tap): void
}

/** This broker's own feed of a remote log. */
export interface Following {
  readonly via: Neighbour
  readonly id: number
  /** The tap's `wantedSinceMs` when it asked. With no place and nobody waiting, it asks for the head. */
  readonly sinceMs: number
  /** Until the neighbour answers, events that come belong to an earlier request. */
  answered: boolean
  confirmed: number
}

/**
 * One log as it passes through this broker: its own, or one that it follows through a neighbour. All live recipients
 * share the tap, and cost nothing until an event matches them. One that lags has a feed, until it meets the tap again.
 */
export class Tap {
  readonly name: string
  readonly feeds = new Set<Feed>()
  /** Feeds that are behind and have room, in their turn. */
  readonly due = new Set<Feed>()
  /** The latest entry known, kept if the directory loses it or goes back to an older one. */
  entry: Entry | undefined
  /** The directory's present way to the log. */
  route: Entry | undefined
  place: Place | undefined
  following: Following | undefined
  /** The last place seen of the log that this one replaced. */
  endOfOldLog: Place | undefined
  reading: { of: Reading; atMs: number } | undefined
  /** Since when it has not been at the head. A subscriber that began later does not want the backlog before it. */
  behindSinceMs = Number.NEGATIVE_INFINITY
  /** Counts whatever may let a feed join. */
  changes = 0
  /** How many large stretches have passed since one went to many recipients. */
  private sinceCrowd = Number.POSITIVE_INFINITY
  /** Feeds that have read to the head, and wait for the tap to get there. */
  private readonly ahead = new Set<Feed>()
  /** The end of the last gap. It may lie past `place` and is told only once, so a feed short of it reads for itself. */
  private lostTo = 0
  private readonly context: TapContext

  constructor(name: string, context: TapContext) {
    this.name = name
    this.context = context
  }

  get servesCrowd(): boolean {
    return this.sinceCrowd < CROWD_MEMORY_STRETCHES
  }

  get reachable(): boolean {
    return this.route?.reachable ?? false
  }

  /** The revision for which what comes next is complete. A request yet to be made will follow every filter. */
  get complete(): number {
    if (!this.following) return Number.POSITIVE_INFINITY
    const { via, confirmed } = this.following
    return confirmed >= via.announcer.version ? this.context.announcedRevision : confirmed
  }

  /** When the earliest subscriber here to any of the log's types began. */
  get wantedSinceMs(): number {
    const { demands } = this.context.interest
    let earliest = Number.POSITIVE_INFINITY
    for (const type of [ANY_TYPE, ...(this.entry?.types ?? [])]) {
      if (this.entry?.offers(type)) earliest = Math.min(earliest, demands.get(type)?.wantedSinceMs ?? earliest)
    }
    return earliest
  }

  get isOwn(): boolean {
    return this.entry !== undefined && !this.entry.listing
  }

  offersTo({ types, isLocal }: Subscriber): boolean {
    return (!isLocal || this.isOwn) && types.some((type) => this.entry?.offers(type))
  }

  /** Undefined until there is a reading of the log's clock from after the start. */
  stampOf({ startedAtMs, since }: StartByAge): number | undefined {
    if (since === 0) return 0
    if (!this.reading || this.reading.atMs < startedAtMs) return undefined
    return Math.min(stampBefore(this.reading.of, this.reading.atMs - startedAtMs), since ?? Number.POSITIVE_INFINITY)
  }

  fallBehind(): void {
    this.behindSinceMs = Math.min(this.behindSinceMs, this.context.nowMs())
  }

  advance(stretch: Stretch): void {
    const { block, ...span } = stretch
    const matched = matchBlock(this.context.interest, this.name, block)
    if (block.count >= CROWD) this.sinceCrowd = matched.length >= CROWD ? 0 : this.sinceCrowd + 1
    const nowMs = this.context.nowMs()
    const before = this.place ?? { epoch: span.epoch, position: span.after }
    if (span.reading) this.behindSinceMs = Math.min(this.behindSinceMs, nowMs)
    if (before.epoch !== span.epoch) this.lostTo = 0
    for (const { type, to } of span.gaps ?? []) if (type !== undefined) this.lostTo = Math.max(this.lostTo, to)
    if (span.gaps || before.epoch !== span.epoch) this.addUnmatched(matched, span)
    const served: Recipient[] = []
    for (const [recipient, picks] of matched) {
      if (!this.isLive(recipient)) continue
      if (recipient.hasRoom(this.name)) {
        deliverFrom(recipient, this.name, span, block, picks, this.notBeforeMsOf(recipient), nowMs)
        served.push(recipient)
      } else this.detach(recipient, before)
    }
    let picksOf: Map<Recipient, number[]> | undefined
    for (const feed of this.ahead) {
      if (
        !this.admits(feed) ||
        !feed.isWithin({ ...span, after: before.position }) ||
        !feed.recipient.hasRoom(this.name)
      )
        continue
      picksOf ??= new Map(matched)
      feed.serve(stretch, picksOf.get(feed.recipient) ?? [], false, nowMs)
      served.push(feed.recipient)
    }
    if (logIdOf(before.epoch) !== logIdOf(span.epoch)) this.endOfOldLog = before
    this.place = { epoch: span.epoch, position: span.to }
    if (!span.more) this.behindSinceMs = Number.POSITIVE_INFINITY
    for (const recipient of served) recipient.flush()
    this.changed()
  }

  /** Something has happened that may let waiting feeds join. */
  changed(): void {
    this.changes++
    if (this.ahead.size > 0) for (const feed of [...this.ahead]) this.settle(feed)
  }

  addFeed(recipient: Recipient, start: Feed['start'], required: number): Feed {
    const feed = new Feed(recipient, this, start, required)
    recipient.feeds ??= new Map()
    recipient.feeds.set(this, feed)
    this.feeds.add(feed)
    return feed
  }

  removeFeed(feed: Feed): void {
    for (const feeds of [this.feeds, this.due, this.ahead]) feeds.delete(feed)
    feed.recipient.feeds?.delete(this)
    if (feed.recipient.feeds?.size === 0) feed.recipient.feeds = undefined
  }

  /** Takes a live recipient off the tap, to go on from `place` by reading. */
  detach(recipient: Recipient, place: Place, required = 0): void {
    const feed = recipient.feeds?.get(this) ?? this.addFeed(recipient, place, required)
    feed.start = place
    feed.live = false
    feed.notBeforeMs = this.notBeforeMsOf(recipient)
  }

  /** Decides what a feed that is not being read for does next. `atHead` says that reading again would find nothing. */
  settle(feed: Feed, atHead = false): void {
    if (feed.live || feed.reading || !this.feeds.has(feed)) return
    const lead = this.admits(feed) ? feed.place!.position - this.place!.position : -1
    this.due.delete(feed)
    this.ahead.delete(feed)
    if (lead === 0) {
      if (feed.recipient instanceof Subscriber) this.removeFeed(feed)
      else feed.live = true
    } else if (lead > 0 || atHead) this.ahead.add(feed)
    else if (feed.open && feed.recipient.hasRoomForBacklog(this.name)) {
      this.due.add(feed)
      this.context.attend(this)
    }
  }

  private isLive(recipient: Recipient): boolean {
    if (recipient instanceof Subscriber) return recipient.state === 'active' && !recipient.feeds?.has(this)
    return recipient.feeds?.get(this)?.live === true
  }

  private admits({ open, place, required }: Feed): boolean {
    if (!open || !place || place.epoch !== this.place?.epoch) return false
    return place.position >= this.lostTo && this.complete >= required
  }

  private notBeforeMsOf(recipient: Recipient): number | undefined {
    const late =
      recipient instanceof Subscriber && recipient.since === undefined && recipient.startedAtMs > this.behindSinceMs
    return late ? recipient.startedAtMs : undefined
  }

  /** A gap concerns all who want its type, and a new epoch all neighbours, whatever matched. */
  private addUnmatched(matched: Match[], { gaps = [] }: Span): void {
    const { demands } = this.context.interest
    const concerned: Iterable<Recipient>[] = [[...this.feeds].map(({ recipient }) => recipient)]
    for (const { type } of gaps) {
      for (const wanted of [ANY_TYPE, ...(type === undefined ? (this.entry?.types ?? []) : [type])]) {
        concerned.push(demands.get(wanted)?.subscribers ?? [])
      }
    }
    const unmatched = new Set(concerned.flatMap((recipients) => [...recipients]))
    for (const [recipient] of matched) unmatched.delete(recipient)
    for (const recipient of unmatched) matched.push([recipient, []])
  }
}
