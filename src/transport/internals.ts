// What libp2p has no setting or interface for. This is why package.json names exact versions of its packages.
import type { Socket } from 'node:net'
import type { Connection as PeerConnection, Startable, Stream } from '@libp2p/interface'
import type { SendResult } from '@libp2p/utils'
import { WebSocketWire } from './websocket-wire.js'
import type { Wire } from './wire.js'

interface Bytes extends Iterable<Uint8Array> {
  byteLength: number
  get(index: number): number
  subarray(): Uint8Array
}

type Emitter = Pick<Stream, 'listenerCount' | 'safeDispatchEvent'>

interface Layers {
  maConn: Emitter & (WebSocketWire | { socket: Socket; sendData(data: Bytes): SendResult })
  /** Yamux, and Noise under it. */
  muxer: {
    decoder: { buffer: Bytes }
    maConn: Emitter & { decoder: { lengthDecoder(data: Bytes): number }; maxWriteBufferLength?: number }
  }
}

interface Components {
  connectionManager: { connectionPruner: Startable }
  addressManager: { _updatePeerStoreAddresses: Startable }
}

export function wireOf(peer: PeerConnection): Wire {
  const { maConn } = peer as unknown as Layers
  if (maConn instanceof WebSocketWire) return maConn
  const { socket } = maConn
  return {
    get bytesRead() {
      return socket.bytesRead
    },
    get released() {
      return new Promise<void>((resolve) => (socket.closed ? resolve() : socket.once('close', () => resolve())))
    },
    afterData: (listener) => void socket.on('data', listener),
    destroy: () => void socket.destroy(),
  }
}

/** Up to this size, copying a message's pieces together costs less than writing them as several. */
const JOINED_BYTES = 4096

/** Each layer would make an event after every write, whether or not anyone listens. */
export function skipUnheardEvents(layer: Emitter): void {
  const dispatch = layer.safeDispatchEvent.bind(layer)
  layer.safeDispatchEvent = (type, detail) => layer.listenerCount(type) === 0 || dispatch(type, detail)
}

/** Takes some costs off every message. */
export function streamline(peer: PeerConnection): void {
  const { maConn: tcp, muxer } = peer as unknown as Layers
  // Noise's own throws to say that no more has come, which is a quarter of a small frame's cost. Any length says the same.
  muxer.maConn.decoder.lengthDecoder = (data) => (data.byteLength < 2 ? 1 : data.get(0) * 256 + data.get(1))
  skipUnheardEvents(muxer.maConn)
  skipUnheardEvents(tcp)
  if (tcp instanceof WebSocketWire) return
  const { socket } = tcp
  // Left alone, a message's length, header, body and tag are written apart, and each is a packet that wakes the receiver.
  tcp.sendData = (data) => {
    if (data.byteLength <= JOINED_BYTES) socket.write(data.subarray())
    else {
      socket.cork()
      for (const piece of data) socket.write(piece)
      socket.uncork()
    }
    return { sentBytes: data.byteLength, canSendMore: socket.writableLength < socket.writableHighWaterMark }
  }
}

/**
 * Closes a connection that makes yamux hold more than `limitBytes`. It would gather all of a message that claims 4 GB
 * before it checked the window, and queue answers to pings for a caller that never reads them.
 */
export function limitBuffers(peer: PeerConnection, limitBytes: number): void {
  const { muxer } = peer as unknown as Layers
  const wire = wireOf(peer)
  muxer.maConn.maxWriteBufferLength = limitBytes
  wire.afterData(() => {
    if (muxer.decoder.buffer.byteLength > limitBytes) wire.destroy()
  })
}

/**
 * Yamux doubles a window that is renewed within four round trips. Nearby, those are over before either end has had its
 * turn on a processor, and the window would stay at 256 KB.
 */
const LEAST_ROUND_TRIP_MS = 10

/** Stops yamux from renewing the sender's window by itself. What is returned does so, and gives the window's size. */
export function takeOverWindow(stream: Stream): () => number {
  const yamux = stream as Stream & { recvWindow: number; getRTT(): number; sendWindowUpdate(): void }
  const { sendWindowUpdate, getRTT } = yamux
  yamux.sendWindowUpdate = () => {}
  yamux.getRTT = () => Math.max(getRTT(), LEAST_ROUND_TRIP_MS)
  return () => {
    sendWindowUpdate.call(yamux)
    return yamux.recvWindow
  }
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
