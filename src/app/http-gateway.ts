import type { BrokerNode } from '../broker-node/broker-node.js'
import type { Routes } from '../gateways/http/app.js'
import { HttpServer } from '../gateways/http/server.js'
import { messageOf } from '../protocol/errors.js'
import { parseAddress } from '../transport/address.js'
import { readTls, type Tls } from './exposure.js'
import type { Gateway } from './reloading.js'
import type { Settings } from './settings.js'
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

export async function serveHttp(node: BrokerNode, settings: Settings): Promise<HttpGateway> {
  const { http, allowOrigins: origins, allowHosts } = settings
  const hosts = http ? [...allowHosts, parseAddress(http).host] : allowHosts
  const server = await HttpServer.create(node, { origins, hosts, tls: await readTls(settings.tls), moreRoutes })
  const renew = (tls: Tls): void => server.renew(tls)
  if (http) {
    await claimingPort(http, () => server.listen(http))
    return { server, renew, stop: () => server.stop() }
  }
  const { port } = parseAddress(settings.listen)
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
      () => node.system.warn(`Another broker needs the port that HTTP had by default. HTTP is now at ${server.url}`),
      (error) => node.system.warn(messageOf(error)),
    )
  await settle()
  return {
    server,
    renew,
    stop() {
      withdraw?.()
      return server.stop()
    },
  }
}
