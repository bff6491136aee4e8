import type { Gatekeeper } from '../../broker-node/admission/gatekeeper.js'
import { NetworkGatekeeper } from '../../broker-node/admission/network-gatekeeper.js'
import { systemClock } from '../../protocol/clock.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Grant } from '../../security/grants.js'
import type { Store } from '../../storage/store.js'
import type { Settings } from '../settings/settings.js'
import { contextFrom, type KeepMembership } from './contexts.js'
import { openJournal } from './registry-journal.js'

/** A broker's place in a network. */
export interface Joined {
  /** The settings with the name, and by default the links, that the invitation gives. */
  linked(settings: Settings): Settings
  network: { key: string; context: string }
  addresses: readonly string[]
  gatekeeperFor(identity: string, store: Store): Promise<Gatekeeper>
}

export async function joinNetwork(settings: Settings, keep?: KeepMembership): Promise<Joined> {
  const source = { invitation: settings.join, context: settings.context }
  const { name, membership: own, grant } = await contextFrom(source, (grant) => checkFit(grant, settings), keep)
  const membership = (await keep?.(grant, async () => own)) ?? own
  const { addresses } = own
  const links = grant.kind === 'leaf' ? 'hub' : 'peers'
  if (links === 'hub' && settings.hub.length + addresses.length === 0) throw misfit(grant, 'so it needs --hub ADDRESS')
  return {
    linked: (given) => ({ ...given, name: grant.name, [links]: given[links].length > 0 ? given[links] : addresses }),
    network: { key: grant.network, context: name },
    addresses,
    gatekeeperFor: async (identity, store) =>
      NetworkGatekeeper.open({ membership, identity, journal: await openJournal(grant.id, store), clock: systemClock }),
  }
}

/** A worker runs under the grant of the broker that started it, which also writes down the news of grants for both. */
export async function joinAsWorker({ context }: Settings): Promise<Joined> {
  const { name, membership, grant } = await contextFrom({ context })
  return {
    linked: (given) => given,
    network: { key: grant.network, context: name },
    addresses: [],
    async gatekeeperFor(identity, store) {
      const journal = { ...(await openJournal(grant.id, store)), append: async () => {} }
      return NetworkGatekeeper.open({ membership, identity, journal, clock: systemClock })
    },
  }
}

function misfit({ kind, name }: Grant, consequence: string): Error {
  return new CovercastError('bad_config', `The grant is for the ${kind} "${name}", ${consequence}.`)
}

function checkFit(grant: Grant, { name, hub, peers, cores }: Settings): void {
  if (grant.kind !== 'broker' && grant.kind !== 'leaf')
    throw misfit(grant, 'and cannot run a broker. Use "covercast join"')
  if (name !== undefined && name !== grant.name) throw misfit(grant, `so it cannot be named "${name}"`)
  if (grant.kind === 'broker' && hub.length > 0) throw misfit(grant, 'which takes --peer, not --hub')
  if (grant.kind === 'leaf' && peers.length > 0) throw misfit(grant, 'which takes --hub, not --peer')
  if (grant.kind === 'leaf' && cores !== 1) throw misfit(grant, 'which has no peers, and so no workers on other cores')
}
