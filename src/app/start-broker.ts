import type { BrokerNode } from '../broker-node/broker-node.js'
import type { Gateway } from './settings/reloading.js'
import { type BrokerOptions, checkedSettings, type Settings } from './settings/settings.js'

/** A running broker. */
export interface Broker {
  readonly name: string
  /** `host:port`, with the port that is really in use. */
  readonly address: string
  /** True while another broker on the same PostgreSQL store has the log. It changes as they take over from each other. */
  readonly isStandby: boolean
  /** The `host:port` of its HTTP server, unless that is off. */
  readonly httpAddress: string | undefined
  /** The same, as `http://…` or `https://…`. */
  readonly httpUrl: string | undefined
  /** The `host:port` at which it serves MQTT, if it does. */
  readonly mqttAddress: string | undefined
  /**
   * Takes the whole settings anew, and acts on `peers`, `hub`, `captures`, `sinks`, `tls` and `queries`, whose files
   * it reads again. Resolves with the names of the other settings that differ, which need a restart.
   */
  reload(options: BrokerOptions | Promise<BrokerOptions>): Promise<string[]>
  /** Stores what it has taken in, lets readers catch up, and closes every connection. */
  stop(): Promise<void>
}

/**
 * Starts a broker in this process. It resolves once the broker listens, and has linked with the peers that answer, or
 * has found that it is a standby.
 *
 * @example const broker = await startBroker({ name: 'a', dataDir: './data', listen: '127.0.0.1:0' })
 */
export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const settings = checkedSettings(options)
  // Loaded here, so that a program that only filters or connects does not wait for the broker's code.
  if (settings.store) return (await import('./standby/shared-broker.js')).SharedBroker.start(settings)
  const [{ assembleBroker }, { claimingPort }] = await Promise.all([
    import('./assembly.js'),
    import('./spare-ports.js'),
  ])
  return runBroker(settings, () => claimingPort(settings.listen, () => assembleBroker(settings)))
}

/** Puts the gateways around the node that `assemble` gives. `vacateHttp` is called when the HTTP port is needed. */
export async function runBroker(
  settings: Settings,
  assemble: () => Promise<BrokerNode>,
  vacateHttp?: () => Promise<void>,
): Promise<Broker> {
  const [{ QueryFiles, readQueryFiles }, { reloaderOf }] = await Promise.all([
    import('./query-files.js'),
    import('./settings/reloading.js'),
  ])
  const files = await readQueryFiles(settings.queries)
  const node = await assemble()
  const queryFiles = new QueryFiles(node)
  const gateways: Gateway[] = [queryFiles]
  let stopping: Promise<void> | undefined
  const stop = (): Promise<void> => {
    stopping ??= Promise.all(gateways.map((gateway) => gateway.stop())).then(() => node.stop())
    return stopping
  }
  try {
    gateways.push(await (await import('../gateways/webhooks/webhooks.js')).Webhooks.open(node))
    const connectors = await (await import('../gateways/postgres/gateway.js')).openConnectors(node)
    gateways.push(connectors)
    await node.joined
    gateways.push(...(await (await import('./cores/workers.js')).startWorkers(node, settings)))
    await queryFiles.apply(files)
    await connectors.declare(settings)
    const mqtt = settings.mqtt
      ? await (await import('./mqtt-gateway.js')).serveMqtt(node, settings.mqtt, settings)
      : undefined
    if (mqtt) gateways.push(mqtt)
    await vacateHttp?.()
    const http =
      settings.http === false ? undefined : await (await import('./http-gateway.js')).serveHttp(node, settings)
    if (http) gateways.push(http)
    return {
      name: node.name,
      address: node.address,
      isStandby: false,
      mqttAddress: mqtt?.address,
      get httpAddress() {
        return http?.server.address
      },
      get httpUrl() {
        return http?.server.url
      },
      reload: reloaderOf({ node, started: settings, gateways, queryFiles, connectors }),
      stop,
    }
  } catch (error) {
    await stop()
    throw error
  }
}
