import type { Stream, StreamMessageEvent } from '@libp2p/interface'
import { takeOverWindow } from './internals.js'

export type Chunk = StreamMessageEvent['data']

/** The most that a sender may have in flight. A connection that is not being read holds at most twice this. */
export const WINDOW_LIMIT_BYTES = 4 * 1024 * 1024
/** Must stay below yamux's first window of 256 KB, or both ends would wait. */
const LEAST_GRANT_BYTES = 128 * 1024
const GRANTS_PER_WINDOW = 4

/**
 * A yamux stream's bytes, with backpressure. Yamux by itself renews the sender's window whenever anything arrives, read
 * or not, which piles data up without limit and answers every small frame with a packet. Here the window is renewed
 * only as bytes are taken, and in large steps.
 */
export class Inbox implements AsyncIterable<Chunk[]> {
  private chunks: Chunk[] = []
  private ended = false
  private wake: (() => void) | undefined
  private readonly renewWindow: () => number

  constructor(stream: Stream) {
    this.renewWindow = takeOverWindow(stream)
    stream.addEventListener('message', ({ data }) => {
      this.chunks.push(data)
      this.wake?.()
    })
  }

  /** Iteration stops once what has arrived is taken. */
  end(): void {
    // The stream hands over what came before it had a listener in a microtask.
    queueMicrotask(() => {
      this.ended = true
      this.wake?.()
    })
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Chunk[]> {
    let takenBytes = 0
    let grantBytes = LEAST_GRANT_BYTES
    while (this.chunks.length > 0 || !this.ended) {
      if (this.chunks.length === 0) await new Promise<void>((resolve) => (this.wake = resolve))
      this.wake = undefined
      const taken = this.chunks
      this.chunks = []
      for (const chunk of taken) takenBytes += chunk.byteLength
      if (takenBytes >= grantBytes && !this.ended) {
        takenBytes = 0
        grantBytes = Math.max(LEAST_GRANT_BYTES, this.renewWindow() / GRANTS_PER_WINDOW)
      }
      yield taken
    }
  }
}
