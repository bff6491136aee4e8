import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import type { Client } from '../../client/client.js'
import type { DurableEvent } from '../../client/durable-subscription.js'
import { GapError } from '../../client/event.js'
import type { Subscription } from '../../client/subscription.js'
import { within } from '../../protocol/clock.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { type WebhookState, webhookDurable } from '../../protocol/webhooks.js'
import { Job } from '../job.js'
import { post, type SignedSpec } from './post.js'

const LONGEST_BACKOFF_MS = 600_000
const REJOIN_MS = 5000
const STOP_WAIT_MS = 2000

export interface WebhookContext {
  node: BrokerNode
  /** With the broker's own rights. */
  client(): Promise<Client>
}

/** The reader of one durable subscription, which posts each event. The subscription does the retries and dead letters. */
export class Webhook {
  readonly spec: SignedSpec
  private readonly context: WebhookContext
  private readonly job: Job
  private readonly ending = new AbortController()
  private readonly underWay = new Set<Promise<void>>()
  private readonly counts = { delivered: 0, failedTries: 0 }
  private subscription: Subscription<DurableEvent> | undefined
  private stopping = false

  constructor(spec: SignedSpec, context: WebhookContext) {
    this.spec = spec
    this.context = context
    this.job = new Job(context.node, 'webhook', spec)
    setMaxListeners(0, this.ending.signal)
  }

  get state(): WebhookState {
    const { name, deadLetter } = this.spec
    const url = Object.assign(new URL(this.spec.url), { password: '' }).href
    return { name, url, deadLetter, ...this.counts, error: this.job.error }
  }

  async join(): Promise<void> {
    this.job.checkOwners()
    const { name, types, filter, since, maxTries, deadLetter, concurrency } = this.spec
    this.subscription = await (await this.context.client()).subscribe(types, filter, {
      ...{ durable: webhookDurable(name), since, maxTries, deadLetter },
      ack: 'manual',
      prefetch: concurrency,
      raw: true,
      signal: this.ending.signal,
      onGap: (gap) => this.job.report('gap', `has missed events. ${new GapError(gap).message}`),
    })
  }

  /** Resolves with true if its durable subscription is removed, and with false when it is stopped. */
  async run(): Promise<boolean> {
    while (!this.stopping) {
      try {
        if (!this.subscription) await this.join()
        for await (const event of this.subscription!) if (!this.stopping) this.start(event)
      } catch (error) {
        if (error instanceof CovercastError && error.code === 'not_found') return true
        if (!this.stopping) this.job.failing(messageOf(error))
      }
      this.subscription = undefined
      await sleep(REJOIN_MS, undefined, { signal: this.ending.signal }).catch(() => {})
    }
    return false
  }

  /** Requests under way get a moment to finish, so that a restart does not repeat them. */
  async stop(): Promise<void> {
    this.stopping = true
    await within(this.context.node.clock, STOP_WAIT_MS, Promise.all(this.underWay))
    this.ending.abort()
    await this.subscription?.close()
  }

  private start(event: DurableEvent): void {
    this.job.checkOwners()
    const sending: Promise<void> = this.send(event).finally(() => this.underWay.delete(sending))
    this.underWay.add(sending)
  }

  private async send(event: DurableEvent): Promise<void> {
    const { tries, ack, retry, ...plain } = event
    const { store, clock } = this.context.node
    // After a freeze, a standby may have sent it already.
    if (
      store.lease &&
      !(await store.lease.confirm().then(
        () => true,
        () => false,
      ))
    )
      return
    const failure = await post(this.spec, plain, clock.now(), this.ending.signal)
    if (!failure) {
      void ack()
      this.counts.delivered++
      this.job.working()
    } else if (!this.ending.signal.aborted) {
      const backoffMs = this.spec.backoff * 2 ** (tries - 1) * (1 + Math.random() / 5)
      retry(Math.min(Math.max(backoffMs, failure.retryAfterMs ?? 0), LONGEST_BACKOFF_MS))
      this.counts.failedTries++
      this.job.failing(failure.reason)
    }
  }
}
