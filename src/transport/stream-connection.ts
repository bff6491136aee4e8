import type { Connection as PeerConnection, Stream } from '@libp2p/interface'
import { pipe } from 'it-pipe'
import { type Connection, type ConnectionHandlers, FRAME_LIMIT_BYTES } from '../protocol/connection.js'
import { FrameSplitter, tooLarge } from './frame-splitter.js'
import { type Chunk, Inbox } from './inbox.js'
import { wireOf } from './internals.js'
import { Outbox } from './outbox.js'
import { WebSocketWire } from './websocket-wire.js'
import type { Wire } from './wire.js'

const CLOSE_TIMEOUT_MS = 1000

/** Length-prefixed frames on the one stream of a libp2p connection. */
export class StreamConnection implements Connection {
  readonly remoteId: string
  readonly isWebSocket: boolean
  /** Resolves when the socket has closed. */
  readonly released: Promise<void>
  private readonly stream: Stream
  private readonly wire: Wire
  private readonly inbox: Inbox
  private readonly outbox: Outbox
  private handlers: ConnectionHandlers | undefined
  private sending = true
  private receiving = true
  private paused = false
  private wake: (() => void) | undefined
  private closeTimer: NodeJS.Timeout | undefined
  private error: Error | undefined

  constructor(peer: PeerConnection, stream: Stream) {
    this.stream = stream
    this.remoteId = peer.remotePeer.toString()
    this.wire = wireOf(peer)
    this.isWebSocket = this.wire instanceof WebSocketWire
    this.inbox = new Inbox(stream)
    this.outbox = new Outbox(stream, { drained: () => this.drained(), failed: (error) => this.abort(error) })
    this.released = this.wire.released
    void this.released.then(() => this.hangUp())
    peer.addEventListener('close', ({ error }) => {
      this.error ??= error
    })
    stream.addEventListener('remoteCloseWrite', () => this.hangUp())
    stream.addEventListener('close', ({ error }) => this.hangUp(error))
    if (stream.remoteWriteStatus !== 'writable') this.hangUp()
  }

  get queuedBytes(): number {
    return this.outbox.queuedBytes
  }

  get receivedBytes(): number {
    return this.wire.bytesRead
  }

  start(handlers: ConnectionHandlers): void {
    this.handlers = handlers
    void pipe(this.inbox, (arrivals) => this.deliver(arrivals, handlers))
      .catch((error: Error) => this.abort(error))
      .then(() => this.released)
      .then(() => {
        this.handlers = undefined
        handlers.closed(this.error)
      })
  }

  send(frame: Buffer, urgent = false): void {
    if (!this.sending) return
    if (frame.length > FRAME_LIMIT_BYTES) this.abort(tooLarge(frame.length))
    else this.outbox.push(frame, urgent)
  }

  pause(): void {
    this.paused = true
  }

  resume(): void {
    this.paused = false
    this.wake?.()
  }

  close(): void {
    this.stopReceiving()
    if (!this.sending) return
    this.sending = false
    this.closeTimer = setTimeout(() => this.hangUp(), CLOSE_TIMEOUT_MS)
    this.outbox.schedule()
  }

  abort(error: Error): void {
    this.stopReceiving()
    this.hangUp(error)
  }

  private async deliver(arrivals: AsyncIterable<Chunk[]>, handlers: ConnectionHandlers): Promise<void> {
    const splitter = new FrameSplitter()
    for await (const chunks of arrivals) {
      for (const frame of splitter.split(chunks)) {
        while (this.paused && this.receiving) await new Promise<void>((resolve) => (this.wake = resolve))
        if (this.receiving) handlers.frame(frame)
      }
    }
  }

  private drained(): void {
    if (this.sending) this.handlers?.drained()
    // The other end hangs up when it sees this. Were we to do so first, a reset could overtake our last frames.
    else if (this.stream.status === 'open') this.stream.close().catch(() => this.hangUp())
  }

  private stopReceiving(): void {
    this.receiving = false
    this.wake?.()
  }

  /** Closes the socket. Frames that have arrived are still handed over. */
  private hangUp(error?: Error): void {
    this.error ??= error
    this.sending = false
    clearTimeout(this.closeTimer)
    this.outbox.clear()
    this.inbox.end()
    this.wire.destroy()
  }
}
