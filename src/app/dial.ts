import type { ConnectionOptions, Credential } from '../client/broker-connection.js'
import { Client } from '../client/client.js'
import { systemClock } from '../protocol/clock.js'
import { CovercastError } from '../protocol/errors.js'
import { parseAddress } from '../transport/address.js'

export type Patience = Pick<ConnectionOptions, 'timeoutMs' | 'offlineMs'>

/** Makes a client, with any credential for its new Noise identity. */
export type Dial = (credentialFor?: (identity: string) => Promise<Credential>) => Promise<Client>

export function dialler(
  addresses: readonly string[],
  settings: Patience & Pick<ConnectionOptions, 'sealer'> = {},
): Dial {
  if (addresses.length === 0) throw new CovercastError('bad_address', 'Give the address of at least one broker.')
  for (const each of addresses) parseAddress(each)
  return async (credentialFor) => {
    const { createTransport } = await import('../transport/libp2p-transport.js')
    const transport = await createTransport({})
    const credential = await credentialFor?.(transport.identity)
    return Client.connect({ ...settings, addresses, transport, credential, clock: systemClock, random: Math.random })
  }
}
