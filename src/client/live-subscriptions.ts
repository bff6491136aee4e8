import { errorOf } from '../protocol/circuits.js'
import type { CovercastError } from '../protocol/errors.js'
import type { Frame } from '../protocol/frame.js'
import type { Place } from '../protocol/position.js'
import type { BrokerMessage, SubscribeRequest } from '../protocol/session-messages.js'
import { type BrokerConnection, type ConnectionListener, closedError } from './broker-connection.js'
import type { Bookmark } from './cursor-text.js'
import { LiveSubscription, type Wanted } from './live-subscription.js'
import type { Heard } from './read-cursor.js'
import type { ReadOptions } from './subscription.js'

const REQUESTS_PER_FRAME = 250
const REQUEST_BYTES_PER_FRAME = 1024 * 1024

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
      const heard = { log: header.log, place: header.place, order: ++this.order }
      header.ids.forEach((id, index) => {
        this.byId.get(id)?.deliver(heard, block, picksOf(index), header.gaps)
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
      for (const subscription of this.byId.values()) subscription.forget(log)
      return
    }
    for (const id of behind) if (this.byId.has(id)) this.takeShared(this.byId.get(id)!, log)
    this.shared.set(log, { log, place, order: ++this.order, behind: new Set(behind) })
  }

  private takeShared(subscription: LiveSubscription, log: string): void {
    const shared = this.shared.get(log)
    if (shared && subscription.confirmed && !shared.behind.has(subscription.id)) subscription.hear(shared)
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
