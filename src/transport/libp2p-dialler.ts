import type { Connection as PeerConnection, Stream } from '@libp2p/interface'
import type { Connection, MessageSocket } from '../protocol/connection.js'
import { DialWatch } from './dial-watch.js'
import { dialFailure } from './failures.js'
import { wireOf } from './internals.js'
import type { Libp2pNode } from './libp2p-node.js'
import { StreamConnection } from './stream-connection.js'
import { WebSocketWire } from './websocket-wire.js'

export const PROTOCOL = '/covercast/1'

/** The part of a transport that is the same on Node and in a browser. */
export abstract class Libp2pDialler {
  /** What the other end of a connection sees as its `remoteId`. */
  readonly identity: string
  protected readonly node: Libp2pNode
  protected stopping: Promise<void> | undefined
  private readonly connections = new Set<StreamConnection>()
  private readonly dials = new Set<DialWatch>()
  private readonly greeting = new Set<WebSocketWire>()

  constructor(node: Libp2pNode) {
    this.node = node
    this.identity = node.peerId.toString()
  }

  protected abstract reach(address: string, signal: AbortSignal): Promise<PeerConnection>

  async dial(address: string): Promise<Connection> {
    const dial = new DialWatch(address)
    const { signal } = dial
    let peer: PeerConnection | undefined
    this.dials.add(dial)
    if (this.stopping) dial.abort(stopped())
    try {
      peer = await this.reach(address, signal)
      dial.answered()
      const stream = await peer.newStream(PROTOCOL, { signal })
      dial.answered()
      signal.throwIfAborted()
      return this.adopt(peer, stream)
    } catch (error) {
      if (peer) wireOf(peer).destroy()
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

  protected reachOver(socket: MessageSocket, signal: AbortSignal): Promise<PeerConnection> {
    return this.upgrade(socket, 'outbound', (wire) => this.node.services.handshakes.upgradeOutbound(wire, { signal }))
  }

  /** Runs libp2p's handshake over an open WebSocket. */
  protected async upgrade<Upgraded>(
    socket: MessageSocket,
    direction: 'inbound' | 'outbound',
    shake: (wire: WebSocketWire) => Promise<Upgraded>,
  ): Promise<Upgraded> {
    const wire = new WebSocketWire(socket, direction, this.node.logger)
    this.greeting.add(wire)
    try {
      if (this.stopping) throw stopped()
      return await shake(wire)
    } catch (error) {
      wire.destroy()
      throw error
    } finally {
      this.greeting.delete(wire)
    }
  }

  protected adopt(peer: PeerConnection, stream: Stream): StreamConnection {
    const connection = new StreamConnection(peer, stream)
    this.connections.add(connection)
    void connection.released.then(() => this.connections.delete(connection))
    return connection
  }

  private async closeAll(): Promise<void> {
    for (const dial of this.dials) dial.abort(stopped())
    for (const wire of this.greeting) wire.destroy()
    for (const connection of this.connections) connection.close()
    await Promise.all([...this.connections].map(({ released }) => released))
    await this.node.stop()
  }
}

function stopped(): Error {
  return new Error('this end has stopped')
}
