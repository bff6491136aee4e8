import type { BrokerNode } from '../broker-node/broker-node.js'
import type { Welcome } from '../gateways/http/admission.js'
import type { Routes } from '../gateways/http/app.js'
import { HttpServer } from '../gateways/http/server.js'
import { messageOf } from '../protocol/errors.js'
import { parseAddress } from '../transport/address.js'
import { readTls, type Tls } from './settings/exposure.js'
import type { Gateway } from './settings/reloading.js'
import type { Settings } from './settings/settings.js'
import { claimingPort, offerPort } from './spare-ports.js'

/** Where the next port up is taken, as with brokers on 7420, 7421 and 7422, HTTP goes this far up: 17420 and 17421. */
const FALLBACK_STEP = 10_000

export interface HttpGateway extends Gateway {
  server: HttpServer
}

/** Routes that are not the gateway's own. They are loaded at the first request. */
async function moreRoutes(): Promise<Routes[]> {
  return [
    (await import('../gateways/metrics/routes.js')).metricsRoutes,
    (await import('../console/routes.js')).consoleRoutes,
  ]
}

export function welcomeOf({ http, allowOrigins, allowHosts }: Settings): Welcome {
  return { origins: allowOrigins, hosts: http ? [...allowHosts, parseAddress(http).host] : allowHosts }
}

export async function serveHttp(node: BrokerNode, settings: Settings): Promise<HttpGateway> {
  const server = await HttpServer.create(node, { ...welcomeOf(settings), tls: await readTls(settings.tls), moreRoutes })
  const withdraw = await placeHttp(server, settings, (message) => node.system.warn(message))
  return {
    server,
    renew: (tls: Tls) => server.renew(tls),
    stop() {
      withdraw()
      return server.stop()
    },
  }
}

/** Has the server listen where the settings say. Returns what withdraws its offer of a port that it took by default. */
export async function placeHttp(
  server: Pick<HttpServer, 'listen' | 'url'>,
  { http, listen }: Settings,
  warn: (message: string) => void,
): Promise<() => void> {
  if (http) {
    await claimingPort(http, () => server.listen(http))
    return () => {}
  }
  const { port } = parseAddress(listen)
  const ports = port === 0 ? [] : [port + 1, port + FALLBACK_STEP]
  let withdraw: (() => void) | undefined
  const settle = async (): Promise<void> => {
    const port = ports.shift()
    if (port === undefined) return server.listen('127.0.0.1:0')
    await server.listen(`127.0.0.1:${port}`).then(() => {
      withdraw = offerPort(port, move)
    }, settle)
  }
  const move = (): Promise<void> =>
    settle().then(
      () => warn(`Another broker needs the port that HTTP had by default. HTTP is now at ${server.url}`),
      (error) => warn(messageOf(error)),
    )
  await settle()
  return () => withdraw?.()
}
