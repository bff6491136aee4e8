import { connect } from '../app/connect.js'
import { currentContext } from '../app/network/current-context.js'
import type { Client } from '../client/client.js'
import { isLoopback } from '../transport/address.js'
import { commaList } from './usage/options.js'

export interface BrokerOptions {
  readonly broker?: string
  readonly context?: string
  readonly keys?: string
}

export const addressesOf = ({ broker }: BrokerOptions): string[] | undefined => (broker ? commaList(broker) : undefined)

async function connectFor(options: BrokerOptions): Promise<Client> {
  const keys = options.keys || undefined
  const current = options.broker || options.context ? undefined : await currentContext()
  if (!current?.addresses.length) return connect(addressesOf(options), { context: options.context || undefined, keys })
  // A local broker may be in no network, whatever has been joined before.
  return connect(current.addresses, current.addresses.every(isLoopback) ? { keys } : { context: current.name, keys })
}

/** Runs `work` with a client of the broker that the command names. */
export async function withClient(options: BrokerOptions, work: (client: Client) => Promise<void>): Promise<void> {
  const client = await connectFor(options)
  try {
    await work(client)
  } finally {
    await client.close()
  }
}
