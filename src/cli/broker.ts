import { connect } from '../app/connect.js'
import type { Client } from '../client/client.js'
import { commaList } from './options.js'

export interface BrokerOptions {
  readonly broker?: string
}

/** Runs `work` with a client of the broker that the command names. */
export async function withClient(options: BrokerOptions, work: (client: Client) => Promise<void>): Promise<void> {
  const client = await connect(options.broker ? commaList(options.broker) : undefined)
  try {
    await work(client)
  } finally {
    await client.close()
  }
}
