import { once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { MessageSocket } from '../protocol/connection.js'
import { isLoopback } from './address.js'

/** Noise's messages are at most 64 KB. */
const OPTIONS = { maxPayload: 1024 * 1024, perMessageDeflate: false }

/** Goes through the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name, unless it is to loopback. */
export async function openWebSocket(url: URL, signal: AbortSignal): Promise<MessageSocket> {
  const [{ WebSocket }, { getProxyForUrl }] = await Promise.all([import('ws'), import('proxy-from-env')])
  const proxy = isLoopback(url.href) ? '' : getProxyForUrl(url.href.replace(/^ws/, 'http'))
  const agent = proxy ? new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { signal }) : undefined
  const socket = new WebSocket(url, { ...OPTIONS, agent }).on('error', () => {})
  try {
    const [[response]] = await Promise.all([once(socket, 'upgrade', { signal }), once(socket, 'open', { signal })])
    return Object.assign(socket, { carrier: (response as IncomingMessage).socket })
  } catch (error) {
    socket.terminate()
    throw error
  }
}

/** Answers a request to upgrade. `accept` is not called if that is unsound. */
export async function acceptWebSocket(
  request: IncomingMessage,
  head: Buffer,
  accept: (socket: MessageSocket) => void,
): Promise<void> {
  const { WebSocketServer } = await import('ws')
  const carrier: Socket = request.socket
  const server = new WebSocketServer({ ...OPTIONS, noServer: true, clientTracking: false })
  server.handleUpgrade(request, carrier, head, (socket) => accept(Object.assign(socket, { carrier })))
}
