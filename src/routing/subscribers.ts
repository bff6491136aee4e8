import { compileFilter } from '../filters/filter.js'
import { CovercastError } from '../protocol/errors.js'
import type { Cursor } from '../protocol/position.js'
import type { Askers, Principal } from '../protocol/principal.js'
import { Queue } from '../protocol/queue.js'
import { Shares } from '../protocol/shares.js'
import type { Chores } from './chores.js'
import type { Directory } from './directory.js'
import type { Interest } from './interest.js'
import type { OriginLog } from './origin-log.js'
import type { Resumption, Subscriber } from './recipient.js'
import type { Tap } from './tap.js'
import type { Taps } from './taps.js'
import { UnknownLogs } from './unknown-logs.js'

/** After this a subscriber starts all the same, and reads by itself the logs that have not confirmed its filter. */
const CONFIRM_WAIT_MS = 2000
const SUBSCRIBER_LIMIT = 2_000_000
/** The rest of the heap is for the program, events, queries and the collector. */
const HEAP_RESERVE_BYTES = 100_000_000
const HEAP_SHARE = 0.75
const TYPE_BYTES = 5500

/** About how much of the heap a subscription takes, in the index and the forest. Commas count the values in lists. */
export function sizeOf({ types, filter }: Pick<Subscriber, 'types' | 'filter'>): number {
  return types.length * (950 + 8 * filter.length + 150 * filter.split(',').length)
}

export interface SubscribersContext {
  readonly log: OriginLog
  readonly directory: Directory
  readonly interest: Interest
  readonly taps: Taps
  readonly chores: Chores
  nowMs(): number
  /** The revision for which every neighbour has listed its logs. */
  listedRevision(): number
}

interface Pending {
  subscriber: Subscriber
  revision: number
  cursor: Cursor | undefined
  ageMs: number | undefined
  askedAtMs: number
}

/** This broker's own subscribers, from asking, through the logs' confirming their filters, to leaving. */
export class Subscribers {
  count = 0
  /** The heap that filters may take, those of leaves too. */
  readonly memory: Shares
  readonly unknownLogs: UnknownLogs
  private readonly places = new Shares(SUBSCRIBER_LIMIT, `${SUBSCRIBER_LIMIT} subscriptions at one broker`)
  private typeCount = 0
  private readonly context: SubscribersContext
  private readonly pending = new Queue<Pending>()

  constructor(context: SubscribersContext, heapBytes: number) {
    this.context = context
    this.memory = new Shares(HEAP_SHARE * (heapBytes - HEAP_RESERVE_BYTES), 'memory for subscriptions at one broker')
    this.unknownLogs = new UnknownLogs(this.memory, (name) => context.directory.routes.has(name))
  }

  get waiting(): boolean {
    return this.pending.length > 0
  }

  add(subscriber: Subscriber, { cursor, ageMs, startedAt }: Resumption): void {
    const { interest, nowMs } = this.context
    if (ageMs !== undefined && subscriber.isLocal) {
      // This broker's own stamps say exactly where it began.
      subscriber.since ??= startedAt
      ageMs = undefined
    }
    if (ageMs !== undefined && startedAt !== undefined) ageMs = this.ageOfStored(subscriber, startedAt) ?? ageMs
    const { owners } = subscriber.maker
    const grant = owners.at(-1)?.id
    const unknown = cursor && startedAt === undefined ? this.unknownLogs.namesIn(cursor) : []
    // Durables and queries have limits of their own, and must be able to start again whenever they need to.
    if (startedAt === undefined) this.checkRoomFor(subscriber, owners, this.unknownLogs.sizeOf(unknown, grant))
    interest.addSubscriber(subscriber, compileFilter(subscriber.filter))
    this.pending.push({ subscriber, revision: interest.revision, cursor, ageMs, askedAtMs: nowMs() })
    this.charge(subscriber, 1)
    this.unknownLogs.add(subscriber, unknown, grant)
  }

  /** Deliveries stop at once. The filters go in slices. */
  remove(subscribers: Iterable<Subscriber>): void {
    const leaving: Subscriber[] = []
    for (const subscriber of subscribers) {
      if (subscriber.state === 'closed') continue
      subscriber.state = 'closed'
      for (const feed of [...(subscriber.feeds?.values() ?? [])]) feed.tap.removeFeed(feed)
      this.context.taps.replaying.delete(subscriber)
      this.charge(subscriber, -1)
      this.unknownLogs.remove(subscriber, subscriber.maker.owners.at(-1)?.id)
      leaving.push(subscriber)
    }
    this.context.chores.add(this.removeFilters(leaving))
  }

  /** The subscriber's place in each log that concerns it: it has been given all of its events up to there. */
  cursorOf(subscriber: Subscriber): Cursor {
    const cursor: Cursor = []
    for (const tap of this.context.taps.values()) {
      const feed = subscriber.feeds?.get(tap)
      const place = feed ? feed.place : tap.offersTo(subscriber) && tap.place
      if (place) cursor.push([tap.name, place])
    }
    return cursor
  }

  /** Starts those whose filters every log in reach has confirmed. */
  admit(): void {
    if (!this.waiting) return
    const { taps, nowMs } = this.context
    const now = nowMs()
    const newest = this.context.interest.revision
    const unsettled = [...taps.values()].filter((tap) => !tap.place || tap.complete < newest)
    let ready = this.context.listedRevision()
    for (const tap of unsettled) ready = Math.min(ready, !tap.place && tap.reachable ? 0 : tap.complete)
    const started: Subscriber[] = []
    for (let next = this.pending.first; next; next = this.pending.first) {
      if (next.revision > ready && now - next.askedAtMs < CONFIRM_WAIT_MS) break
      this.pending.shift()
      if (next.subscriber.state === 'closed') continue
      this.start(next, unsettled, now)
      started.push(next.subscriber)
    }
    for (const subscriber of started) subscriber.flush()
  }

  /**
   * No clock can prove how long this machine was down, and so where in another log the subscription began. After the
   * machine restarts it therefore reads each log in which it has no place from the beginning. That is exact for a log that
   * is new or has taken up the type since, and early for one that has been out of reach all along.
   */
  private ageOfStored(subscriber: Subscriber, startedAt: number): number | undefined {
    const ageMs = this.context.log.ageOf(startedAt)
    if (ageMs !== undefined) return ageMs
    subscriber.gapsSince = subscriber.since || startedAt
    subscriber.since = 0
  }

  checkRoomFor(wanted: Pick<Subscriber, 'types' | 'filter'>, owners: Askers, cursorBytes = 0): void {
    this.places.check(owners.at(-1))
    this.checkMemory(owners.at(-1), sizeOf(wanted) + cursorBytes)
  }

  checkMemory(holder: Principal | undefined, sizeBytes: number): void {
    const { size } = this.context.interest.demands
    this.memory.count(undefined, TYPE_BYTES * (size - this.typeCount))
    this.typeCount = size
    if (this.memory.hasRoom(sizeBytes)) this.memory.check(holder, sizeBytes)
    else
      throw new CovercastError(
        'limit',
        `This broker has no memory for more than its ${this.count} subscriptions. Start it with a larger heap, as by NODE_OPTIONS=--max-old-space-size=8192.`,
      )
  }

  private charge(subscriber: Subscriber, step: number): void {
    const grant = subscriber.maker.owners.at(-1)?.id
    this.count += step
    this.places.count(grant, step)
    this.memory.count(grant, step * sizeOf(subscriber))
  }

  private start({ subscriber, revision, cursor, ageMs, askedAtMs }: Pending, unsettled: Tap[], now: number): void {
    const { interest, taps } = this.context
    const hasPast = ageMs !== undefined || subscriber.since !== undefined
    subscriber.state = 'active'
    subscriber.startedAtMs = hasPast ? askedAtMs - (ageMs ?? 0) : now
    for (const type of subscriber.isLocal ? [] : subscriber.types) {
      const demand = interest.demands.get(type)!
      demand.wantedSinceMs = Math.min(demand.wantedSinceMs, subscriber.startedAtMs)
    }
    if (subscriber.since !== undefined) taps.replaying.add(subscriber)
    for (const [name, place] of new Map(cursor)) taps.tapOf(name).addFeed(subscriber, place, revision)
    for (const tap of hasPast ? taps.values() : unsettled) {
      if (subscriber.isLocal && !tap.isOwn) continue
      // A log that has not confirmed may have taken up the type, with the news still on its way.
      if (!tap.offersTo(subscriber) && tap.complete >= revision) continue
      // Wherever the head is when that request arrives, it may be past events that this subscriber is now owed.
      if (!tap.place && tap.following?.sinceMs === Number.POSITIVE_INFINITY) taps.unfollow(tap)
      if (subscriber.feeds?.has(tap) || (!hasPast && tap.complete >= revision)) continue
      if (!hasPast && tap.place) tap.detach(subscriber, tap.place, revision)
      else tap.addFeed(subscriber, subscriber, revision)
    }
    for (const feed of [...(subscriber.feeds?.values() ?? [])]) feed.tap.settle(feed)
    subscriber.started()
  }

  private *removeFilters(subscribers: Subscriber[]): Generator<void> {
    for (const subscriber of subscribers) yield this.context.interest.removeSubscriber(subscriber)
  }
}
