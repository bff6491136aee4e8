import type { Clock } from '../../src/protocol/clock.js'
import type { Timeline } from './timeline.js'

export const START_MS = Date.UTC(2025, 0, 1)

/** A machine's name and the error of its wall clock, which outlast any one process. */
export interface Machine {
  readonly name: string
  skewMs: number
  /** How often it has lost power. */
  readonly powerCuts?: number
}

/** One run of a program. Everything that wakes it goes through `run`, so that it can be frozen or killed. */
export class FakeProcess implements Clock {
  readonly machine: Machine
  readonly boot: Clock['boot']
  alive = true
  private readonly timeline: Timeline
  private readonly startedMs: number
  private missed: (() => void)[] | undefined

  constructor(timeline: Timeline, machine: Machine) {
    this.timeline = timeline
    this.machine = machine
    this.startedMs = timeline.nowMs
    this.boot = { id: `${machine.name} ${machine.powerCuts}`, uptimeMs: this.startedMs }
  }

  now(): number {
    return Math.floor(START_MS + this.timeline.nowMs + this.machine.skewMs)
  }

  monotonic(): number {
    return this.timeline.nowMs - this.startedMs
  }

  after(delayMs: number, task: () => void): () => void {
    let cancelled = false
    // As in Node, where a delay that is too short, too long or no number at all is 1 ms.
    const realDelayMs = delayMs >= 1 && delayMs < 2 ** 31 ? delayMs : 1
    const cancel = this.later(realDelayMs, () => cancelled || task())
    return () => {
      cancelled = true
      cancel()
    }
  }

  soon(task: () => void): void {
    this.later(0, task)
  }

  later(delayMs: number, task: () => void): () => void {
    return this.timeline.after(delayMs, () => this.run(task))
  }

  /** Never resolves if the process is killed first. */
  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.later(delayMs, resolve))
  }

  run(task: () => void): void {
    if (this.missed) this.missed.push(task)
    else if (this.alive) task()
  }

  freeze(): void {
    this.missed ??= []
  }

  thaw(): void {
    const missed = this.missed ?? []
    this.missed = undefined
    for (const task of missed) this.soon(task)
  }

  kill(): void {
    this.alive = false
    this.missed = undefined
  }
}
