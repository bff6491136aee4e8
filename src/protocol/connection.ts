export interface ConnectionHandlers {
  /** One whole frame. The bytes are the receiver's to keep. */
  frame(bytes: Buffer): void
  /** The send queue has emptied. */
  drained(): void
  /** Called once, whichever side closed, and never from inside `send` or `close`. No frame follows. */
  closed(error?: Error): void
}

/** An ordered, encrypted stream of frames between two processes. */
export interface Connection {
  /** The identity that the other end proved. */
  readonly remoteId: string
  /** One that was accepted has come through the HTTP server, and so over TLS or loopback. */
  readonly isWebSocket?: boolean
  /** Bytes given to `send` that have not left yet. The sender must keep this bounded. */
  readonly queuedBytes: number
  /** Grows with any traffic, part frames too, so that a slow link is not taken for a dead one. */
  readonly receivedBytes: number
  /** No frame is handed over before this is called. */
  start(handlers: ConnectionHandlers): void
  /** Never throws. An urgent frame goes ahead of queued frames that are not. */
  send(frame: Buffer, urgent?: boolean): void
  pause(): void
  resume(): void
  /** Sends what is queued, within a short time, then closes. */
  close(): void
  /** Closes at once. */
  abort(error: Error): void
}

/** An open WebSocket: a browser's, or that of the `ws` package. */
export interface MessageSocket {
  binaryType: string
  readonly bufferedAmount: number
  /** The socket under it, where that can be had. */
  readonly carrier?: { readonly bytesRead: number; destroy(): void }
  addEventListener(kind: 'message', listener: (event: { data: unknown }) => void): void
  addEventListener(kind: 'close' | 'error', listener: () => void): void
  send(data: Uint8Array): void
  close(): void
  pause?(): void
  resume?(): void
}

export interface Transport {
  /** Resolves with the `host:port` that is really in use. */
  listen(address: string, accept: (connection: Connection) => void): Promise<string>
  /** Takes a caller from the HTTP server, as if it had come to the address that is listened on. */
  acceptWebSocket?(socket: MessageSocket): void
  /** Always makes a new connection, and gives up by itself where nothing answers. */
  dial(address: string): Promise<Connection>
  stop(): Promise<void>
}

export const FRAME_LIMIT_BYTES = 32 * 1024 * 1024
