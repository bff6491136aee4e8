import { Block } from '../protocol/block.js'
import { errorOf } from '../protocol/circuits.js'
import { type Deferred, deferred } from '../protocol/deferred.js'
import type { CovercastError } from '../protocol/errors.js'
import type { Frame } from '../protocol/frame.js'
import type { Cursor, Gap, Place } from '../protocol/position.js'
import {
  type BrokerMessage,
  deliveryCost,
  SUBSCRIPTION_WINDOW_BYTES,
  type SubscribeRequest,
} from '../protocol/session-messages.js'
import { type BrokerConnection, type ConnectionListener, closedError } from './broker-connection.js'
import type { Bookmark } from './cursor-text.js'
import { type Event, eventsOf } from './event.js'
import { type Extent, ReadCursor } from './read-cursor.js'
import { Inbox, type ReadOptions, type ResumableSubscription } from './subscription.js'

const REQUESTS_PER_FRAME = 250
const REQUEST_BYTES_PER_FRAME = 1024 * 1024

export type Wanted = Pick<SubscribeRequest, 'types' | 'filter' | 'since' | 'cursor'>

/** A place, and when it was heard. Of a subscription's own place and the shared one, the later heard is right. */
interface Heard {
  place: Place
  order: number
}

/** A subscription whose cursor the client holds, so that it can go on at any broker. */
export class LiveSubscription extends Inbox<Event> implements ResumableSubscription {
  readonly id: number
  readonly wanted: Wanted
  places: Map<string, Heard> | undefined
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
  private lastTaken: Extent | undefined
  private readCursor: ReadCursor | undefined
  /** Set where closing drops events that were not read. */
  private lastCursor: string | undefined

  constructor(owner: LiveSubscriptions, id: number, wanted: Wanted, options: ReadOptions) {
    super(options)
    this.owner = owner
    this.id = id
    this.wanted = wanted
    this.askedAtMs = owner.connection.nowMs()
    for (const [log, place] of wanted.cursor ?? []) this.hear(log, { place, order: 0 })
  }

  hear(log: string, heard: Heard): void {
    this.places ??= new Map()
    if (heard.order >= (this.places.get(log)?.order ?? 0)) this.places.set(log, heard)
  }

  cursor(after?: Event): string {
    if (this.lastCursor !== undefined && !after) return this.lastCursor
    this.readCursor ??= new ReadCursor({
      heard: () => {
        const { brokerNowMs, nowMs } = this.owner.connection
        const startedAt = brokerNowMs - (nowMs() - this.askedAtMs)
        return { startedAt, since: this.wanted.since, cursor: this.heardCursor() }
      },
      unread: () => this.waiting.flatMap(({ extent }) => extent ?? []),
    })
    const position = after ? after.position : this.nextItem && this.nextItem.position - 1
    return position === undefined || !this.lastTaken
      ? this.readCursor.atEnd()
      : this.readCursor.within(this.lastTaken, position)
  }

  heardCursor(): Cursor {
    this.owner.takeAllShared(this)
    return [...(this.places ?? [])].map(([log, { place }]) => [log, place])
  }

  deliver(log: string, heard: Heard, block: Block, picks: number[], gaps: Gap[] | undefined): void {
    const to = heard.place
    const from = gaps ? new Map(this.heardCursor()).get(log) : undefined
    this.hear(log, heard)
    if (picks.length === 0 && !gaps) return
    const extent = { log, to, from: gaps ? from : { epoch: to.epoch, position: block.positions[picks[0]!]! - 1 } }
    const cost = picks.length > 0 ? deliveryCost(picks.length, block.recordBytes(picks)) : 0
    this.heldBytes += cost
    // A reader that has stalled gets copies, lest each of its few events keep a frame of other readers' in memory.
    if (this.pinnedBytes > SUBSCRIPTION_WINDOW_BYTES / 2 && 2 * cost < block.payload.buffer.byteLength) {
      block = Block.decode(block.select(picks).encode())
      picks = picks.map((_, at) => at)
    }
    const pinned = block.payload.buffer.byteLength
    this.pinnedBytes += pinned
    this.push({
      gaps,
      extent,
      take: () => {
        this.lastTaken = extent
        this.readCursor?.taken(extent)
        this.release(cost)
        this.pinnedBytes -= pinned
        return this.eventsOf(block, picks, log, this.options.raw === true)
      },
    })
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

/** A client's subscriptions other than durable ones. Those that keep up share one cursor. */
export class LiveSubscriptions implements ConnectionListener {
  readonly connection: BrokerConnection
  private readonly byId = new Map<number, LiveSubscription>()
  private readonly shared = new Map<string, Heard & { behind: Set<number> }>()
  private unsent: LiveSubscription[] = []
  private unsentRemovals: number[] = []
  private readonly removals = new Map<number, () => void>()
  private lastId = 0
  private order = 0
  private sending = false

  constructor(connection: BrokerConnection) {
    this.connection = connection
    connection.listeners.add(this)
  }

  /** The subscription is live once its `starting` resolves. */
  add(wanted: Wanted, options: ReadOptions): LiveSubscription {
    const subscription = new LiveSubscription(this, ++this.lastId, wanted, options)
    this.byId.set(subscription.id, subscription)
    this.unsent.push(subscription)
    this.sendSoon()
    return subscription
  }

  /** It takes the age of the one that it goes on from, so that a log found since then is read from early enough. */
  resume(wanted: Wanted, { startedAt, since = startedAt, cursor }: Bookmark, options: ReadOptions): LiveSubscription {
    const subscription = this.add({ ...wanted, since, cursor }, options)
    subscription.askedAtMs -= Math.max(0, this.connection.brokerNowMs - startedAt)
    return subscription
  }

  async remove(subscription: LiveSubscription): Promise<void> {
    subscription.starting?.reject(subscription.options.signal?.reason ?? closedError())
    if (!this.byId.delete(subscription.id) || !this.connection.connected || this.connection.closed) return
    this.unsentRemovals.push(subscription.id)
    this.sendSoon()
    await new Promise<void>((resolve) => this.removals.set(subscription.id, resolve))
  }

  takeAllShared(subscription: LiveSubscription): void {
    for (const log of this.shared.keys()) this.takeShared(subscription, log)
  }

  credit(id: number, bytes: number): void {
    this.connection.send({ kind: 'credit', id, bytes })
  }

  /** Call once the connection is closed. */
  closeAll(): void {
    for (const subscription of this.byId.values()) void subscription.close()
    this.endRemovals()
  }

  connected(): void {
    this.unsent = [...this.byId.values()]
    this.sendSoon()
  }

  disconnected(): void {
    for (const subscription of this.byId.values()) {
      this.takeAllShared(subscription)
      subscription.confirmed = false
    }
    this.shared.clear()
    this.endRemovals()
  }

  offline(error: CovercastError): void {
    for (const subscription of this.byId.values()) if (subscription.starting) this.refuse(subscription, error)
  }

  refused(error: CovercastError): void {
    for (const subscription of this.byId.values()) this.refuse(subscription, error)
  }

  receive({ header, block, picksOf }: Frame<BrokerMessage>): void {
    if (header.kind === 'events') {
      const heard = { place: header.place, order: ++this.order }
      header.ids.forEach((id, index) => {
        this.byId.get(id)?.deliver(header.log, heard, block, picksOf(index), header.gaps)
      })
    } else if (header.kind === 'progress') {
      for (const { log, place, behind } of header.logs) this.progress(log, place, behind)
      for (const log of header.outdated ?? []) this.shared.delete(log)
    } else if (header.kind === 'subscribed') {
      for (const id of header.ids) this.started(this.byId.get(id), header.failure && errorOf(header.failure))
    } else if (header.kind === 'unsubscribed') {
      for (const id of header.ids) {
        this.removals.get(id)?.()
        this.removals.delete(id)
      }
    }
  }

  private started(subscription: LiveSubscription | undefined, error: Error | undefined): void {
    if (subscription && error) this.refuse(subscription, error)
    if (!subscription || error) return
    subscription.confirmed = true
    subscription.starting?.resolve()
    subscription.starting = undefined
  }

  private refuse(subscription: LiveSubscription, error: Error): void {
    this.byId.delete(subscription.id)
    subscription.fail(error)
    if (!subscription.starting) return
    subscription.starting.reject(error)
    void subscription.close()
  }

  private progress(log: string, place: Place | undefined, behind: number[]): void {
    if (!place) {
      this.shared.delete(log)
      for (const { places } of this.byId.values()) places?.delete(log)
      return
    }
    for (const id of behind) if (this.byId.has(id)) this.takeShared(this.byId.get(id)!, log)
    this.shared.set(log, { place, order: ++this.order, behind: new Set(behind) })
  }

  private takeShared(subscription: LiveSubscription, log: string): void {
    const shared = this.shared.get(log)
    if (shared && subscription.confirmed && !shared.behind.has(subscription.id)) subscription.hear(log, shared)
  }

  private sendSoon(): void {
    if (this.sending) return
    this.sending = true
    queueMicrotask(() => {
      this.sending = false
      this.send()
    })
  }

  private send(): void {
    let requests: SubscribeRequest[] = []
    let bytes = 0
    for (const subscription of this.unsent) {
      if (!this.byId.has(subscription.id)) continue
      requests.push(this.requestOf(subscription))
      const { types, filter } = subscription.wanted
      bytes += types.join().length + filter.length + 100 * (requests.at(-1)!.cursor?.length ?? 0)
      if (requests.length < REQUESTS_PER_FRAME && bytes < REQUEST_BYTES_PER_FRAME) continue
      this.connection.send({ kind: 'subscribe', requests })
      requests = []
      bytes = 0
    }
    if (requests.length > 0) this.connection.send({ kind: 'subscribe', requests })
    for (let at = 0; at < this.unsentRemovals.length; at += REQUESTS_PER_FRAME) {
      this.connection.send({ kind: 'unsubscribe', ids: this.unsentRemovals.slice(at, at + REQUESTS_PER_FRAME) })
    }
    this.unsent = []
    this.unsentRemovals = []
  }

  private requestOf(subscription: LiveSubscription): SubscribeRequest {
    const { id, wanted, starting, heldBytes, askedAtMs } = subscription
    subscription.owedBytes = 0
    if (starting && !wanted.cursor) return { id, ...wanted }
    const cursor = subscription.heardCursor()
    return { id, ...wanted, cursor, ageMs: this.connection.greetedAtMs - askedAtMs, heldBytes }
  }

  private endRemovals(): void {
    for (const resolve of this.removals.values()) resolve()
    this.removals.clear()
    this.unsentRemovals = []
  }
}
