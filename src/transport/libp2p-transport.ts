import { lookup } from 'node:dns/promises'
import type { Connection as PeerConnection, Stream } from '@libp2p/interface'
import { CODE_TCP, multiaddr } from '@multiformats/multiaddr'
import type { Connection, Transport } from '../protocol/connection.js'
import { formatAddress, multiaddrOf, parseAddress } from './address.js'
import { DialWatch, GREETING_TIMEOUT_MS } from './dial-watch.js'
import { dialFailure, listenFailure } from './failures.js'
import { socketOf } from './internals.js'
import { createNode, type Libp2pNode } from './libp2p-node.js'
import { StreamConnection } from './stream-connection.js'

export { generateIdentity } from './libp2p-node.js'

export const PROTOCOL = '/covercast/1'

/** Connections over TCP, encrypted with Noise. With no `privateKey`, the identity lasts as long as the transport. */
export async function createTransport({
  privateKey,
}: {
  privateKey?: Uint8Array
} = {}): Promise<Transport & { identity: string }> {
  return new Libp2pTransport(await createNode(privateKey))
}

class Libp2pTransport implements Transport {
  /** What the other end of a connection sees as its `remoteId`. */
  readonly identity: string
  private readonly node: Libp2pNode
  private readonly connections = new Set<StreamConnection>()
  private readonly dials = new Set<DialWatch>()
  private stopping: Promise<void> | undefined

  constructor(node: Libp2pNode) {
    this.node = node
    this.identity = node.peerId.toString()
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

  async dial(address: string): Promise<Connection> {
    const target = multiaddrOf(parseAddress(address))
    const dial = new DialWatch(target)
    const { signal } = dial
    let peer: PeerConnection | undefined
    this.dials.add(dial)
    if (this.stopping) dial.abort(stopped())
    try {
      peer = await this.node.services.dialer.dial(multiaddr(target), { signal })
      dial.answered()
      const stream = await peer.newStream(PROTOCOL, { signal })
      dial.answered()
      signal.throwIfAborted()
      return this.adopt(peer, stream)
    } catch (error) {
      if (peer) socketOf(peer).destroy()
      throw dialFailure(address, signal.aborted ? signal.reason : error)
    } finally {
      dial.end()
      this.dials.delete(dial)
    }
  }

  stop(): Promise<void> {
    this.stopping ??= this.closeAll()
    return this.stopping
  }

  private async closeAll(): Promise<void> {
    for (const dial of this.dials) dial.abort(stopped())
    for (const connection of this.connections) connection.close()
    await Promise.all([...this.connections].map(({ released }) => released))
    await this.node.stop()
  }

  private adopt(peer: PeerConnection, stream: Stream): StreamConnection {
    const connection = new StreamConnection(peer, stream)
    this.connections.add(connection)
    void connection.released.then(() => this.connections.delete(connection))
    return connection
  }
}

function closeIfUnused(peer: PeerConnection): void {
  const timer = setTimeout(() => {
    if (peer.streams.length === 0) socketOf(peer).destroy()
  }, GREETING_TIMEOUT_MS).unref()
  peer.addEventListener('close', () => clearTimeout(timer))
}

function stopped(): Error {
  return new Error('this end has stopped')
}
