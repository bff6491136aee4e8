import { type Feeders, feederOf, relayFeeder } from '../../../cep/runtime/feeders.js'
import type { Block } from '../../../protocol/block.js'
import type { Place, Span } from '../../../protocol/position.js'
import { Queue } from '../../../protocol/queue.js'
import type { Cause, Horizon } from '../../../protocol/record.js'
import { SHARED } from '../horizon.js'
import type { ReadAhead } from '../placement/read-ahead.js'
import { CopiedEvents, copyBytesOf } from './copied-events.js'
import { type Delivery, PickedEvents } from './delivery.js'

/** Queries that keep up share their blocks, so they may queue a burst; one that reads the log back has its own. */
const LIVE_LIMIT_BYTES = 32 * 1024 * 1024
const BACKLOG_LIMIT_BYTES = 4 * 1024 * 1024

/** What a subscription takes: published events, or the results of one query or table. */
export interface Source {
  readonly results?: string
  readonly isTable?: boolean
}

/** One log as one of a query's subscriptions sees it: what has come, and how far it is known to be complete. */
export class InputLog {
  /** What it is called as a feeder. */
  readonly id: string
  readonly deliveries = new Queue<Delivery>()
  /** Everything up to here has been read by the query. */
  place: Place | undefined
  /** No event that is yet to be delivered has an earlier stamp. */
  stamp = 0
  /** The logs that the query whose results these are was waiting for, as of `stamp`. */
  lagging: Horizon['lagging']
  /** How far its clock seems to be ahead of this broker's. */
  offsetMs = 0
  /** The merge waits for it. One that is cut off, or has kept the merge waiting too long, only holds its own keys. */
  isAwaited = true
  /** What the merge needs of it, and since when. */
  wait: { readonly forStamp: number; sinceMs: number } | undefined
  /** Once the merge has given up waiting, it must pass this stamp to be waited for again. */
  givenUpAt = -1
  ahead: ReadAhead | undefined
  /** The query whose results these are no longer runs at its broker. */
  isSpent = false
  /** That may have changed, so it is to be asked. */
  isInDoubt = false
  isBeingAsked = false
  /** How often it has been asked for progress without giving enough. */
  timesAsked = 0
  /** Set while the log is forgotten, and some of its events are yet to be read. */
  onceRead: (() => void) | undefined
  private queuedBytes = 0
  /** The last of the deliveries, if more may be copied into it. */
  private copies: CopiedEvents | undefined
  private readonly feeders: Feeders
  private readonly upstreamFeeders = new Map<string, Feeders>()

  constructor(
    readonly name: string,
    readonly source: Source,
  ) {
    this.id = source.results === undefined ? name : relayFeeder(feederOf(source.results, name))
    this.feeders = new Set([this.id])
  }

  get hasRoom(): boolean {
    return this.queuedBytes < LIVE_LIMIT_BYTES
  }

  get isFillingUp(): boolean {
    return this.queuedBytes >= LIVE_LIMIT_BYTES / 2
  }

  get hasRoomForBacklog(): boolean {
    return this.queuedBytes < BACKLOG_LIMIT_BYTES
  }

  /** The stamp of the next event to read, if one has come. */
  get nextStamp(): number | undefined {
    const first = this.deliveries.first
    if (!first) return undefined
    return first.gaps ? 0 : (first.stamp ?? 0)
  }

  /** The query has read every event stamped before this. */
  get progress(): number {
    return this.nextStamp ?? this.stamp
  }

  /** As `lagging`, but as of `progress`. */
  get upstreamLagging(): Horizon['lagging'] {
    const first = this.deliveries.first
    return first ? first.cause?.lagging : this.lagging
  }

  feedersOf(cause: Cause | undefined): Feeders {
    if (!cause) return this.feeders
    const { feeders = [SHARED] } = cause
    const key = feeders.join()
    if (!this.upstreamFeeders.has(key)) {
      this.upstreamFeeders.set(key, new Set([this.id, ...feeders.map((each) => feederOf(this.source.results!, each))]))
    }
    return this.upstreamFeeders.get(key)!
  }

  add(span: Span, block: Block, picks: readonly number[]): void {
    const areResults = this.source.results !== undefined
    const copyBytes = areResults || span.gaps || picks.length === 0 ? undefined : copyBytesOf(block, picks)
    let lastCause: Cause | undefined
    if (copyBytes === undefined) {
      const picked = new PickedEvents(span, block, picks, areResults)
      lastCause = picked.lastCause
      this.copies = undefined
      this.deliveries.push(picked)
      this.queuedBytes += picked.weightBytes
    } else {
      const copies = this.copiesFor(span, copyBytes)
      this.queuedBytes -= copies.weightBytes
      copies.add(span, block, picks)
      this.queuedBytes += copies.weightBytes
    }
    if (picks.length === 0) this.dropRead()
    else this.reach(lastCause, block.stamps[picks[picks.length - 1]!]!)
  }

  /** Takes a query's horizon, or else the log's own stamp. */
  reach(horizon: Horizon | undefined, stamp: number): void {
    // After a crash a query's time may start further back, where the logs that it had given up on are not behind yet.
    if (horizon && horizon.stamp < this.stamp) return
    this.stamp = Math.max(this.stamp, horizon?.stamp ?? stamp)
    this.lagging = horizon?.lagging
  }

  /** Moves `place` past what has been read. */
  dropRead(): void {
    for (let first = this.deliveries.first; first && !first.gaps; first = this.deliveries.first) {
      this.place = first.place ?? this.place
      if (first.stamp !== undefined) return
      this.queuedBytes -= first.weightBytes
      if (this.deliveries.shift() === this.copies) this.copies = undefined
      first.release?.()
    }
    if (this.onceRead && this.deliveries.length === 0) this.onceRead()
  }

  private copiesFor(span: Span, copyBytes: number): CopiedEvents {
    if (this.copies?.hasRoom(span, copyBytes)) return this.copies
    this.copies = new CopiedEvents(span.epoch)
    this.deliveries.push(this.copies)
    return this.copies
  }
}
