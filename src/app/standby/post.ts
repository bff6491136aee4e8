import { hostname } from 'node:os'
import type { Logger } from '../../broker-node/system-events.js'
import type { Transport } from '../../protocol/connection.js'
import { SharedLog } from '../../storage/postgres/shared-log.js'
import { formatAddress, parseAddress } from '../../transport/address.js'
import { checkNetwork, defaultName, IDENTITY_KEY, type Identity, newIdentity, transportOf } from '../assembly.js'
import { loggerOf } from '../logger.js'
import type { KeepMembership } from '../network/contexts.js'
import type { Joined } from '../network/joining.js'
import { isInNetwork, type Settings } from '../settings/settings.js'
import { Doorway } from './doorway.js'

const MEMBERSHIP_PREFIX = 'broker/membership/'

/** What a broker on a shared log keeps for as long as it runs, active or not. */
export interface Post {
  log: SharedLog
  doorway: Doorway
  /** Where others are told to find it. */
  advertised: string
  /** Its Noise identity, which is the same for all brokers on the log. */
  identity: string
  joined: Joined | undefined
  logger: Logger | undefined
}

/** Finds the log and listens. It refuses now whatever would keep the broker from taking over later. */
export async function openPost(settings: Settings): Promise<Post> {
  let opened: SharedLog | undefined
  let doorway: Doorway | undefined
  const logNamed = async (name: string | undefined): Promise<SharedLog> => {
    opened ??= await SharedLog.open(settings.store!, name, defaultName(settings))
    return opened
  }
  // An invitation binds its grant to the first key that uses it, so the log's brokers must all have that key.
  const keep: KeepMembership = async ({ name, id }, make) => agreed(await logNamed(name), MEMBERSHIP_PREFIX + id, make)
  try {
    const joined = isInNetwork(settings)
      ? await (await import('../network/joining.js')).joinNetwork(settings, keep)
      : undefined
    const log = await logNamed(settings.name)
    await checkNetwork(log, joined?.network)
    const identity = await agreed<Identity>(log, IDENTITY_KEY, () => newIdentity(log.name))
    const transport: Transport & { identity: string } = await transportOf(identity)
    doorway = new Doorway(transport)
    await doorway.listen(settings.listen)
    const advertised = settings.advertise ?? reachable(doorway.address)
    return {
      log,
      doorway,
      advertised,
      identity: transport.identity,
      joined,
      logger: await loggerOf(settings, log.name),
    }
  } catch (error) {
    await doorway?.stop()
    opened?.close()
    throw error
  }
}

async function agreed<Value>(log: SharedLog, key: string, make: () => Promise<Value>): Promise<Value> {
  const proposed = (await log.get(key)) ?? Buffer.from(JSON.stringify(await make()))
  return JSON.parse(String(await log.seed(key, proposed)))
}

function reachable(address: string): string {
  const { host, port } = parseAddress(address)
  return host === '0.0.0.0' || host === '::' ? formatAddress({ host: hostname(), port }) : address
}
