import type { ConnectionOptions } from '../client/broker-connection.js'
import { Client } from '../client/client.js'
import { systemClock } from '../protocol/clock.js'
import { CovercastError } from '../protocol/errors.js'
import { parseAddress } from '../transport/address.js'
import { DEFAULT_ADDRESS } from './settings.js'

export type ConnectOptions = Pick<ConnectionOptions, 'timeoutMs' | 'offlineMs'>

/**
 * Connects to a broker, given as `host:port` or a multiaddr. With several, the client moves to the next when one fails.
 *
 * @example const client = await connect('127.0.0.1:7420')
 */
export async function connect(
  address: string | readonly string[] = DEFAULT_ADDRESS,
  options: ConnectOptions = {},
): Promise<Client> {
  const addresses = [address].flat()
  if (addresses.length === 0) throw new CovercastError('bad_address', 'Give the address of at least one broker.')
  for (const each of addresses) parseAddress(each)
  const { createTransport } = await import('../transport/libp2p-transport.js')
  const transport = await createTransport({})
  return Client.connect({ ...options, addresses, transport, clock: systemClock, random: Math.random })
}
