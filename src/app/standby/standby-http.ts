import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { Server as SecureServer } from 'node:https'
import { Admission } from '../../gateways/http/admission.js'
import { listenAt } from '../../gateways/http/listening.js'
import { placeHttp, welcomeOf } from '../http-gateway.js'
import { readTls, type Tls } from '../settings/exposure.js'
import type { Settings } from '../settings/settings.js'

const METRICS =
  '# HELP covercast_standby Whether the broker is standing by.\n# TYPE covercast_standby gauge\ncovercast_standby 1\n'

export interface StandbyHttp {
  readonly address: string
  readonly url: string
  renew(tls: Tls): void
  stop(): Promise<void>
}

/** What a standby serves where its HTTP will be: it is alive, it is not ready, and why. */
export async function serveStandbyHttp(
  settings: Settings,
  excuse: () => string,
  warn: (message: string) => void,
): Promise<StandbyHttp> {
  const tls = await readTls(settings.tls)
  const admission = new Admission({ ...welcomeOf(settings), cert: tls?.cert })
  const server = tls ? (await import('node:https')).createServer(tls) : createServer()
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    const send = (status: number, body: string | object): void => {
      const isText = typeof body === 'string'
      response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', connection: 'close' })
      response.end(isText ? body : JSON.stringify(body))
    }
    const refusal = admission.refusalOf(request)
    const [path] = request.url!.split('?')
    if (refusal) send(403, { code: refusal.code, message: refusal.message })
    else if (path === '/healthz') send(200, { status: 'standby' })
    else if (path === '/metrics') send(200, METRICS)
    else send(503, { code: 'standby', message: excuse() })
  })
  const http = {
    address: '',
    get url() {
      return `${tls ? 'https' : 'http'}://${this.address}`
    },
    async listen(address: string) {
      this.address = await listenAt(server, address)
    },
    renew: (renewed: Tls) => (server as SecureServer).setSecureContext(renewed),
    async stop() {
      withdraw()
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
  const withdraw = await placeHttp(http, settings, warn)
  return http
}
