import { z } from 'zod'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { stringifyJson } from '../protocol/json.js'
import { checkedTypes } from '../protocol/names.js'
import { type Status, statusSchema } from '../protocol/status.js'
import { BrokerConnection, type ConnectionOptions, closedError } from './broker-connection.js'
import { checkedJsonText, type Event, type PublishOptions, recordFor } from './event.js'
import { LiveSubscriptions } from './live-subscriptions.js'
import { Publisher, refusal } from './publisher.js'
import { type Since, stampOf } from './since.js'
import type { ReadOptions, Subscription } from './subscription.js'

const FILTER_LIMIT = 1_000_000

export interface SubscribeOptions extends ReadOptions {
  /** Replays from then, out of every broker's log, and runs on into live. */
  since?: Since
}

/** A connection to the network. It reconnects by itself, and its subscriptions go on with no gap or repeat. */
export class Client {
  private readonly connection: BrokerConnection
  private readonly publisher: Publisher
  private readonly live: LiveSubscriptions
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
    this.publisher = new Publisher(connection)
    this.live = new LiveSubscriptions(connection)
  }

  /**
   * Resolves once the event is stored. Calls made together share a batch, and keep their order.
   *
   * @example await client.publish('trades', { symbol: 'IBM', price: 182 })
   */
  publish(type: string, data: unknown, options?: PublishOptions): Promise<void> {
    try {
      if (data === undefined) throw refusal('it has no data')
      return this.publishRecord(type, stringifyJson(data), options)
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

  /** Resolves when there is room for more. A program that does not await each publish should await this. */
  ready(): Promise<void> {
    return this.publisher.ready()
  }

  /**
   * Resolves once every matching event that is published afterwards, at any broker, is sure to come.
   *
   * @example for await (const { data } of await client.subscribe('trades', "symbol = 'IBM'")) console.log(data)
   */
  async subscribe<Data = unknown>(
    types: string | readonly string[],
    filter = '',
    options: SubscribeOptions = {},
  ): Promise<Subscription<Event<Data>>> {
    if (this.closing) throw closedError()
    options.signal?.throwIfAborted()
    if (typeof filter !== 'string' || filter.length > FILTER_LIMIT) {
      throw new CovercastError('bad_request', `A filter is text of at most ${FILTER_LIMIT} characters.`)
    }
    const { clock, clockOffsetMs } = this.connection
    const since = options.since === undefined ? undefined : stampOf(options.since, clock.now() + clockOffsetMs)
    const wanted = { types: checkedTypes([types].flat()), filter, since }
    const subscription = this.live.add(wanted, options)
    await subscription.starting?.promise
    return subscription as Subscription as Subscription<Event<Data>>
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
    return (await this.connection.call({ service: 'check-filter', args: { types: [types].flat(), filter } }, schema))
      .value
  }

  async status(): Promise<Status> {
    return (await this.connection.call({ service: 'status' }, statusSchema)).value
  }

  /** Makes the network forget a broker that is gone for good, so that no cursor or query waits for it. */
  async forget(broker: string): Promise<void> {
    await this.connection.call({ service: 'forget', args: { name: broker } }, z.unknown())
  }

  /** Waits until every publish has settled, then ends the subscriptions and disconnects. */
  close(): Promise<void> {
    this.closing ??= this.drainAndClose()
    return this.closing
  }

  private publishRecord(type: string, json: string, options: PublishOptions | undefined): Promise<void> {
    if (this.closing) throw closedError()
    return this.publisher.publish(type, recordFor(type, json, options))
  }

  private async drainAndClose(): Promise<void> {
    await this.publisher.drain()
    const closed = this.connection.close()
    this.live.closeAll()
    await closed
  }
}
