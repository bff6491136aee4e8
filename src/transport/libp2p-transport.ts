import { lookup } from 'node:dns/promises'
import type { Connection as PeerConnection, Stream } from '@libp2p/interface'
import { tcp } from '@libp2p/tcp'
import { CODE_TCP, multiaddr } from '@multiformats/multiaddr'
import type { Connection, MessageSocket, Transport } from '../protocol/connection.js'
import { formatAddress, multiaddrOf, parseAddress } from './address.js'
import { GREETING_TIMEOUT_MS } from './dial-watch.js'
import { listenFailure } from './failures.js'
import { wireOf } from './internals.js'
import { Libp2pDialler, PROTOCOL } from './libp2p-dialler.js'
import { createNode, type Libp2pNode } from './libp2p-node.js'
import { openWebSocket } from './node-websocket.js'
import { noiseCrypto } from './noise-crypto.js'
import { webSocketUrl } from './websocket-address.js'

export { generateIdentity } from './libp2p-node.js'

export { PROTOCOL }

const CONNECTION_LIMIT = 50_000

/** Connections over TCP and WebSockets, encrypted with Noise. With no `privateKey`, the identity lasts as long as the transport. */
export async function createTransport({
  privateKey,
}: {
  privateKey?: Uint8Array
} = {}): Promise<Transport & { identity: string }> {
  const transports = [tcp({ maxConnections: CONNECTION_LIMIT, backlog: CONNECTION_LIMIT })]
  return new Libp2pTransport(await createNode({ privateKey, transports, crypto: noiseCrypto }))
}

class Libp2pTransport extends Libp2pDialler implements Transport {
  constructor(node: Libp2pNode) {
    super(node)
    node.addEventListener('connection:open', ({ detail }) => closeIfUnused(detail))
  }

  async listen(address: string, accept: (connection: Connection) => void): Promise<string> {
    const { host, port } = parseAddress(address)
    const onStream = (stream: Stream, peer: PeerConnection): void => {
      const connection = this.adopt(peer, stream)
      if (this.stopping) connection.close()
      else accept(connection)
    }
    try {
      const found = await lookup(host, { all: true })
      const ip = (found.find(({ family }) => family === 4) ?? found[0]!).address
      await this.node.handle(PROTOCOL, onStream, { force: true })
      await this.node.listen(multiaddr(multiaddrOf({ host: ip, port })))
      const bound = this.node.getMultiaddrs()[0]!.getComponents()
      return formatAddress({ host: ip, port: Number(bound.find(({ code }) => code === CODE_TCP)!.value) })
    } catch (error) {
      throw listenFailure(address, error)
    }
  }

  acceptWebSocket(socket: MessageSocket): void {
    const signal = AbortSignal.timeout(GREETING_TIMEOUT_MS)
    // Whoever fails the handshake has had its socket closed, and nobody here is waiting for it.
    this.upgrade(socket, 'inbound', (wire) => this.node.services.handshakes.upgradeInbound(wire, { signal })).catch(
      () => {},
    )
  }

  protected async reach(address: string, signal: AbortSignal): Promise<PeerConnection> {
    const url = webSocketUrl(address)
    if (url) return this.reachOver(await openWebSocket(url, signal), signal)
    return this.node.services.dialer.dial(multiaddr(multiaddrOf(parseAddress(address))), { signal })
  }

  override async dial(address: string): Promise<Connection> {
    parseAddress(address)
    return super.dial(address)
  }
}

function closeIfUnused(peer: PeerConnection): void {
  const timer = setTimeout(() => {
    if (peer.streams.length === 0) wireOf(peer).destroy()
  }, GREETING_TIMEOUT_MS).unref()
  peer.addEventListener('close', () => clearTimeout(timer))
}
