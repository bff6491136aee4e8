import { CovercastError } from '../protocol/errors.js'
import type { BrokerHello } from '../protocol/line.js'
import { REPLY_TYPE } from '../protocol/names.js'
import { type BrokerConnection, closedError } from './broker-connection.js'
import { type Event, type PublishOptions, recordFor } from './event.js'
import { ListenerCheck } from './listener-check.js'
import type { LiveSubscription } from './live-subscription.js'
import type { LiveSubscriptions } from './live-subscriptions.js'
import type { Publisher } from './publisher.js'

const TIMEOUT_MS = 5000
/** The most that a timer can wait. */
const TIMEOUT_LIMIT_MS = 2 ** 31 - 1

export interface RequestOptions extends Pick<PublishOptions, 'subject' | 'time'> {
  /** How long to wait for replies. By default 5 seconds. */
  timeoutMs?: number
  signal?: AbortSignal
}

interface Waiting {
  reply(event: Event): void
  fail(error: unknown): void
}

/** A request is an event that names a subject for its replies. One subscription takes all of a client's. */
export class Requests {
  private readonly connection: BrokerConnection
  private readonly publisher: Publisher
  private readonly live: LiveSubscriptions
  private readonly listeners: ListenerCheck
  private readonly waiting = new Map<string, Waiting>()
  private inbox: LiveSubscription | undefined
  private prefix = ''

  constructor(connection: BrokerConnection, publisher: Publisher, live: LiveSubscriptions) {
    this.connection = connection
    this.publisher = publisher
    this.live = live
    this.listeners = new ListenerCheck(connection)
    connection.listeners.add(this)
  }

  connected({ replyPrefix = '' }: BrokerHello): void {
    const prefix = `${replyPrefix}${this.publisher.producer}/`
    if (prefix === this.prefix) return
    this.prefix = prefix
    this.inbox?.fail(new CovercastError('unreachable', 'The client has moved to another broker.'))
  }

  /** Resolves with the replies once there are `count`, or the time is up. */
  ask(type: string, json: string, count: number, options: RequestOptions): Promise<Event[]> {
    const { timeoutMs = TIMEOUT_MS, signal, subject, time } = options
    signal?.throwIfAborted()
    if (!(timeoutMs > 0 && timeoutMs <= TIMEOUT_LIMIT_MS && count >= 1)) {
      throw new CovercastError(
        'bad_request',
        'A request takes a timeoutMs from 1 up to 24 days, and a count of 1 or more.',
      )
    }
    const replyTo = this.prefix + this.connection.randomId()
    const record = recordFor(type, json, { subject, time, replyTo })
    return new Promise((resolve, reject) => {
      const replies: Event[] = []
      let published = false
      const end = (settle: () => void): void => {
        this.waiting.delete(replyTo)
        signal?.removeEventListener('abort', abort)
        stopTimer()
        settle()
      }
      const fail = (error: unknown): void => end(() => reject(error))
      const abort = (): void => fail(signal!.reason)
      const stopTimer = this.connection.clock.after(timeoutMs, () => {
        if (published || replies.length > 0) end(() => resolve(replies))
        else fail(new CovercastError('timeout', `The broker did not take the request within ${timeoutMs} ms.`))
      })
      signal?.addEventListener('abort', abort)
      this.waiting.set(replyTo, { fail, reply: (event) => replies.push(event) >= count && end(() => resolve(replies)) })
      this.send(type, record, replyTo).then(() => {
        published = true
      }, fail)
    })
  }

  private async send(type: string, record: string, replyTo: string): Promise<void> {
    const [listening] = await Promise.all([this.listeners.isListenedTo(type, record), this.openInbox()])
    if (!listening) throw new CovercastError('no_listener', `No subscription matches this request of type "${type}".`)
    if (this.waiting.has(replyTo)) await this.publisher.publish(type, record)
  }

  private openInbox(): Promise<void> | undefined {
    if (!this.inbox) {
      const filter = `starts_with($subject, '${this.prefix.replaceAll("'", "''")}')`
      // A reply that is lost shows as a timeout.
      this.inbox = this.live.add({ types: [REPLY_TYPE], filter }, { onGap() {} })
      void this.readReplies(this.inbox)
    }
    return this.inbox.starting?.promise
  }

  private async readReplies(inbox: LiveSubscription): Promise<void> {
    let ending: unknown = closedError()
    try {
      await inbox.starting?.promise
      for await (const event of inbox) this.waiting.get(event.subject!)?.reply(event)
    } catch (error) {
      ending = error
    }
    this.inbox = undefined
    for (const { fail } of [...this.waiting.values()]) fail(ending)
  }
}
