import { randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { BrokerNode } from '../broker-node/broker-node.js'
import type { Logger } from '../broker-node/system-events.js'
import { systemClock } from '../protocol/clock.js'
import type { Transport } from '../protocol/connection.js'
import { CovercastError } from '../protocol/errors.js'
import { GatheringStore } from '../storage/gathering-store.js'
import type { Store } from '../storage/store.js'
import { getJson, jsonChange } from '../storage/stored-json.js'
import { parseAddress } from '../transport/address.js'
import { createTransport, generateIdentity } from '../transport/libp2p-transport.js'
import { processHeap } from './heap.js'
import { loggerOf } from './logger.js'
import { machineClock } from './machine-clock.js'
import type { Joined } from './network/joining.js'
import { isInNetwork, type Settings } from './settings/settings.js'

export const IDENTITY_KEY = 'broker/identity'
const NETWORK_KEY = 'broker/network'

export interface Identity {
  name: string
  privateKey: string
}

interface NodeParts {
  settings: Settings
  name: string
  store: Store
  transport: Transport
  /** The transport's. */
  identity: string
  joined: Joined | undefined
  logger: Logger | undefined
  isLeaving?: boolean
}

/** Gives a broker the real clock, store and transport. */
export async function assembleBroker(given: Settings, worker?: { isLeaving: boolean }): Promise<BrokerNode> {
  const network = isInNetwork(given) ? await import('./network/joining.js') : undefined
  const joined = await (worker ? network?.joinAsWorker(given) : network?.joinNetwork(given))
  const settings = joined?.linked(given) ?? given
  const store = await openStore(settings)
  let transport: (Transport & { identity: string }) | undefined
  try {
    const stored = await identityOf(store, settings)
    const { name } = stored
    transport = await transportOf(stored)
    const logger = await loggerOf(settings, name)
    return await startNode({
      settings,
      name,
      store,
      transport,
      identity: transport.identity,
      joined,
      logger,
      ...worker,
    })
  } catch (error) {
    await transport?.stop()
    await store.close()
    throw error
  }
}

export async function startNode({
  settings: given,
  name,
  store,
  transport,
  identity,
  joined,
  logger,
  isLeaving,
}: NodeParts): Promise<BrokerNode> {
  const settings = joined?.linked(given) ?? given
  await keepInNetwork(store, joined?.network)
  return BrokerNode.start({
    ...settings,
    name,
    store,
    transport,
    gatekeeper: await joined?.gatekeeperFor(identity, store),
    clock: await machineClock(),
    random: Math.random,
    hubs: settings.hub,
    invitedTo: joined?.addresses,
    linkTimeoutMs: settings.linkTimeout,
    heapBytes: processHeap.limitBytes,
    heap: processHeap,
    logger,
    isLeaving,
  })
}

export function transportOf({ privateKey }: Identity): Promise<Transport & { identity: string }> {
  return createTransport({ privateKey: Buffer.from(privateKey, 'base64') })
}

export function defaultName({ listen }: Settings): string {
  return `${hostname().slice(0, 60)}-${parseAddress(listen).port || randomBytes(4).toString('hex')}`
}

export async function newIdentity(name: string): Promise<Identity> {
  return { name, privateKey: Buffer.from(await generateIdentity()).toString('base64') }
}

export function dataFolderOf({ dataDir, name, listen }: Settings): string {
  return dataDir ?? join('covercast-data', encodeURIComponent(name ?? parseAddress(listen).port).replaceAll('.', '%2E'))
}

async function openStore(settings: Settings): Promise<Store> {
  const { memory, name, listen } = settings
  if (memory) return new GatheringStore(systemClock)
  const { openEmbeddedStore } = await import('../storage/embedded-store.js')
  return openEmbeddedStore(
    dataFolderOf(settings),
    `${name === undefined ? 'the broker' : `the broker "${name}"`} at ${listen}`,
  )
}

async function identityOf(store: Store, settings: Settings): Promise<Identity> {
  const { name } = settings
  const stored = await getJson<Identity>(store, IDENTITY_KEY)
  if (stored && name !== undefined && name !== stored.name) {
    throw new CovercastError(
      'bad_config',
      `The data folder belongs to the broker "${stored.name}". Use that name, or give "${name}" a folder of its own.`,
    )
  }
  if (stored) return stored
  const identity = await newIdentity(name ?? defaultName(settings))
  await store.commit({ changes: [jsonChange(IDENTITY_KEY, identity)], essential: true })
  return identity
}

/** A forgotten flag must not open a network's events to everyone, or to another network. */
export async function checkNetwork(
  store: Pick<Store, 'get'>,
  network: Joined['network'] | undefined,
): Promise<Joined['network'] | undefined> {
  const stored = await getJson<Joined['network']>(store, NETWORK_KEY)
  if (stored && stored.key !== network?.key) {
    throw new CovercastError(
      'bad_config',
      `The log belongs to ${network ? 'another' : 'a'} network. Start the broker with --context ${stored.context}, or --join and its invitation.`,
    )
  }
  return stored
}

/** The context under which the store's broker belongs to a network, if it does. */
export async function contextOf(store: Store): Promise<string | undefined> {
  return (await getJson<Joined['network']>(store, NETWORK_KEY))?.context
}

async function keepInNetwork(store: Store, network: Joined['network'] | undefined): Promise<void> {
  const stored = await checkNetwork(store, network)
  if (network && network.context !== stored?.context)
    await store.commit({ changes: [jsonChange(NETWORK_KEY, network)], essential: true })
}
