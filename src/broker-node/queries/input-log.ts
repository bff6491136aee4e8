import type { Block } from '../../protocol/block.js'
import type { Gap, Place, Span } from '../../protocol/position.js'
import { Queue } from '../../protocol/queue.js'

const QUEUE_LIMIT_BYTES = 4 * 1024 * 1024

/** Events that have been delivered and not yet read by the query. */
export interface Delivery {
  readonly end: Place
  readonly gaps: Gap[] | undefined
  readonly block: Block
  readonly picks: readonly number[]
  /** How many of the picks have been read. */
  taken: number
  parse?: (json: string) => unknown
}

/** One log as one of a query's subscriptions sees it: what has come, and how far it is known to be complete. */
export class InputLog {
  /** Tells a log's streams from its tables, which are read apart. */
  readonly id: string
  readonly deliveries = new Queue<Delivery>()
  /** Everything up to here has been read by the query. */
  place: Place | undefined
  /** No event that is yet to be delivered has an earlier stamp. */
  stamp = 0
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

  constructor(
    readonly name: string,
    readonly ofTables: boolean,
  ) {
    this.id = `${ofTables ? 't' : 's'}:${name}`
  }

  get hasRoom(): boolean {
    return this.queuedBytes < QUEUE_LIMIT_BYTES
  }

  /** The stamp of the next event to read, if one has come. */
  get nextStamp(): number | undefined {
    const first = this.deliveries.first
    if (!first) return undefined
    return first.taken < first.picks.length && !first.gaps ? first.block.stamps[first.picks[first.taken]!] : 0
  }

  /** The query has read every event stamped before this. */
  get progress(): number {
    return this.nextStamp ?? this.stamp
  }

  add({ epoch, to, gaps, reading }: Span, block: Block, picks: readonly number[], localStamp: number): void {
    const last = picks.length > 0 ? block.stamps[picks[picks.length - 1]!]! : undefined
    this.stamp = Math.max(this.stamp, last ?? 0)
    const clock = reading?.stamp ?? last
    if (clock !== undefined) this.offsetMs = clock - localStamp
    this.deliveries.push({ end: { epoch, position: to }, gaps, block, picks, taken: 0 })
    // The whole block stays in memory for as long as one of its events waits.
    this.queuedBytes += block.payload.length
    this.dropRead()
  }

  /** Moves `place` past what has been read. */
  dropRead(): void {
    for (let first = this.deliveries.first; first && !first.gaps; first = this.deliveries.first) {
      const { end, block, picks, taken } = first
      if (taken < picks.length) {
        if (taken > 0) this.place = { epoch: end.epoch, position: block.positions[picks[taken - 1]!]! }
        return
      }
      this.place = end
      this.queuedBytes -= block.payload.length
      this.deliveries.shift()
    }
  }
}
