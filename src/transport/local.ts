import type { Connection, ConnectionHandlers, Transport } from '../protocol/connection.js'
import { Queue } from '../protocol/queue.js'

/** The `remoteId` of a connection from within the process. No libp2p identity is spelt like it. */
export const LOCAL_ID = 'local'

/** One end of a connection within a process, over which gateways are clients like any other. */
class LocalConnection implements Connection {
  readonly remoteId = LOCAL_ID
  queuedBytes = 0
  receivedBytes = 0
  other!: LocalConnection
  private readonly inbox = new Queue<Buffer>()
  private handlers: ConnectionHandlers | undefined
  private ending: { error?: Error } | undefined
  private paused = false
  private scheduled = false

  start(handlers: ConnectionHandlers): void {
    this.handlers = handlers
    this.schedule()
  }

  send(frame: Buffer): void {
    if (this.ending) return
    this.queuedBytes += frame.length
    this.other.receivedBytes += frame.length
    this.other.inbox.push(frame)
    this.other.schedule()
  }

  pause(): void {
    this.paused = true
  }

  resume(): void {
    this.paused = false
    this.schedule()
  }

  close(error?: Error): void {
    while (this.inbox.length > 0) this.inbox.shift()
    for (const end of [this, this.other]) end.ending ??= { error }
    this.resume()
    this.other.schedule()
  }

  abort(error: Error): void {
    this.close(error)
  }

  private schedule(): void {
    if (this.scheduled) return
    this.scheduled = true
    queueMicrotask(() => this.deliver())
  }

  private deliver(): void {
    this.scheduled = false
    const { handlers, inbox, other } = this
    if (!handlers) return
    const hadFrames = inbox.length > 0
    while (inbox.length > 0 && !this.paused) {
      const frame = inbox.shift()!
      other.queuedBytes -= frame.length
      handlers.frame(frame)
    }
    if (inbox.length > 0) return
    if (this.ending) {
      this.handlers = undefined
      handlers.closed(this.ending.error)
    } else if (hadFrames) other.handlers?.drained()
  }
}

/** What a client needs to reach the broker in its own process. `accept` throws once that broker has stopped. */
export function localTransport(accept: (connection: Connection) => void): Pick<Transport, 'dial' | 'stop'> {
  return {
    async dial() {
      const near = new LocalConnection()
      const far = new LocalConnection()
      near.other = far
      far.other = near
      accept(far)
      return near
    },
    async stop() {},
  }
}
