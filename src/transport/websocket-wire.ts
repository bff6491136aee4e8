import type { ComponentLogger } from '@libp2p/interface'
import { AbstractMultiaddrConnection, type SendResult } from '@libp2p/utils'
import { multiaddr } from '@multiformats/multiaddr'
import type { MessageSocket } from '../protocol/connection.js'
import type { Wire } from './wire.js'

const BUFFER_BYTES = 256 * 1024
const POLL_MS = 2
/** libp2p wants an address, and behind a proxy the real one is not known. */
const ANYWHERE = '/ip4/0.0.0.0/tcp/0/ws'

/**
 * libp2p's WebSocket protocol, over a socket that is open already. Its own transport brings its own server, which checks
 * no Origin, and dials through no proxy.
 */
export class WebSocketWire extends AbstractMultiaddrConnection implements Wire {
  readonly released: Promise<void>
  private readonly socket: MessageSocket
  private messageBytes = 0
  private release!: () => void
  private poll: ReturnType<typeof setInterval> | undefined

  constructor(socket: MessageSocket, direction: 'inbound' | 'outbound', logger: ComponentLogger) {
    super({ direction, remoteAddr: multiaddr(ANYWHERE), log: logger.forComponent('covercast:websocket') })
    this.socket = socket
    this.released = new Promise((resolve) => (this.release = resolve))
    socket.binaryType = 'arraybuffer'
    socket.addEventListener('error', () => this.destroy())
    socket.addEventListener('close', () => this.destroy())
    socket.addEventListener('message', ({ data }) => this.receive(data))
  }

  get bytesRead(): number {
    return this.socket.carrier?.bytesRead ?? this.messageBytes
  }

  afterData(listener: () => void): void {
    this.socket.addEventListener('message', listener)
  }

  /** It does not wait for the other end to agree, which a dead one never would. */
  destroy(): void {
    clearInterval(this.poll)
    if (this.socket.carrier) this.socket.carrier.destroy()
    else this.socket.close()
    this.release()
    queueMicrotask(() => this.onTransportClosed())
  }

  sendData(data: { byteLength: number; subarray(): Uint8Array }): SendResult {
    this.socket.send(data.subarray())
    const canSendMore = this.socket.bufferedAmount < BUFFER_BYTES
    // A WebSocket does not say when it has drained.
    if (!canSendMore) this.poll ??= setInterval(() => this.checkDrained(), POLL_MS)
    return { sentBytes: data.byteLength, canSendMore }
  }

  sendReset(): void {
    this.destroy()
  }

  async sendClose(): Promise<void> {
    this.destroy()
  }

  sendPause(): void {
    this.socket.pause?.()
  }

  sendResume(): void {
    this.socket.resume?.()
  }

  private receive(data: unknown): void {
    try {
      if (!(data instanceof ArrayBuffer)) throw new Error('The message is not binary.')
      this.messageBytes += data.byteLength
      this.onData(new Uint8Array(data))
    } catch {
      this.destroy()
    }
  }

  private checkDrained(): void {
    if (this.socket.bufferedAmount > BUFFER_BYTES / 2) return
    clearInterval(this.poll)
    this.poll = undefined
    this.safeDispatchEvent('drain')
  }
}
