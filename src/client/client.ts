import * as z from 'zod'
import type { DurableSpec } from '../protocol/durables.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { type Fields, fieldsSchema } from '../protocol/fields.js'
import { checkedTypes, REPLY_TYPE, RETAINED_TYPE } from '../protocol/names.js'
import { JSON_DEPTH_LIMIT } from '../protocol/record.js'
import { type Status, statusSchema } from '../protocol/status.js'
import { type Trace, traceSchema } from '../protocol/trace.js'
import { BrokerConnection, type ConnectionOptions, closedError } from './broker-connection.js'
import { type Captures, capturesOver, type Sinks, sinksOver } from './connectors.js'
import type { Bookmark } from './cursor-text.js'
import { type DurableEvent, DurableSubscription } from './durable-subscription.js'
import { type DurableOptions, type Durables, durablesOver } from './durables.js'
import { checkedJsonText, type Event, jsonOf, type PublishOptions, recordFor, UNDECODED } from './event.js'
import { type Inspection, inspectionOver } from './inspection.js'
import { subscribeToLatest } from './latest.js'
import type { LiveSubscription, Wanted } from './live-subscription.js'
import { LiveSubscriptions } from './live-subscriptions.js'
import {
  checkPublishOptions,
  checkRequestAllOptions,
  checkRequestOptions,
  checkSubscribeOptions,
} from './option-checks.js'
import { Publisher, refusal } from './publisher.js'
import { type Queries, queriesOver } from './queries.js'
import { type RequestOptions, Requests } from './requests.js'
import { stampOf } from './since.js'
import { takeSnapshot } from './snapshot.js'
import { checkFilterText, type PlainOptions, type SubscribeOptions, wayOfReading } from './subscribe-options.js'
import type { ResumableSubscription, Subscription } from './subscription.js'
import { Tables } from './tables.js'
import { type Webhooks, webhooksOver } from './webhooks.js'

const REPLIES_LIMIT = 100_000

/** A connection to the network. It reconnects by itself, and its subscriptions go on with no gap or repeat. */
export class Client {
  readonly durables: Durables
  readonly queries: Queries
  readonly tables: Tables
  readonly webhooks: Webhooks
  readonly captures: Captures
  readonly sinks: Sinks
  readonly inspection: Inspection
  /** Resolves, with the reason, if the client's grant is revoked or expires. All that it does then fails with that. */
  readonly ended: Promise<CovercastError>
  private readonly connection: BrokerConnection
  private readonly members = new Set<DurableSubscription>()
  private readonly publisher: Publisher
  private readonly live: LiveSubscriptions
  private readonly requests: Requests
  private closing: Promise<void> | undefined

  static async connect(options: ConnectionOptions): Promise<Client> {
    const client = new Client(new BrokerConnection(options))
    try {
      await client.connection.connect()
    } catch (error) {
      await client.close()
      throw error
    }
    return client
  }

  private constructor(connection: BrokerConnection) {
    this.connection = connection
    this.ended = new Promise((refused) => connection.listeners.add({ refused }))
    this.durables = durablesOver(connection)
    this.webhooks = webhooksOver(connection, this.durables)
    this.captures = capturesOver(connection)
    this.sinks = sinksOver(connection)
    this.queries = queriesOver(connection)
    this.inspection = inspectionOver(connection)
    this.publisher = new Publisher(connection)
    this.live = new LiveSubscriptions(connection)
    this.tables = new Tables(this, connection, this.live)
    this.requests = new Requests(connection, this.publisher, this.live)
  }

  /**
   * Resolves once the event is stored. Calls made together share a batch, and keep their order.
   *
   * @example await client.publish('trades', { symbol: 'IBM', price: 182 })
   */
  publish(type: string, data: unknown, options?: PublishOptions): Promise<void> {
    try {
      const json = jsonOf(data)
      return this.publishRecord(type, json, options, !options && json.length <= 2 * JSON_DEPTH_LIMIT)
    } catch (error) {
      return Promise.reject(error instanceof CovercastError ? error : refusal(messageOf(error)))
    }
  }

  /** Publishes data that is JSON text already. Subscribers get it byte for byte. */
  publishJson(type: string, json: string, options?: PublishOptions): Promise<void> {
    try {
      return this.publishRecord(type, checkedJsonText(json), options)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  /**
   * For a gateway that has itself checked the data as the broker will, and may have it in UTF-8. Events that are
   * `isSound` in their options too share a promise, which is quicker.
   * @internal
   */
  publishChecked(type: string, json: string | Buffer, options: PublishOptions, isSound: boolean): Promise<void> {
    try {
      this.checkUsable()
      const record =
        typeof json === 'string' || this.connection.sealer
          ? recordFor(type, this.sealed(type, json.toString()), options)
          : Buffer.concat([Buffer.from(recordFor(type, '', options)), json])
      return this.publisher.publish(type, record, isSound)
    } catch (error) {
      return Promise.reject(error)
    }
  }

  /**
   * Whether it seals and opens fields, for which it needs their text.
   * @internal
   */
  get hasKeys(): boolean {
    return this.connection.sealer !== undefined
  }

  /** Resolves when there is room for more. A program that does not await each publish should await this. */
  ready(): Promise<void> {
    return this.publisher.ready()
  }

  /**
   * Resolves once every matching event that is published afterwards, at any broker, is sure to come.
   *
   * @example for await (const { data } of await client.subscribe('trades', "symbol = 'IBM'")) console.log(data)
   */
  subscribe<Data = unknown>(
    types: string | readonly string[],
    filter: string | undefined,
    options: SubscribeOptions & DurableOptions,
  ): Promise<Subscription<DurableEvent<Data>>>
  subscribe<Data = unknown>(
    types: string | readonly string[],
    filter?: string,
    options?: PlainOptions,
  ): Promise<ResumableSubscription<Event<Data>>>
  subscribe<Data = unknown>(
    types: string | readonly string[],
    filter?: string,
    options?: SubscribeOptions,
  ): Promise<Subscription<Event<Data>>>
  async subscribe<Data = unknown>(
    types: string | readonly string[],
    filter = '',
    options: SubscribeOptions = {},
  ): Promise<Subscription<Event<Data>>> {
    this.checkUsable()
    checkSubscribeOptions(options)
    options.signal?.throwIfAborted()
    checkFilterText(filter)
    const since = options.since === undefined ? undefined : stampOf(options.since, this.connection.brokerNowMs)
    const wanted = { ...this.selectorOf(types, filter), since }
    const { sealer } = this.connection
    if (sealer && typeof options.key === 'string')
      options = { ...options, key: sealer.concealKey(wanted.types, options.key) }
    const { spec, wantsLatest, bookmark } = wayOfReading(wanted, options)
    const subscription = await (spec
      ? this.join(spec, options)
      : wantsLatest
        ? subscribeToLatest(this.connection, this.live, wanted, options)
        : this.follow(wanted, options, bookmark))
    subscription.sealer = sealer
    return subscription as Subscription as Subscription<Event<Data>>
  }

  /**
   * MQTT's retained messages that match, from the brokers in reach, with their data left undecoded in `json`. Only those
   * whose keys start with `prefix` are looked at. A key is the original's type, and then a line break and its subject if
   * it has one.
   * @internal
   */
  async retained(filter: string, prefix: string): Promise<Event[]> {
    this.checkUsable()
    const selector = { types: [RETAINED_TYPE], filter, key: '$subject', retainedPrefix: prefix }
    const { deliveries } = await takeSnapshot(this.connection, selector, { raw: UNDECODED })
    return deliveries.flatMap((delivery) => delivery.take())
  }

  /**
   * Looks at a sample of stored events for fields that the filter reads and none of them has, such as a misspelt one.
   * On a leaf, the sample is from the logs that it takes events from, so subscribe first.
   */
  async checkFilter(
    types: string | readonly string[],
    filter: string,
  ): Promise<{ eventsSeen: number; warnings: string[] }> {
    const schema = z.object({ eventsSeen: z.number(), warnings: z.array(z.string()) })
    return (await this.connection.call({ service: 'check-filter', args: this.selectorOf(types, filter) }, schema)).value
  }

  /** The paths and kinds of value in a sample of recent events, from every broker in reach. */
  async fields(types: string | readonly string[]): Promise<Fields> {
    const args = { types: checkedTypes([types].flat()), filter: '' }
    return (await this.connection.call({ service: 'fields', args }, fieldsSchema)).value
  }

  /**
   * Publishes a request to whoever's filter matches it, and resolves with the first reply. Where none does, it rejects
   * at once and publishes nothing.
   *
   * @example const { data } = await client.request('quote', { symbol: 'IBM' })
   */
  async request<Data = unknown>(type: string, data: unknown, options: RequestOptions = {}): Promise<Event<Data>> {
    checkRequestOptions(options)
    const [reply] = await this.requestAll<Data>(type, data, { ...options, count: 1 })
    if (!reply) throw new CovercastError('timeout', `The request of type "${type}" got no reply in time.`)
    return reply
  }

  /** As `request`, but resolves with all the replies that come in time, or as soon as there are `count`. */
  async requestAll<Data = unknown>(
    type: string,
    data: unknown,
    { count = REPLIES_LIMIT, ...options }: RequestOptions & { count?: number } = {},
  ): Promise<Event<Data>[]> {
    this.checkUsable()
    checkRequestAllOptions(options)
    const replies = await this.requests.ask(type, this.sealed(type, jsonOf(data)), count, options)
    for (const reply of replies) this.connection.sealer?.open(reply)
    return replies as Event<Data>[]
  }

  /** @example for await (const request of await client.subscribe('quote')) await client.reply(request, { price: 182 }) */
  reply({ replyTo }: Pick<Event, 'replyTo'>, data: unknown): Promise<void> {
    if (replyTo === undefined) return Promise.reject(refusal('it replies to an event that is not a request'))
    return this.publish(REPLY_TYPE, data, { subject: replyTo })
  }

  /** Has the broker copy its data, as of one moment, to a new or empty folder, given by its full path on that machine. */
  async backup(folder: string): Promise<void> {
    await this.connection.call({ service: 'backup', args: folder }, z.unknown())
  }

  async status(): Promise<Status> {
    return (await this.connection.call({ service: 'status' }, statusSchema)).value
  }

  /**
   * Says which brokers, subscriptions and queries an event published here would reach, and why others would miss it.
   * Nothing is stored or delivered.
   */
  async trace(type: string, data: unknown, options?: PublishOptions): Promise<Trace> {
    checkPublishOptions(options)
    const record = recordFor(type, this.sealed(type, jsonOf(data)), options)
    return (await this.connection.call({ service: 'trace', args: { type, record } }, traceSchema)).value
  }

  /** Makes the network forget a broker that is gone for good, so that no cursor or query waits for it. */
  async forget(broker: string): Promise<void> {
    await this.connection.call({ service: 'forget', args: { name: broker } }, z.unknown())
  }

  /** Hands the network revocations and renewals that its authority has signed, as `covercast revoke` does. */
  async announce(statements: readonly string[]): Promise<void> {
    await this.connection.call({ service: 'grants.announce', args: statements }, z.unknown())
  }

  /** Waits until every publish has settled, then ends the subscriptions and disconnects. */
  close(): Promise<void> {
    this.closing ??= this.drainAndClose()
    return this.closing
  }

  private selectorOf(named: string | readonly string[], filter: string): Pick<Wanted, 'types' | 'filter'> {
    const types = checkedTypes([named].flat())
    return { types, filter: this.connection.sealer?.conceal(types, filter) ?? filter }
  }

  private async follow(wanted: Wanted, options: SubscribeOptions, bookmark?: Bookmark): Promise<LiveSubscription> {
    const subscription = bookmark ? this.live.resume(wanted, bookmark, options) : this.live.add(wanted, options)
    await subscription.starting?.promise
    return subscription
  }

  private async join(spec: DurableSpec, options: SubscribeOptions): Promise<DurableSubscription> {
    await this.connection.reconnected()
    options.signal?.throwIfAborted()
    const member = new DurableSubscription(this.connection, spec, options)
    this.members.add(member)
    void member.left.promise.then(() => this.members.delete(member))
    await member.started.promise
    return member
  }

  private checkUsable(): void {
    if (this.closing) throw closedError()
    if (this.connection.refusal) throw this.connection.refusal
  }

  private sealed(type: string, json: string): string {
    try {
      return this.connection.sealer?.seal(type, json) ?? json
    } catch {
      // The parser's own message would quote the data.
      throw refusal('the data is not valid JSON')
    }
  }

  private publishRecord(
    type: string,
    json: string,
    options: PublishOptions | undefined,
    isSound = false,
  ): Promise<void> {
    this.checkUsable()
    checkPublishOptions(options)
    return this.publisher.publish(
      type,
      recordFor(type, this.sealed(type, json), options),
      isSound && !this.connection.sealer,
    )
  }

  private async drainAndClose(): Promise<void> {
    await this.publisher.drain()
    await Promise.all([...this.members].map((member) => member.close()))
    const closed = this.connection.close()
    this.live.closeAll()
    await closed
  }
}
