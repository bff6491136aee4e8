import type { Socket } from 'node:net'
import type { Connection as PeerConnection } from '@libp2p/interface'

/** The part of @libp2p/tcp's connection that libp2p's interfaces leave out. */
interface TcpConnection {
  socket: Socket
  sendData(data: Iterable<Uint8Array> & { byteLength: number }): { sentBytes: number; canSendMore: boolean }
}

function tcpOf(peer: PeerConnection): TcpConnection {
  return (peer as unknown as { maConn: TcpConnection }).maConn
}

/** Destroying this is the safe way to end a connection: libp2p's own `abort` throws if it is already half closed. */
export function socketOf(peer: PeerConnection): Socket {
  return tcpOf(peer).socket
}

/**
 * Sends each message with one system call. Left alone, libp2p writes a message's length, header, body and tag apart,
 * and each is a packet that wakes the receiver.
 */
export function gatherWrites(peer: PeerConnection): void {
  const socket = socketOf(peer)
  tcpOf(peer).sendData = (data) => {
    socket.cork()
    for (const piece of data) socket.write(piece)
    socket.uncork()
    return { sentBytes: data.byteLength, canSendMore: socket.writableLength < socket.writableHighWaterMark }
  }
}
