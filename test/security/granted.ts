import { CovercastError } from '../../src/protocol/errors.js'
import { principalSchema } from '../../src/protocol/principal.js'
import { simulate } from '../simulator/simulation.js'
import { addressOf } from '../simulator/site.js'

/** `"readings where site = 'north'"` */
const ruleOf = (text) => {
  const [type, filter] = text.split(' where ')
  return { type, filter }
}

export const principalOf = (name, { kind = 'client', publish = [], subscribe = [], quota = {}, ...flags } = {}) =>
  principalSchema.parse({
    ...{ id: `id-${name}`, name, kind, quota, expiresAt: Number.MAX_SAFE_INTEGER },
    rights: { publish: publish.map(ruleOf), subscribe: subscribe.map(ruleOf), ...flags },
  })

/**
 * A simulated network in which a grant is just its holder's name. Brokers that `grants` leaves out are peers, and
 * "root" is an administrator. A leaf marked `stolen` ignores its own grant.
 */
export async function granted(topology, grants, options = {}) {
  const brokers = [...new Set(topology.match(/\w+/g))]
  const terms = {
    root: { admin: true },
    ...Object.fromEntries(brokers.map((name) => [name, { kind: 'broker' }])),
    ...grants,
  }
  const holders = Object.fromEntries(
    Object.entries(terms).map(([key, each]) => [key, principalOf(each.name ?? key, each)]),
  )
  const revoked = new Set()
  const listeners = []
  const gatekeeperOf = (key) => ({
    self: terms[key].stolen ? principalOf(key, { kind: 'broker' }) : holders[key],
    grant: key,
    admit: async ({ grant }) => holders[grant],
    refusalOf: ({ name }) =>
      revoked.has(name) ? new CovercastError('unauthorized', 'The grant was revoked.') : undefined,
    onChange: (listener) => listeners.push(listener),
    start() {},
    watch() {},
    async stop() {},
  })
  const sites = Object.fromEntries(
    brokers.map((key) => [key, { ...options, name: holders[key].name, gatekeeper: gatekeeperOf(key) }]),
  )
  const net = await simulate(topology, { sites })
  return {
    net,
    as: (holder, broker) => net.run(net.newApplication().beginConnect([addressOf(broker)], holder)),
    revoke(holder) {
      revoked.add(holder)
      for (const listener of listeners) listener()
    },
  }
}
