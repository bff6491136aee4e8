import * as z from 'zod'
import { type DurableInfo, durableClaim } from '../protocol/durables.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import {
  type WebhookOptions,
  type WebhookState,
  webhookDurable,
  webhookOf,
  webhookSpecSchema,
  webhookStateSchema,
} from '../protocol/webhooks.js'
import type { BrokerConnection } from './broker-connection.js'
import type { Durables } from './durables.js'

/** The webhook's own part is missing while its broker is out of reach. */
export type WebhookInfo = Pick<DurableInfo, 'name' | 'host' | 'state' | 'types' | 'filter' | 'lag' | 'lagExact'> &
  Partial<WebhookState>

/** The network's webhooks. They are for administrators. */
export interface Webhooks {
  /**
   * The broker that the client is connected to keeps it, and makes its requests. The secret is not shown again.
   *
   * @example const { secret } = await client.webhooks.add({ name: 'pager', types: 'alerts', url })
   */
  add(options: WebhookOptions): Promise<{ secret: string }>
  list(): Promise<WebhookInfo[]>
  remove(name: string): Promise<void>
}

export function webhooksOver(connection: BrokerConnection, durables: Durables): Webhooks {
  const statesAt = async (to?: string) =>
    (await connection.call({ service: 'webhooks.here', to }, z.array(webhookStateSchema))).value
  return {
    async add(options) {
      const fail = (reason: string): Error => new CovercastError('bad_request', `Bad webhook: ${reason}`)
      const spec = checked(options, webhookSpecSchema, fail)
      const args = { ...spec, filter: connection.sealer?.conceal(spec.types, spec.filter) ?? spec.filter }
      return (await connection.call({ service: 'webhooks.add', args }, z.object({ secret: z.string() }))).value
    },
    async list() {
      // Asked first, so that one who may not see them is told so, and not that there are none.
      await statesAt()
      const feeds = (await durables.list()).filter(({ name }) => webhookOf(name) !== undefined)
      const hosts = [...new Set(feeds.map(({ host }) => host))]
      const states = await Promise.all(hosts.map((host) => statesAt(host).catch(() => [])))
      return feeds.map(({ name: durable, host, state, types, filter, lag, lagExact }) => {
        const name = webhookOf(durable)!
        const own = states[hosts.indexOf(host)]!.find((state) => state.name === name)
        return { name, host, state, types, filter, lag, lagExact, ...own }
      })
    },
    async remove(name) {
      const request = { service: 'webhooks.remove', claim: durableClaim(webhookDurable(name)), args: { name } }
      await connection.call(request, z.unknown()).catch((error: CovercastError) => {
        throw error.code === 'not_found' ? new CovercastError('not_found', `There is no webhook "${name}".`) : error
      })
    },
  }
}
