import { isRefusal } from '../client/broker-connection.js'
import type { Client } from '../client/client.js'
import { optionCheck } from '../filters/option-names.js'
import { CovercastError } from '../protocol/errors.js'
import { isLoopback } from '../transport/address.js'
import { dialler, type Patience } from './dial.js'
import type { GrantSource } from './network/contexts.js'
import { namesIn } from './network/home.js'
import { DEFAULT_ADDRESS, orDefault } from './settings/settings.js'

export type ConnectOptions = Patience &
  GrantSource & {
    /** The path of a keyring, by which the client seals and opens fields that brokers must not read. By default `COVERCAST_KEYS`. */
    keys?: string
  }

const checkOptions = optionCheck<ConnectOptions>('connect', {
  timeoutMs: true,
  offlineMs: true,
  invitation: true,
  context: true,
  keys: true,
})

/**
 * Connects to a broker, given as `host:port` or a multiaddr. With several, the client moves to the next when one fails.
 * A broker in a network takes a grant: the one named in the options, or else one that this user holds.
 *
 * @example const client = await connect('127.0.0.1:7420')
 * @example const client = await connect('hub.example.com:7420', { invitation: 'billing.invitation' })
 */
export async function connect(address?: string | readonly string[], options: ConnectOptions = {}): Promise<Client> {
  checkOptions(options)
  const { invitation, context, keys = process.env.COVERCAST_KEYS || undefined, ...patience } = options
  const sealer = keys === undefined ? undefined : await (await import('./keyring-file.js')).sealingFrom(keys)
  const given = address === undefined ? undefined : [address].flat()
  if (given?.some((each) => typeof each !== 'string')) {
    throw new CovercastError('bad_address', "An address is text. Options come after it: connect('host:port', options).")
  }
  if (invitation !== undefined || context !== undefined) {
    const [{ contextFrom }, { dialAs }] = await Promise.all([
      import('./network/contexts.js'),
      import('./network/dialling.js'),
    ])
    const { membership } = await contextFrom(options)
    return dialAs(membership, dialler(given ?? orDefault(membership.addresses), { ...patience, sealer }))
  }
  const addresses = given ?? [DEFAULT_ADDRESS]
  const dial = dialler(addresses, { ...patience, sealer })
  const holdsGrant = async (): Promise<boolean> => (await namesIn('contexts')).length > 0
  // Off loopback an impostor could claim to be in no network, so there a member never goes without its grant.
  if (addresses.every(isLoopback) || !(await holdsGrant())) {
    try {
      return await dial()
    } catch (error) {
      if (!isRefusal(error) || !(await holdsGrant())) throw error
    }
  }
  return (await import('./network/dialling.js')).dialWithOwnGrant(dial)
}
