/** What carries a libp2p connection: a TCP socket or a WebSocket. */
export interface Wire {
  readonly bytesRead: number
  /** Resolves when it has closed. */
  readonly released: Promise<void>
  /** Calls the listener each time that libp2p has been handed bytes. */
  afterData(listener: () => void): void
  /** The safe way to end a connection: libp2p's own `abort` throws if it is already half closed. */
  destroy(): void
}
