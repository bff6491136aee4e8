import type { ISubscribePacket, ISubscription, IUnsubscribePacket } from 'mqtt-packet'
import { type Event, UNDECODED } from '../../client/event.js'
import type { Subscription } from '../../client/subscription.js'
import { sleep } from '../../protocol/clock.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { isReservedType } from '../../protocol/names.js'
import type { Device } from './device.js'
import type { Outbound, Source } from './outbound.js'
import { codeOf, FAILURE, NO_SUCH_SUBSCRIPTION, reasonOf, violation } from './reasons.js'
import { digest, randomName, type SubscriptionRecord } from './session.js'
import type { Sessions } from './sessions.js'
import { retainedFilter, type Selector, selectorOf, splitShare } from './topics.js'

const SUBSCRIPTIONS_LIMIT = 10_000
/** Retained messages are held until the device takes them, so one that does not may ask for no more. */
const UNSENT_LIMIT_BYTES = 64 * 1024 * 1024
const PREFETCH = 2000
const RETRY_MS = 500
/** A durable subscription that has been removed is made again, and a group that was made twice is reunited. */
const PASSING_FAILURES = new Set<unknown>(['unreachable', 'not_found', 'conflict'])

interface Feed extends Source {
  events?: Subscription
}

/** A session's subscriptions while it is connected. Each is a live subscription, a durable one or a place in a group. */
export class Subscriptions {
  private readonly device: Device
  private readonly outbound: Outbound
  private readonly sessions: Sessions
  private readonly feeds = new Map<string, Feed>()

  constructor(device: Device, outbound: Outbound, sessions: Sessions) {
    this.device = device
    this.outbound = outbound
    this.sessions = sessions
  }

  /** Opens those of an earlier connection. One whose broker is out of reach goes on when that is back. */
  async resume(): Promise<void> {
    const resumed = [...this.device.session.subscriptions.values()].map(async (record) => {
      const feed: Feed = { record, ended: false }
      this.feeds.set(record.topicFilter, feed)
      await this.reopen(feed)
      void this.pump(feed)
    })
    await Promise.all(resumed)
  }

  async subscribe({ messageId, subscriptions, properties }: ISubscribePacket): Promise<void> {
    const { wire, report, clientId } = this.device
    if (subscriptions.length === 0 || properties?.subscriptionIdentifier === 0)
      throw violation('a SUBSCRIBE has no topic filter, or the identifier 0')
    const filters = [properties?.userProperties?.filter ?? []].flat()
    const granted: number[] = []
    const starts: (() => void)[] = []
    let reason: string | undefined
    for (const asked of subscriptions) {
      if (asked.nl && asked.topic.startsWith('$share/')) throw violation('a shared subscription has No Local')
      try {
        if (filters.length > 1) throw new CovercastError('bad_request', 'Give the user property "filter" once.')
        const record = this.recordOf(asked, filters[0] ?? '', properties?.subscriptionIdentifier)
        starts.push(await this.add(record, asked.rh ?? 0))
        granted.push(record.qos)
      } catch (error) {
        reason ??= messageOf(error)
        granted.push(wire.codec.version === 5 ? reasonOf(error) : FAILURE)
      }
    }
    if (reason !== undefined) report('not_subscribed', `A subscription of "${clientId}" was refused. ${reason}`)
    wire.write(wire.explained({ cmd: 'suback', messageId, granted }, reason))
    for (const start of starts) start()
  }

  async unsubscribe({ messageId, unsubscriptions }: IUnsubscribePacket): Promise<void> {
    const { session, wire } = this.device
    if (unsubscriptions.length === 0) throw violation('an UNSUBSCRIBE has no topic filter')
    const granted: number[] = []
    for (const topicFilter of unsubscriptions) {
      const feed = this.feeds.get(topicFilter)
      granted.push(feed ? 0 : NO_SUCH_SUBSCRIPTION)
      this.feeds.delete(topicFilter)
      await session.putSubscription(topicFilter, undefined)
      if (feed) await this.abandon(feed)
    }
    wire.send({ cmd: 'unsuback', messageId, granted })
  }

  /** Durable subscriptions keep their places. */
  async close(): Promise<void> {
    const feeds = [...this.feeds.values()]
    this.feeds.clear()
    await Promise.all(feeds.map(end))
  }

  private recordOf({ topic, qos, nl, rap }: ISubscription, content: string, id?: number): SubscriptionRecord {
    const { session, clientId } = this.device
    const record = { topicFilter: topic, content, qos, noLocal: nl, retainAsPublished: rap, id }
    const { share, pattern } = splitShare(topic)
    // A group gives an unacknowledged message to another member, which is not "exactly once".
    if (share) return { ...record, qos: qos && 1, group: nameOf(share, digest(share, pattern, content).slice(0, 22)) }
    if (qos === 0 || !session.isStored) return record
    const earlier = session.subscriptions.get(topic)
    return { ...record, durable: (earlier?.content === content && earlier.durable) || nameOf(clientId, randomName()) }
  }

  /** Returns what starts its messages, which come after the SUBACK. */
  private async add(record: SubscriptionRecord, retainHandling: number): Promise<() => void> {
    const earlier = this.feeds.get(record.topicFilter)
    if (!earlier && this.feeds.size >= SUBSCRIPTIONS_LIMIT)
      throw new CovercastError('limit', `A client has at most ${SUBSCRIPTIONS_LIMIT} subscriptions.`)
    if (this.outbound.waitingBytes > UNSENT_LIMIT_BYTES)
      throw new CovercastError('limit', 'Take the messages that are waiting before subscribing to more.')
    const selector = selectorFor(record)
    const feed = await this.replace(earlier, record)
    const wantsRetained = !record.group && (retainHandling === 0 || (retainHandling === 1 && !earlier))
    const retained = wantsRetained ? await this.retained(selector) : []
    return () => {
      void this.outbound.add(retained, feed)
      if (feed !== earlier) void this.pump(feed)
    }
  }

  /** The same events go on without a break. The record is stored first, so that a crash leaves no durable without one. */
  private async replace(earlier: Feed | undefined, record: SubscriptionRecord): Promise<Feed> {
    const { session } = this.device
    const { topicFilter, content, durable } = record
    await session.putSubscription(topicFilter, record)
    if (earlier?.record.content === content && earlier.record.durable === durable)
      return Object.assign(earlier, { record })
    const feed: Feed = { record, ended: false }
    try {
      await this.open(feed)
    } catch (error) {
      await session.putSubscription(topicFilter, earlier?.record)
      throw error
    }
    this.feeds.set(topicFilter, feed)
    if (earlier) await this.abandon(earlier)
    return feed
  }

  private async retained(selector: Selector): Promise<Event[]> {
    const { client, report, clientId } = this.device
    if (isReservedType(selector.type)) return []
    return client.retained(retainedFilter(selector), selector.keyPrefix).catch((error) => {
      report('no_retained', `"${clientId}" could not be sent its retained messages. ${messageOf(error)}`)
      return []
    })
  }

  private async open(feed: Feed): Promise<void> {
    const { durable, group } = feed.record
    const { type, filter } = selectorFor(feed.record)
    const kept =
      (durable ?? group) ? { durable, group, ack: 'manual' as const, prefetch: durable ? PREFETCH : undefined } : {}
    // MQTT cannot tell of a gap. The broker does, as a `$sys.gap` event.
    const join = (): Promise<Subscription> =>
      this.device.client.subscribe(type, filter, { ...kept, raw: UNDECODED, onGap() {} })
    feed.events = await join().catch((error) =>
      group && codeOf(error) === 'conflict' ? this.sessions.reunite(group).then(join) : Promise.reject(error),
    )
    if (feed.ended) await end(feed)
  }

  private reopen(feed: Feed): Promise<void> {
    feed.events = undefined
    return this.open(feed).catch(unlessPassing)
  }

  private async pump(feed: Feed): Promise<void> {
    try {
      while (!feed.ended) {
        await this.forward(feed).catch(unlessPassing)
        if (!feed.ended) await sleep(this.device.clock, RETRY_MS)
        if (!feed.ended) await this.reopen(feed)
      }
    } catch (error) {
      if (!feed.ended) this.device.fail(error)
    }
  }

  private async forward(feed: Feed): Promise<void> {
    for await (const events of feed.events?.batches() ?? []) await this.outbound.add(events, feed)
  }

  private async abandon(feed: Feed): Promise<void> {
    await end(feed)
    await this.sessions.abandon(feed.record)
  }
}

async function end(feed: Feed): Promise<void> {
  feed.ended = true
  await feed.events?.close()
}

function unlessPassing(error: unknown): void {
  if (!PASSING_FAILURES.has(codeOf(error))) throw error
}

function selectorFor({ topicFilter, content }: SubscriptionRecord): Selector {
  return selectorOf(splitShare(topicFilter).pattern, content)
}

/** As `covercast durable ls` shows it. */
function nameOf(owner: string, unique: string): string {
  return `mqtt/${owner.replace(/[^\w.:-]/g, '_').slice(0, 60)}/${unique}`
}
