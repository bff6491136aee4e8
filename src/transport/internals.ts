// What libp2p has no setting or interface for. This is why package.json names exact versions of its packages.
import type { Socket } from 'node:net'
import type { Connection as PeerConnection, Startable, Stream } from '@libp2p/interface'

interface Bytes extends Iterable<Uint8Array> {
  byteLength: number
  get(index: number): number
}

interface Layers {
  /** TCP. */
  maConn: { socket: Socket; sendData(data: Bytes): { sentBytes: number; canSendMore: boolean } }
  /** Yamux, and Noise under it. */
  muxer: {
    decoder: { buffer: Bytes }
    maConn: { decoder: { lengthDecoder(data: Bytes): number }; maxWriteBufferLength?: number }
  }
}

interface Components {
  connectionManager: { connectionPruner: Startable }
  addressManager: { _updatePeerStoreAddresses: Startable }
}

/** Destroying this is the safe way to end a connection: libp2p's own `abort` throws if it is already half closed. */
export function socketOf(peer: PeerConnection): Socket {
  return (peer as unknown as Layers).maConn.socket
}

/** Takes two costs off every message. */
export function streamline(peer: PeerConnection): void {
  const { maConn: tcp, muxer } = peer as unknown as Layers
  const { socket } = tcp
  // Left alone, a message's length, header, body and tag are written apart, and each is a packet that wakes the receiver.
  tcp.sendData = (data) => {
    socket.cork()
    for (const piece of data) socket.write(piece)
    socket.uncork()
    return { sentBytes: data.byteLength, canSendMore: socket.writableLength < socket.writableHighWaterMark }
  }
  // Noise's own throws to say that no more has come, which is a quarter of a small frame's cost. Any length says the same.
  muxer.maConn.decoder.lengthDecoder = (data) => (data.byteLength < 2 ? 1 : data.get(0) * 256 + data.get(1))
}

/**
 * Closes a connection that makes yamux hold more than `limitBytes`. It would gather all of a message that claims 4 GB
 * before it checked the window, and queue answers to pings for a caller that never reads them.
 */
export function limitBuffers(peer: PeerConnection, limitBytes: number): void {
  const { maConn, muxer } = peer as unknown as Layers
  muxer.maConn.maxWriteBufferLength = limitBytes
  maConn.socket.on('data', () => {
    if (muxer.decoder.buffer.byteLength > limitBytes) maConn.socket.destroy()
  })
}

/** Stops yamux from renewing the sender's window by itself, and returns the function that does so. */
export function takeOverWindow(stream: Stream): () => void {
  const yamux = stream as Stream & { sendWindowUpdate(): void }
  const renew = yamux.sendWindowUpdate.bind(yamux)
  yamux.sendWindowUpdate = () => {}
  return renew
}

/** A libp2p service that ends two kinds of background work. */
export function withoutChores(components: object): Startable {
  const { connectionManager, addressManager } = components as Components
  return {
    start() {},
    // At each new connection the pruner lists all the others, in time that grows with the square of their number.
    afterStart: () => connectionManager.connectionPruner.stop(),
    stop() {},
    // Closing a listener sets a timer, which would keep the process alive for a second.
    afterStop: () => addressManager._updatePeerStoreAddresses.stop(),
  }
}
