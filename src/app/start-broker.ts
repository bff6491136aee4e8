import { type BrokerOptions, checkedSettings } from './settings.js'

/** A running broker. */
export interface Broker {
  readonly name: string
  /** `host:port`, with the port that is really in use. */
  readonly address: string
  /** Stores what it has received, and closes every connection. */
  stop(): Promise<void>
}

/**
 * Starts a broker in this process. It resolves once the broker listens, and has linked with the peers that answer.
 *
 * @example const broker = await startBroker({ name: 'a', dataDir: './data', listen: '127.0.0.1:0' })
 */
export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const settings = checkedSettings(options)
  // Loaded here, so that a program that only filters or connects does not wait for the broker's code.
  const { assembleBroker } = await import('./assembly.js')
  const node = await assembleBroker(settings)
  await node.joined
  return { name: node.name, address: node.address, stop: () => node.stop() }
}
