import type { Gatekeeper } from '../broker-node/gatekeeper.js'
import { NetworkGatekeeper } from '../broker-node/network-gatekeeper.js'
import { systemClock } from '../protocol/clock.js'
import { CovercastError } from '../protocol/errors.js'
import type { Grant } from '../security/grants.js'
import { entrySchema } from '../security/registry.js'
import { contextFrom } from './contexts.js'
import { appendLines, homeFile, readLines } from './home.js'
import type { Settings } from './settings.js'

/** A broker's place in a network. */
export interface Joined {
  /** With the name, and by default the links, that the invitation gives. */
  settings: Settings
  network: { key: string; context: string }
  addresses: readonly string[]
  gatekeeperFor(identity: string): Promise<Gatekeeper>
}

export async function joinNetwork(settings: Settings): Promise<Joined> {
  const source = { invitation: settings.join, context: settings.context }
  const { name, membership, grant } = await contextFrom(source, (grant) => checkFit(grant, settings))
  const links = grant.kind === 'leaf' ? 'hub' : 'peers'
  const addresses = settings[links].length > 0 ? settings[links] : membership.addresses
  if (links === 'hub' && addresses.length === 0) throw misfit(grant, 'so it needs --hub ADDRESS')
  const path = homeFile('registries', grant.id, '.jsonl')
  return {
    settings: { ...settings, name: grant.name, [links]: addresses },
    network: { key: grant.network, context: name },
    addresses: membership.addresses,
    async gatekeeperFor(identity) {
      // A folder that cannot be written would forget revocations, so it stops the start.
      await appendLines(path, [])
      const journal = {
        entries: await readLines(path, entrySchema),
        append: (entries: unknown[]) => appendLines(path, entries),
      }
      return NetworkGatekeeper.open({ membership, identity, journal, clock: systemClock })
    },
  }
}

function misfit({ kind, name }: Grant, consequence: string): Error {
  return new CovercastError('bad_config', `The grant is for the ${kind} "${name}", ${consequence}.`)
}

function checkFit(grant: Grant, { name, hub, peers }: Settings): void {
  if (grant.kind !== 'broker' && grant.kind !== 'leaf')
    throw misfit(grant, 'and cannot run a broker. Use "covercast join"')
  if (name !== undefined && name !== grant.name) throw misfit(grant, `so it cannot be named "${name}"`)
  if (grant.kind === 'broker' && hub.length > 0) throw misfit(grant, 'which takes --peer, not --hub')
  if (grant.kind === 'leaf' && peers.length > 0) throw misfit(grant, 'which takes --hub, not --peer')
}
