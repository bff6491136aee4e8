import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Client } from '../../src/client/client.js'
import { connect } from '../../src/index.js'
import { BrokerProcess } from './broker-process.js'
import { Load, until } from './load.js'

export type Outage = 'kill' | 'freeze'

const NAMES = ['home', 'relay', 'spare', 'hub', 'origin'] as const
type Brokers = Record<(typeof NAMES)[number], BrokerProcess>

/**
 * Takes down, in turn and under load, each broker on an event's way: origin > hub - relay - home. The spare stands in
 * for any but the origin. Throws if an event is lost or repeated, and returns how long delivery took to go on.
 */
export async function surviveOutages(outage: Outage): Promise<Record<'relay' | 'hub' | 'home', number>> {
  const folder = await mkdtemp(join(tmpdir(), 'covercast-'))
  const brokers = Object.fromEntries(
    NAMES.map((name) => [name, new BrokerProcess(name, join(folder, name))]),
  ) as Brokers
  const clients: Client[] = []
  const load = new Load()
  try {
    const { home, spare, origin } = await startAll(brokers)
    for (const way of [[origin], [home, spare], [spare]]) clients.push(await connect(way.map(({ address }) => address)))
    const [publisher, subscriber, observer] = clients as [Client, Client, Client]
    await load.start(publisher, subscriber)
    const resumeMs = await strikeEach(outage, brokers, load, observer)
    await load.finish()
    await Promise.all(clients.map((client) => client.close()))
    return resumeMs
  } finally {
    load.pause()
    await Promise.all(Object.values(brokers).map((broker) => broker.kill()))
    await rm(folder, { recursive: true })
  }
}

async function startAll(brokers: Brokers): Promise<Brokers> {
  const { home, relay, spare, hub, origin } = brokers
  await home.start()
  await Promise.all([relay, spare].map((broker) => broker.start(['--peer', home.address])))
  await hub.start(['--peer', relay.address, '--peer', spare.address])
  await origin.start(['--hub', hub.address, '--hub', spare.address])
  return brokers
}

async function strikeEach(outage: Outage, brokers: Brokers, load: Load, observer: Client) {
  const known = async (): Promise<string[]> => (await observer.status()).brokers
  const strike = async (victim: BrokerProcess, meanwhile: () => Promise<void>): Promise<number> => {
    await until(async () => (await known()).length === NAMES.length, 'all brokers to be in reach')
    await load.flowing()
    const startMs = performance.now()
    await victim[outage]()
    await meanwhile()
    const tookMs = performance.now() - startMs
    await (outage === 'kill' ? victim.start() : victim.thaw())
    return tookMs
  }
  const relay = await strike(brokers.relay, () => load.flowing())
  const hub = await strike(brokers.hub, () => load.flowing())
  const home = await strike(brokers.home, () => load.flowing())
  await strike(brokers.origin, () => until(async () => !(await known()).includes('origin'), 'the origin to be missed'))
  await load.flowing()
  return { relay, hub, home }
}
