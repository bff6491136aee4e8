import type { Block } from '../protocol/block.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import type { Cursor, Gap, Place } from '../protocol/position.js'
import { deliveryCost, SUBSCRIPTION_WINDOW_BYTES, type SubscribeRequest } from '../protocol/session-messages.js'
import { type Event, eventsOf } from './event.js'
import type { LiveSubscriptions } from './live-subscriptions.js'
import { type Heard, type Onset, ReadCursor } from './read-cursor.js'
import { type Delivery, Inbox, type ReadOptions, type ResumableSubscription } from './subscription.js'

export type Wanted = Pick<SubscribeRequest, 'types' | 'filter' | 'since' | 'cursor'>

/** One subscription's part of a frame. */
class Arrival implements Delivery<Event> {
  readonly cost: number

  constructor(
    private readonly subscription: LiveSubscription,
    readonly heard: Heard,
    public block: Block,
    public picks: number[],
    readonly gaps: Gap[] | undefined,
    private readonly beforeGaps: Place | undefined,
  ) {
    this.cost = picks.length > 0 ? deliveryCost(picks.length, block.recordBytes(picks)) : 0
  }

  get pinnedBytes(): number {
    return this.block.pinnedBytes
  }

  get onset(): Onset {
    const { log, place } = this.heard
    if (this.gaps) return { log, from: this.beforeGaps }
    return { log, from: { epoch: place.epoch, position: this.block.positions[this.picks[0]!]! - 1 } }
  }

  unpin(): void {
    if (2 * this.cost >= this.pinnedBytes) return
    this.block = this.block.copy(this.picks)
    this.picks = [...this.picks.keys()]
  }

  take(): Event[] {
    return this.subscription.open(this)
  }
}

/** A subscription whose cursor the client holds, so that it can go on at any broker. */
export class LiveSubscription extends Inbox<Event> implements ResumableSubscription {
  readonly id: number
  readonly wanted: Wanted
  /** Whether the broker has said, on this connection, that it is live. */
  confirmed = false
  /** When it was first asked for, on the client's stopwatch. */
  askedAtMs: number
  /** Until it is live for the first time. */
  starting: Deferred<void> | undefined = deferred()
  heldBytes = 0
  owedBytes = 0
  /** The size of the buffers that its unread events keep in memory. */
  pinnedBytes = 0
  eventsOf = eventsOf
  private readonly owner: LiveSubscriptions
  /** With thousands of subscriptions each look-up misses the cache, so the place heard last is kept out of the map. */
  private latest: Heard | undefined
  private others: Map<string, Heard> | undefined
  private lastTaken: Heard | undefined
  private readCursor: ReadCursor | undefined
  /** Set where closing drops events that were not read. */
  private lastCursor: string | undefined

  constructor(owner: LiveSubscriptions, id: number, wanted: Wanted, options: ReadOptions) {
    super(options)
    this.owner = owner
    this.id = id
    this.wanted = wanted
    this.askedAtMs = owner.connection.nowMs()
    for (const [log, place] of wanted.cursor ?? []) this.hear({ log, place, order: 0 })
  }

  hear(heard: Heard): void {
    const { latest } = this
    const isSameLog = latest?.log === heard.log
    if (heard.order < ((isSameLog ? latest : this.others?.get(heard.log))?.order ?? 0)) return
    if (latest && !isSameLog) this.others = (this.others ?? new Map<string, Heard>()).set(latest.log, latest)
    this.latest = heard
  }

  forget(log: string): void {
    this.others?.delete(log)
    if (this.latest?.log === log) this.latest = undefined
  }

  cursor(after?: Event): string {
    if (this.lastCursor !== undefined && !after) return this.lastCursor
    this.readCursor ??= new ReadCursor({
      heard: () => {
        const { brokerNowMs, nowMs } = this.owner.connection
        const startedAt = brokerNowMs - (nowMs() - this.askedAtMs)
        return { startedAt, since: this.wanted.since, cursor: this.heardCursor() }
      },
      unread: () => this.waiting.flatMap(({ onset }) => onset ?? []),
    })
    const position = after ? after.position : this.nextItem && this.nextItem.position - 1
    return position === undefined || !this.lastTaken
      ? this.readCursor.atEnd()
      : this.readCursor.within(this.lastTaken, position)
  }

  heardCursor(): Cursor {
    this.owner.takeAllShared(this)
    const places = new Map(this.others)
    if (this.latest) places.set(this.latest.log, this.latest)
    return [...places].map(([log, { place }]) => [log, place])
  }

  deliver(heard: Heard, block: Block, picks: number[], gaps: Gap[] | undefined): void {
    const beforeGaps = gaps && new Map(this.heardCursor()).get(heard.log)
    this.hear(heard)
    if (picks.length === 0 && !gaps) return
    const arrival = new Arrival(this, heard, block, picks, gaps, beforeGaps)
    // A reader that has stalled gets copies, lest each of its few events keep a frame of other readers' in memory.
    if (this.pinnedBytes > SUBSCRIPTION_WINDOW_BYTES / 2) arrival.unpin()
    this.heldBytes += arrival.cost
    this.pinnedBytes += arrival.pinnedBytes
    this.push(arrival)
  }

  open({ heard, block, picks, cost, pinnedBytes }: Arrival): Event[] {
    this.lastTaken = heard
    this.readCursor?.taken(heard)
    this.release(cost)
    this.pinnedBytes -= pinnedBytes
    return this.eventsOf(block, picks, heard.log, this.raw)
  }

  protected override discard(): void {
    if (this.nextItem || this.waiting.length > 0) {
      this.lastCursor = this.cursor()
      // While the unread deliveries are still known, for a reader that goes on with its last batch.
      if (this.lastTaken) this.readCursor?.within(this.lastTaken, 0)
    }
    this.owner.takeAllShared(this)
    this.confirmed = false
    super.discard()
  }

  protected leave(): Promise<void> {
    return this.owner.remove(this)
  }

  private release(cost: number): void {
    this.heldBytes -= cost
    this.owedBytes += cost
    if (this.owedBytes < SUBSCRIPTION_WINDOW_BYTES / 8) return
    this.owner.credit(this.id, this.owedBytes)
    this.owedBytes = 0
  }
}
