import { once } from 'node:events'
import { createServer as createHttpServer, type Server as HttpServer } from 'node:http'
import { type AddressInfo, createServer, type Socket } from 'node:net'
import type { Duplex } from 'node:stream'
import { createServer as createTlsServer, type SecureContextOptions, Server as TlsServer } from 'node:tls'
import { createWebSocketStream, WebSocketServer } from 'ws'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { formatAddress, parseAddress } from '../../transport/address.js'
import { Admission, type Welcome } from '../http/admission.js'
import { PACKET_LIMIT_BYTES } from './wire.js'

export const CONNECT_WAIT_MS = 10_000
const CONNECTIONS_LIMIT = 100_000
const CONNECT = 0x10

export interface ListenerOptions {
  address: string
  tls: { cert: Buffer; key: Buffer } | undefined
  welcome: Welcome
}

export interface Listener {
  readonly address: string
  /** Later connections get this certificate. */
  renew(tls: SecureContextOptions): void
  /** Takes no more connections, and resolves once those that it has are closed. */
  close(): Promise<void>
}

/** One port for MQTT and for MQTT over WebSocket, told apart by the first byte. */
export async function listen(options: ListenerOptions, accept: (stream: Duplex) => void): Promise<Listener> {
  const { address, tls, welcome } = options
  const sockets = new Set<Socket>()
  const web = webSocketServer(new Admission(welcome), accept)
  const sort = (socket: Socket): void => {
    socket.on('error', () => {})
    socket.setTimeout(CONNECT_WAIT_MS, () => socket.destroy())
    socket.once('readable', () => {
      const first: Buffer | null = socket.read()
      if (!first) return void socket.destroy()
      socket.unshift(first)
      if (first[0] !== CONNECT) return void web.emit('connection', socket)
      socket.setTimeout(0)
      accept(socket)
    })
  }
  const settings = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000, allowHalfOpen: true }
  const server = tls
    ? createTlsServer({ ...settings, ...tls, handshakeTimeout: CONNECT_WAIT_MS }, sort)
    : createServer(settings, sort)
  server.maxConnections = CONNECTIONS_LIMIT
  server.on('tlsClientError', (_, socket: Socket) => socket.destroy())
  server.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))))
  const { host, port } = parseAddress(address)
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening')
  } catch (error) {
    throw new CovercastError('bad_config', `Cannot listen for MQTT on ${address}: ${messageOf(error)}`)
  }
  // Such as running out of file descriptors. The device tries again.
  server.on('error', () => {})
  return {
    address: formatAddress({ host, port: (server.address() as AddressInfo).port }),
    renew(renewed) {
      if (server instanceof TlsServer) server.setSecureContext(renewed)
    },
    async close() {
      const closed = once(server.close(), 'close')
      const timer = setTimeout(() => {
        for (const socket of sockets) socket.destroy()
      }, 250)
      await closed.finally(() => clearTimeout(timer))
    },
  }
}

function webSocketServer(admission: Admission, accept: (stream: Duplex) => void): HttpServer {
  const server = createHttpServer((_, response) =>
    response.writeHead(426, { connection: 'close' }).end('This port serves MQTT, and MQTT over WebSocket.\n'),
  )
  new WebSocketServer({
    server,
    clientTracking: false,
    maxPayload: 2 * PACKET_LIMIT_BYTES,
    handleProtocols: (offered) => ['mqtt', 'mqttv3.1'].find((name) => offered.has(name)) ?? false,
    verifyClient({ req }, answer) {
      // Only browsers need keeping out, and they always name the page's origin.
      const refusal = req.headers.origin === undefined ? undefined : admission.refusalOf(req)
      answer(!refusal, 403, refusal?.message, { 'Content-Type': 'text/plain' })
    },
  }).on('connection', (socket) => accept(createWebSocketStream(socket)))
  return server
}
