import { type Feeders, feederOf, relayFeeder } from '../../cep/runtime/feeders.js'
import type { Block } from '../../protocol/block.js'
import type { Gap, Place, Span } from '../../protocol/position.js'
import { Queue } from '../../protocol/queue.js'
import type { Cause, Horizon } from '../../protocol/record.js'
import { SHARED } from './horizon.js'

/** Queries that keep up share their blocks, so they may queue a burst; one that reads the log back has its own. */
const LIVE_LIMIT_BYTES = 32 * 1024 * 1024
const BACKLOG_LIMIT_BYTES = 4 * 1024 * 1024

/** Events that have been delivered and not yet read by the query. */
export interface Delivery {
  /** Shared by all who were given part of the block. */
  readonly span: Span
  readonly gaps: Gap[] | undefined
  readonly block: Block
  readonly picks: readonly number[]
  /** For each pick, if they are a query's results. */
  readonly causes: readonly (Cause | undefined)[] | undefined
  /** Set if the whole block has one stamp, so that each of its readers need not fetch another part of the column. */
  readonly hasOneStamp: boolean
  /** How many of the picks have been read. */
  taken: number
}

/** The stamp by which the delivery's pick number `at` is merged. */
export const stampAt = ({ block, picks, causes, hasOneStamp }: Delivery, at: number): number =>
  causes?.[at]?.stamp ?? block.stamps[hasOneStamp ? 0 : picks[at]!]!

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
  /** Its stamp when the merge gave up waiting. */
  givenUpAt = -1
  isBeingAsked = false
  /** How often it has been asked for progress without giving enough. */
  timesAsked = 0
  private queuedBytes = 0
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
    return first.taken < first.picks.length && !first.gaps ? stampAt(first, first.taken) : 0
  }

  /** The query has read every event stamped before this. */
  get progress(): number {
    return this.nextStamp ?? this.stamp
  }

  /** As `lagging`, but as of `progress`. */
  get upstreamLagging(): Horizon['lagging'] {
    const first = this.deliveries.first
    return first ? first.causes?.[first.taken]?.lagging : this.lagging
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

  add(span: Span, block: Block, picks: readonly number[], localStamp: number): void {
    const { gaps, reading } = span
    const causes = this.source.results === undefined ? undefined : picks.map((at) => block.attributes(at)?.cause)
    const last = picks.length - 1
    const hasOneStamp = block.stamps[0] === block.stamps.at(-1)
    const delivery = { span, gaps, block, picks, causes, hasOneStamp, taken: 0 }
    if (last >= 0) {
      this.stamp = Math.max(this.stamp, stampAt(delivery, last))
      this.lagging = causes?.[last]?.lagging
    }
    const clock = reading?.stamp ?? block.stamps[picks[last]!]
    if (clock !== undefined) this.offsetMs = clock - localStamp
    this.deliveries.push(delivery)
    // The whole block stays in memory for as long as one of its events waits.
    this.queuedBytes += block.payload.length
    if (last < 0) this.dropRead()
  }

  /** Moves `place` past what has been read. */
  dropRead(): void {
    for (let first = this.deliveries.first; first && !first.gaps; first = this.deliveries.first) {
      const { span, block, picks, taken } = first
      if (taken < picks.length) {
        if (taken > 0) this.place = { epoch: span.epoch, position: block.positions[picks[taken - 1]!]! }
        return
      }
      this.place = { epoch: span.epoch, position: span.to }
      this.queuedBytes -= block.payload.length
      this.deliveries.shift()
    }
  }
}
