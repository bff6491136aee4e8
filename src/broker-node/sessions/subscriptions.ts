import type { Block } from '../../protocol/block.js'
import { failureOf } from '../../protocol/circuits.js'
import { CovercastError } from '../../protocol/errors.js'
import { encodeFrame, packFrame } from '../../protocol/frame.js'
import type { Line } from '../../protocol/line.js'
import { checkedTypes } from '../../protocol/names.js'
import type { Place, Span } from '../../protocol/position.js'
import {
  type BrokerMessage,
  deliveryCost,
  SUBSCRIPTION_WINDOW_BYTES,
  type SubscribeRequest,
} from '../../protocol/session-messages.js'
import { type Maker, Subscriber } from '../../routing/recipient.js'
import type { Router } from '../../routing/router.js'
import type { Tap } from '../../routing/tap.js'
import type { ClientRights } from '../rights/client-rights.js'
import type { SystemEvents } from '../system-events.js'

const LINE_QUEUE_BYTES = 16 * 1024 * 1024
/** Keeps a frame's header small where one event matches very many subscriptions. */
const SUBSCRIPTIONS_PER_FRAME = 50_000

class ClientSubscriber extends Subscriber {
  readonly id: number
  creditBytes: number
  private readonly session: SessionSubscriptions

  constructor(session: SessionSubscriptions, request: SubscribeRequest) {
    super({ ...request, types: checkedTypes(request.types) })
    this.session = session
    this.id = request.id
    this.creditBytes = SUBSCRIPTION_WINDOW_BYTES - (request.heldBytes ?? 0)
  }

  get maker(): Maker {
    return this.session.maker
  }

  hasRoom(): boolean {
    return this.creditBytes > 0 && this.session.hasRoomFor(this)
  }

  deliver(log: string, span: Span, block: Block, picks: number[]): void {
    if (picks.length > 0) this.creditBytes -= deliveryCost(picks.length, block.recordBytes(picks))
    this.session.gather(this.id, log, span, block, picks)
  }

  override flush(): void {
    this.session.flush()
  }

  started(): void {
    this.session.started.push(this.id)
  }

  override retired(log: string): void {
    this.session.retire(log)
  }
}

/** Feeds that catch up together each have a span of their own, and must still share a frame. */
function endsAlike(a: Span, b: Span): boolean {
  return a === b || (a.epoch === b.epoch && a.to === b.to && !a.gaps?.length && !b.gaps?.length)
}

/** One client's subscriptions. Those that an event matches share one frame, and those that keep up share one cursor. */
export class SessionSubscriptions {
  started: number[] = []
  readonly maker: Maker
  private readonly router: Router
  private readonly line: Line
  private readonly rights: ClientRights | undefined
  private readonly system: SystemEvents
  private readonly greetedAtMs: number
  private readonly byId = new Map<number, ClientSubscriber>()
  private readonly typeCounts = new Map<string, number>()
  /** Those that found the line full. */
  private blocked = new Set<ClientSubscriber>()
  /** For each log, the place last reported with nobody behind. */
  private readonly reported = new Map<string, Place | undefined>()
  private retiredLast: string | undefined
  private gathered: { log: string; span: Span; block: Block; ids: number[]; selections: number[][] } | undefined

  constructor(router: Router, line: Line, rights: ClientRights | undefined, system: SystemEvents) {
    this.router = router
    this.line = line
    this.rights = rights
    this.system = system
    this.maker = { kind: 'subscription', owners: rights ? [rights.principal] : [] }
    this.greetedAtMs = router.nowMs()
  }

  subscribe(request: SubscribeRequest): void {
    try {
      if (this.byId.has(request.id)) throw new CovercastError('bad_request', 'That subscription id is in use.')
      this.rights?.check('subscriptions')
      const filter = this.rights?.narrow(request.types, request.filter) ?? request.filter
      const subscriber = new ClientSubscriber(this, { ...request, filter })
      const ageMs = request.ageMs === undefined ? undefined : request.ageMs + this.router.nowMs() - this.greetedAtMs
      this.router.subscribe(subscriber, { cursor: request.cursor, ageMs })
      this.byId.set(request.id, subscriber)
      this.countTypes(subscriber, 1)
      this.rights?.count('subscriptions', 1)
    } catch (error) {
      const failure = failureOf(error)
      this.rights?.report(failure)
      this.system.meters.refusals.subscribe.add(failure.code)
      this.send({ kind: 'subscribed', ids: [request.id], failure })
    }
  }

  unsubscribe(ids: number[]): void {
    const leaving: ClientSubscriber[] = []
    for (const id of ids) {
      const subscriber = this.byId.get(id)
      if (!subscriber) continue
      this.byId.delete(id)
      this.blocked.delete(subscriber)
      this.countTypes(subscriber, -1)
      leaving.push(subscriber)
    }
    this.router.unsubscribe(leaving)
    this.rights?.count('subscriptions', -leaving.length)
    // After the router's next step, so that the client's next question sees the filters gone.
    this.router.clock.soon(() => this.send({ kind: 'unsubscribed', ids }))
  }

  credit(id: number, bytes: number): void {
    const subscriber = this.byId.get(id)
    if (!subscriber) return
    subscriber.creditBytes += bytes
    this.router.resume(subscriber)
  }

  drained(): void {
    if (this.blocked.size === 0) return
    const { blocked } = this
    this.blocked = new Set()
    for (const subscriber of blocked) this.router.resume(subscriber)
  }

  close(): void {
    this.router.unsubscribe(this.byId.values())
    this.rights?.count('subscriptions', -this.byId.size)
  }

  hasRoomFor(subscriber: ClientSubscriber): boolean {
    if (this.line.queuedBytes < LINE_QUEUE_BYTES) return true
    this.blocked.add(subscriber)
    return false
  }

  gather(id: number, log: string, span: Span, block: Block, picks: number[]): void {
    const { gathered } = this
    const joins = gathered?.block === block && gathered.log === log && endsAlike(gathered.span, span)
    if (!joins || gathered.ids.length >= SUBSCRIPTIONS_PER_FRAME) this.flush()
    this.gathered ??= { log, span, block, ids: [], selections: [] }
    this.gathered.ids.push(id)
    this.gathered.selections.push(picks)
  }

  flush(): void {
    if (this.started.length > 0) {
      // A subscription must have its cursor by the time it is live.
      this.reportProgress()
      this.send({ kind: 'subscribed', ids: this.started })
      this.started = []
    }
    if (!this.gathered) return
    const { log, span, block, ids, selections } = this.gathered
    this.gathered = undefined
    const place = { epoch: span.epoch, position: span.to }
    const message: BrokerMessage = { kind: 'events', log, place, gaps: span.gaps, ids }
    this.line.send(packFrame(message, block, selections).bytes)
    for (const gap of span.gaps ?? []) this.system.gap(gap)
    const { meters } = this.system
    const events = selections.reduce((sum, { length }) => sum + length, 0)
    meters.eventsDelivered += events
    // What is read back from a log is as old as its reader chose.
    if (events > 0 && !span.reading)
      meters.deliveryLatencies.add(Math.max(0, this.router.clock.now() - block.stamps[0]!), events)
  }

  /** Moves the client's cursor on where nothing has matched. */
  reportProgress(): void {
    if (this.byId.size === 0) return
    const logs: Extract<BrokerMessage, { kind: 'progress' }>['logs'] = []
    for (const tap of this.router.taps.values()) {
      const { name, place, entry } = tap
      if (!place || !(this.reported.has(name) || entry?.offersAny(this.typeCounts))) continue
      const behind = this.behindOn(tap)
      if (behind.length === 0 && this.reported.get(name) === place) continue
      this.reported.set(name, behind.length === 0 ? place : undefined)
      logs.push({ log: name, place, behind })
    }
    // A place left over from a tap that has been dropped says nothing of the subscriptions made since.
    const outdated = [...this.reported.keys()].filter((name) => !this.router.taps.get(name)?.place)
    for (const name of outdated) this.reported.delete(name)
    if (logs.length + outdated.length > 0) this.send({ kind: 'progress', logs, outdated })
  }

  retire(log: string): void {
    if (this.retiredLast === log && !this.reported.has(log)) return
    this.retiredLast = log
    this.reported.delete(log)
    this.send({ kind: 'progress', logs: [{ log, behind: [] }] })
  }

  /** Looks through the shorter list, since there may be very many of either. */
  private behindOn(tap: Tap): number[] {
    if (this.byId.size < tap.feeds.size)
      return [...this.byId.values()].filter(({ feeds }) => feeds?.has(tap)).map(({ id }) => id)
    return [...tap.feeds].flatMap(({ recipient }) =>
      recipient instanceof ClientSubscriber && this.byId.get(recipient.id) === recipient ? recipient.id : [],
    )
  }

  private countTypes({ types }: Subscriber, step: number): void {
    for (const type of types) {
      const count = (this.typeCounts.get(type) ?? 0) + step
      if (count > 0) this.typeCounts.set(type, count)
      else this.typeCounts.delete(type)
    }
  }

  private send(message: BrokerMessage): void {
    this.line.send(encodeFrame(message))
  }
}
