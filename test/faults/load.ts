import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Client } from '../../src/client/client.js'

const BURST = 50
const PAUSE_MS = 10

export async function until(condition: () => unknown, what: string): Promise<void> {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(5)) {
    assert(Date.now() < deadline, `Gave up waiting for ${what}`)
  }
}

/** A steady stream of numbered events, of which a subscriber wants those that are even. */
export class Load {
  published = 0
  acknowledged = 0
  readonly received: number[] = []
  private failure: unknown
  private timer: NodeJS.Timeout | undefined

  async start(publisher: Client, subscriber: Client): Promise<void> {
    const fail = (error: unknown): void => {
      this.failure ??= error
    }
    const subscription = await subscriber.subscribe<{ n: number }>('readings', 'even = true')
    const read = async (): Promise<void> => {
      for await (const { data } of subscription) this.received.push(data.n)
    }
    read().catch(fail)
    this.timer = setInterval(() => {
      for (let count = 0; count < BURST; count++) {
        const n = this.published++
        publisher.publish('readings', { n, even: n % 2 === 0 }).then(() => this.acknowledged++, fail)
      }
    }, PAUSE_MS)
  }

  /** Waits until an event published after this call has been delivered. */
  flowing(): Promise<void> {
    const mark = this.published
    return this.reach(() => this.received.at(-1)! >= mark, 'delivery to go on')
  }

  pause(): void {
    clearInterval(this.timer)
  }

  /** Throws unless all was acknowledged, and each wanted event came once and in order. */
  async finish(): Promise<void> {
    this.pause()
    const done = (): boolean => this.acknowledged === this.published && this.received.at(-1) === this.published - 2
    await this.reach(done, 'the last event')
    const wrong = this.received.findIndex((n, index) => n !== index * 2)
    assert(wrong < 0, `Event ${this.received[wrong]} came in place of ${wrong * 2}`)
  }

  private async reach(condition: () => boolean, what: string): Promise<void> {
    await until(() => this.failure || condition(), what)
    if (this.failure) throw this.failure
  }
}
