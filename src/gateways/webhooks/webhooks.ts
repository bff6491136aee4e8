import { randomBytes } from 'node:crypto'
import * as z from 'zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import type { Client } from '../../client/client.js'
import { Block } from '../../protocol/block.js'
import { answering } from '../../protocol/circuits.js'
import { durableClaim } from '../../protocol/durables.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { ANY_TYPE } from '../../protocol/names.js'
import type { Askers } from '../../protocol/principal.js'
import { type WebhookSpec, webhookDurable, webhookSpecSchema } from '../../protocol/webhooks.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'
import type { SignedSpec } from './post.js'
import { Webhook } from './webhook.js'

const PREFIX = 'webhooks/'
const WEBHOOK_LIMIT = 1000
const DEFAULT_TRIES = 30

/** The webhooks that this broker keeps. Its services have no guard, and so are for administrators. */
export class Webhooks {
  readonly node: BrokerNode
  private readonly byName = new Map<string, Webhook>()
  private connecting: Promise<Client> | undefined

  static async open(node: BrokerNode): Promise<Webhooks> {
    const webhooks = new Webhooks(node)
    for await (const [, spec] of scanJson<SignedSpec>(node.store, PREFIX)) webhooks.run(webhooks.hold(spec))
    return webhooks
  }

  private constructor(node: BrokerNode) {
    this.node = node
    const { services } = node.router
    services.offer(
      'webhooks.add',
      answering(webhookSpecSchema, async (spec, askers) => ({ value: { secret: await this.add(spec, askers) } })),
    )
    services.offer(
      'webhooks.here',
      answering(z.unknown(), () => ({ value: [...this.byName.values()].map(({ state }) => state) })),
    )
    services.offer(
      'webhooks.remove',
      answering(z.object({ name: z.string() }), ({ name }) => this.remove(name)),
    )
  }

  client(): Promise<Client> {
    this.connecting ??= this.node.connectAsSelf()
    return this.connecting
  }

  async stop(): Promise<void> {
    await Promise.all([...this.byName.values()].map((webhook) => webhook.stop()))
    await (await this.connecting)?.close()
  }

  private async add(asked: WebhookSpec, owners: Askers): Promise<string> {
    const { name, secret = `whsec_${randomBytes(32).toString('base64')}` } = asked
    const { maxTries = asked.types.includes(ANY_TYPE) ? undefined : DEFAULT_TRIES } = asked
    const { deadLetter = maxTries === undefined ? undefined : `${name}.dead` } = asked
    const [holder] = await this.node.router.claims.survey(durableClaim(webhookDurable(name)))
    if (holder || this.byName.has(name))
      throw new CovercastError(
        'conflict',
        `There is a webhook "${name}" already. Use another name, or remove it first.`,
      )
    if (this.byName.size >= WEBHOOK_LIMIT)
      throw new CovercastError('limit', `This broker has reached its limit of ${WEBHOOK_LIMIT} webhooks.`)
    const webhook = this.hold({ ...asked, secret, maxTries, deadLetter, owners })
    try {
      // Stored first, so that no crash leaves a subscription which nothing reads.
      await this.node.log.append(Block.empty, [jsonChange(PREFIX + name, webhook.spec)])
      await webhook.join()
    } catch (error) {
      await this.forget(webhook)
      throw error
    }
    this.run(webhook)
    return secret
  }

  private async remove(name: string): Promise<object> {
    const webhook = this.byName.get(name)
    await (await this.client()).durables.remove(webhookDurable(name), { host: this.node.name })
    if (webhook) await this.forget(webhook)
    return {}
  }

  private hold(spec: SignedSpec): Webhook {
    const webhook = new Webhook(spec, this)
    this.byName.set(spec.name, webhook)
    return webhook
  }

  private run(webhook: Webhook): void {
    webhook
      .run()
      .then((isRemoved) => (isRemoved ? this.forget(webhook) : undefined))
      .catch((error) => this.node.system.warn(messageOf(error)))
  }

  private async forget(webhook: Webhook): Promise<void> {
    const { name } = webhook.spec
    await webhook.stop()
    if (!this.byName.has(name) || this.byName.get(name) === webhook) {
      this.byName.delete(name)
      await this.node.log.append(Block.empty, [[PREFIX + name, undefined]])
    }
  }
}
