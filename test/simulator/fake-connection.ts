import { type Connection, type ConnectionHandlers, FRAME_LIMIT_BYTES } from '../../src/protocol/connection.js'
import { Queue } from '../../src/protocol/queue.js'
import type { FakeProcess } from './fake-process.js'
import type { Wire } from './wire.js'

/** What the system's buffers take before a sender has to queue. */
const WINDOW_BYTES = 256 * 1024
const CLOSE_TIMEOUT_MS = 1000

/** One end of a connection. As with TCP, frames are lost only together with the connection. */
export class FakeConnection implements Connection {
  readonly remoteId: string
  readonly process: FakeProcess
  other!: FakeConnection
  queuedBytes = 0
  receivedBytes = 0
  private readonly wire: Wire
  private readonly urgent = new Queue<Buffer>()
  private readonly ordinary = new Queue<Buffer>()
  private inbox = new Queue<Buffer>()
  private handlers: ConnectionHandlers | undefined
  private unreadBytes = 0
  private state: 'open' | 'closing' | 'ended' = 'open'
  private error: Error | undefined
  private paused = false
  private writeScheduled = false
  private readScheduled = false

  constructor(process: FakeProcess, wire: Wire, remoteId: string) {
    this.process = process
    this.wire = wire
    this.remoteId = remoteId
  }

  get ended(): boolean {
    return this.state === 'ended'
  }

  start(handlers: ConnectionHandlers): void {
    this.handlers = handlers
    this.scheduleRead()
  }

  send(frame: Buffer, urgent = false): void {
    if (frame.length > FRAME_LIMIT_BYTES) this.abort(new Error('The frame is over the limit'))
    if (this.state !== 'open') return
    const queue = urgent ? this.urgent : this.ordinary
    queue.push(frame)
    this.queuedBytes += frame.length
    this.scheduleWrite()
  }

  pause(): void {
    this.paused = true
  }

  resume(): void {
    this.paused = false
    this.scheduleRead()
  }

  close(): void {
    this.dropInbox()
    if (this.state !== 'open') return
    this.state = 'closing'
    this.scheduleWrite()
    this.process.after(CLOSE_TIMEOUT_MS, () => this.hangUp())
  }

  abort(error: Error): void {
    this.dropInbox()
    this.hangUp(error)
  }

  /** Ends this side, and tells the other behind what is already on the wire. */
  hangUp(error?: Error): void {
    if (this.ended) return
    this.end(error)
    this.wire.carry(0, () => this.other.end())
  }

  /** Ends this side, and tells the other nothing. What is still on its way here is lost. */
  end(error?: Error): void {
    if (this.ended) return
    this.state = 'ended'
    this.error = error
    this.queuedBytes = 0
    this.scheduleRead()
  }

  private dropInbox(): void {
    this.inbox = new Queue()
    this.scheduleRead()
  }

  private scheduleWrite(): void {
    if (this.writeScheduled) return
    this.writeScheduled = true
    this.process.soon(() => {
      this.writeScheduled = false
      this.write()
    })
  }

  private write(): void {
    while (!this.ended && this.unreadBytes < WINDOW_BYTES) {
      const frame = this.urgent.shift() ?? this.ordinary.shift()
      if (!frame) break
      this.queuedBytes -= frame.length
      this.unreadBytes += frame.length
      this.wire.carryFrame(frame, (bytes, whole) => this.other.arrive(bytes, whole))
    }
    if (this.urgent.length + this.ordinary.length > 0) return
    if (this.state === 'closing') this.hangUp()
    else if (this.state === 'open') this.handlers?.drained()
  }

  private arrive(bytes: number, frame: Buffer | undefined): void {
    if (this.state !== 'open') return
    this.process.run(() => {
      this.receivedBytes += bytes
    })
    if (!frame) return
    this.inbox.push(frame)
    this.scheduleRead()
  }

  private scheduleRead(): void {
    if (this.readScheduled) return
    this.readScheduled = true
    this.process.soon(() => {
      this.readScheduled = false
      this.read()
    })
  }

  private read(): void {
    const { handlers, other } = this
    if (!handlers) return
    if (this.inbox.length === 0 && this.ended) {
      this.handlers = undefined
      handlers.closed(this.error)
    }
    while (!this.paused && this.inbox.length > 0) {
      const frame = this.inbox.shift()!
      other.unreadBytes -= frame.length
      if (other.queuedBytes > 0) other.scheduleWrite()
      if (this.ended) this.scheduleRead()
      // Hanging up and dialling again would hide a bug that has only thrown.
      if (frame[0] === 0 && frame.includes('"internal"')) throw new Error(`A line was closed by a bug: ${frame}`)
      handlers.frame(frame)
    }
  }
}
