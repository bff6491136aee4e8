import type { BrokerPart } from '../broker-node/broker-node.js'
import { type BrokerOptions, checkedSettings } from './settings.js'

/** A running broker. */
export interface Broker {
  readonly name: string
  /** `host:port`, with the port that is really in use. */
  readonly address: string
  /** The `host:port` of its HTTP server, unless that is off. */
  readonly httpAddress: string | undefined
  /** The same, as `http://…` or `https://…`. */
  readonly httpUrl: string | undefined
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
  const [{ assembleBroker }, { claimingPort }] = await Promise.all([
    import('./assembly.js'),
    import('./spare-ports.js'),
  ])
  const node = await claimingPort(settings.listen, () => assembleBroker(settings))
  const gateways: BrokerPart[] = []
  let stopping: Promise<void> | undefined
  const stop = (): Promise<void> => {
    stopping ??= Promise.all(gateways.map((gateway) => gateway.stop())).then(() => node.stop())
    return stopping
  }
  try {
    await node.joined
    const http =
      settings.http === false ? undefined : await (await import('./http-gateway.js')).serveHttp(node, settings)
    if (http) gateways.push(http)
    return {
      name: node.name,
      address: node.address,
      get httpAddress() {
        return http?.server.address
      },
      get httpUrl() {
        return http?.server.url
      },
      stop,
    }
  } catch (error) {
    await stop()
    throw error
  }
}
