import { createServer, IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http'
import type { Server as SecureServer } from 'node:https'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { within } from '../../protocol/clock.js'
import { acceptWebSocket } from '../../transport/node-websocket.js'
import { Admission, type Welcome } from './admission.js'
import type { App, Routes } from './app.js'
import { Callers } from './callers.js'
import { answerTo } from './failures.js'
import { CONNECTION_LIMIT } from './holdings.js'
import { listenAt } from './listening.js'
import { closeWithConnection } from './pipelining.js'

const STOP_WAIT_MS = 2000

/** Java's client and `curl --http2` offer to upgrade to HTTP/2. Only a WebSocket is taken up, and they are just answered. */
class Request extends IncomingMessage {
  declare private offersUpgrade: boolean

  get upgrade(): boolean {
    return this.offersUpgrade && this.headers.upgrade?.toLowerCase() === 'websocket'
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered
  }
}

/** A cursor comes as a header, and grows with the number of brokers. A body may be a stream with no end. */
const SERVER_OPTIONS = {
  IncomingMessage: Request as typeof IncomingMessage,
  maxHeaderSize: 256 * 1024,
  keepAliveTimeout: 75_000,
  requestTimeout: 0,
  headersTimeout: 60_000,
}

export interface HttpOptions extends Omit<Welcome, 'cert'> {
  tls: { cert: Buffer; key: Buffer } | undefined
  /** Routes from the layers below this one. It is called at the first request. */
  moreRoutes(): Promise<Routes[]>
}

/** A broker's one HTTP server. Its routes, and the framework under them, are loaded when they are first asked for. */
export class HttpServer {
  address = ''
  private readonly node: BrokerNode
  private readonly options: HttpOptions
  private readonly server: Server
  private admission: Admission
  private readonly callers: Callers
  private readonly stopping = new AbortController()
  private readonly answering = new Set<ServerResponse>()
  private app: App | undefined
  private loading: Promise<App> | undefined

  static async create(node: BrokerNode, options: HttpOptions): Promise<HttpServer> {
    const server = options.tls
      ? (await import('node:https')).createServer({ ...SERVER_OPTIONS, ...options.tls })
      : createServer(SERVER_OPTIONS)
    return new HttpServer(node, options, server)
  }

  private constructor(node: BrokerNode, options: HttpOptions, server: Server) {
    this.node = node
    this.options = options
    this.server = server
    this.admission = new Admission({ ...options, cert: options.tls?.cert })
    this.callers = new Callers(node)
    server.maxConnections = CONNECTION_LIMIT
    server.on('request', (request, response) => void this.answer(request, response))
    server.on('upgrade', (request, _socket, head) => this.upgrade(request, head))
  }

  get url(): string {
    return `${this.options.tls ? 'https' : 'http'}://${this.address}`
  }

  async listen(address: string): Promise<void> {
    this.address = await listenAt(this.server, address)
  }

  /** Gives a server that has a certificate another. */
  renew(tls: NonNullable<HttpOptions['tls']>): void {
    ;(this.server as SecureServer).setSecureContext(tls)
    this.admission = new Admission({ ...this.options, cert: tls.cert })
  }

  /** Ends the streams, and gives other requests a moment to finish. */
  async stop(): Promise<void> {
    this.server.close()
    this.stopping.abort()
    const finished = [...this.answering].map((response) => new Promise((resolve) => response.once('close', resolve)))
    await within(this.node.clock, STOP_WAIT_MS, Promise.all(finished))
    this.server.closeAllConnections()
    await this.callers.close()
    await (await this.loading?.catch(() => undefined))?.close()
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.answering.add(response)
    response.once('close', () => this.answering.delete(response))
    closeWithConnection(request.socket, response)
    try {
      const refusal = this.admission.refusalOf(request)
      if (refusal) throw refusal
      this.app ??= await this.load()
      this.app.routing(request, response)
    } catch (error) {
      const { status, body } = answerTo(error)
      this.node.system.meters.refusals.http.add(body.code)
      response.writeHead(status, { 'content-type': 'application/json', connection: 'close' }).end(JSON.stringify(body))
    }
  }

  /** At any path, since a proxy may put the broker under one. */
  private upgrade(request: IncomingMessage, head: Buffer): void {
    const socket = request.socket.on('error', () => {})
    const refusal = this.admission.refusalOf(request)
    if (refusal) {
      this.node.system.meters.refusals.http.add(refusal.code)
      socket.end(`HTTP/1.1 403 ${STATUS_CODES[403]}\r\nconnection: close\r\n\r\n${refusal.message}`, () =>
        socket.destroy(),
      )
    } else
      acceptWebSocket(request, head, (opened) => this.node.transport.acceptWebSocket?.(opened)).catch(() =>
        socket.destroy(),
      )
  }

  private load(): Promise<App> {
    const { node, callers, admission, stopping } = this
    this.loading ??= Promise.all([import('./app.js'), this.options.moreRoutes()]).then(([{ createApp }, more]) =>
      createApp({ node, stopping: stopping.signal }, callers, admission.origins, more),
    )
    return this.loading
  }
}
