import type { Stream } from '@libp2p/interface'
import { encode } from 'it-length-prefixed'
import { FRAME_LIMIT_BYTES } from '../protocol/connection.js'
import { skipUnheardEvents } from './internals.js'

/** Small frames share a write, and so one pass of the cipher, up to about this size. */
const WRITE_BYTES = 32 * 1024

interface OutboxHandlers {
  drained(): void
  failed(error: Error): void
}

/** Frames waiting for a stream. It is given one write at a time, so that an urgent frame can still go first. */
export class Outbox {
  private readonly stream: Stream
  private readonly handlers: OutboxHandlers
  private readonly urgent: Buffer[] = []
  private readonly ordinary: Buffer[] = []
  private waitingBytes = 0
  private scheduled = false

  constructor(stream: Stream, handlers: OutboxHandlers) {
    this.stream = stream
    this.handlers = handlers
    skipUnheardEvents(stream)
  }

  get queuedBytes(): number {
    return this.waitingBytes + this.stream.writeBufferLength
  }

  push(frame: Buffer, urgent: boolean): void {
    const queue = urgent ? this.urgent : this.ordinary
    queue.push(frame)
    this.waitingBytes += frame.length
    this.schedule()
    // A full write gains nothing by waiting, and the receiver can work on it while the caller makes the next.
    if (this.waitingBytes >= WRITE_BYTES) this.write()
  }

  clear(): void {
    this.urgent.length = 0
    this.ordinary.length = 0
    this.waitingBytes = 0
  }

  /** Writes once the present task and its promises have run, and then reports if nothing is left. */
  schedule(): void {
    if (this.scheduled) return
    this.scheduled = true
    process.nextTick(this.flush)
  }

  private readonly resume = (): void => this.schedule()

  private readonly flush = (): void => {
    this.write()
    this.scheduled = false
    if (this.queuedBytes === 0) this.handlers.drained()
  }

  private write(): void {
    try {
      while (this.stream.writeBufferLength === 0 && this.urgent.length + this.ordinary.length > 0) {
        const frames = takeWrite(this.urgent.length > 0 ? this.urgent : this.ordinary)
        for (const frame of frames) this.waitingBytes -= frame.length
        const options = { maxDataLength: FRAME_LIMIT_BYTES }
        this.stream.send(
          frames.length === 1 ? encode.single(frames[0]!, options) : Buffer.concat([...encode(frames, options)]),
        )
      }
      if (this.stream.writeBufferLength > 0) this.stream.addEventListener('idle', this.resume, { once: true })
    } catch (error) {
      this.handlers.failed(error as Error)
    }
  }
}

function takeWrite(queue: Buffer[]): Buffer[] {
  let count = 1
  for (let bytes = queue[0]!.length; count < queue.length; count++) {
    bytes += queue[count]!.length
    if (bytes > 2 * WRITE_BYTES) break
  }
  return queue.splice(0, count)
}
