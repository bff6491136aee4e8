import type { Clock } from '../../protocol/clock.js'

const LONGEST_SLEEP_MS = 3_600_000

/** Rings no later than it is asked to. An earlier setting is left to ring, which costs less than a new timer for every event. */
export class Alarm {
  private atMs = Infinity
  private cancelTimer: (() => void) | undefined

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  /** `atMs` is monotonic time, and may be Infinity. */
  ringBy(atMs: number): void {
    if (atMs >= this.atMs) return
    this.cancel()
    this.atMs = atMs
    const delayMs = Math.min(Math.max(Math.ceil(atMs - this.clock.monotonic()), 1), LONGEST_SLEEP_MS)
    this.cancelTimer = this.clock.after(delayMs, () => {
      this.atMs = Infinity
      this.ring()
    })
  }

  cancel(): void {
    this.cancelTimer?.()
    this.atMs = Infinity
  }
}
