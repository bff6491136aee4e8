import TinyQueue from 'tinyqueue'

interface Step {
  atMs: number
  order: number
  task: (() => void) | undefined
}

const STEPS_PER_BREATH = 5000
const STEPS_PER_INSTANT = 2_000_000

/** Simulated time. Tasks run one at a time, and all promises that one task settles run before the next task. */
export class Timeline {
  nowMs = 0
  steps = 0
  private readonly queue = new TinyQueue<Step>([], (a, b) => a.atMs - b.atMs || a.order - b.order)
  private order = 0
  private running = false

  at(atMs: number, task: () => void): () => void {
    const step: Step = { atMs: Math.max(atMs, this.nowMs), order: this.order++, task }
    this.queue.push(step)
    return () => {
      step.task = undefined
    }
  }

  after(delayMs: number, task: () => void): () => void {
    return this.at(this.nowMs + delayMs, task)
  }

  /** Runs until `done` holds, for at most `limitMs`, and says whether it does. What a task throws ends the run. */
  async runUntil(done: () => boolean, limitMs: number): Promise<boolean> {
    if (this.running) throw new Error('The simulation is already running: await one step before the next')
    this.running = true
    try {
      return await this.loop(done, this.nowMs + limitMs)
    } finally {
      this.running = false
    }
  }

  private async loop(done: () => boolean, endMs: number): Promise<boolean> {
    for (let stepsNow = 0; ; stepsNow++) {
      // From a microtask, the next tick comes only when no other microtask is left.
      await new Promise((resolve) =>
        this.steps++ % STEPS_PER_BREATH === 0 ? setImmediate(resolve) : queueMicrotask(() => process.nextTick(resolve)),
      )
      if (done()) return true
      while (this.queue.length > 0 && !this.queue.peek()!.task) this.queue.pop()
      const next = this.queue.peek()
      if (!next || next.atMs > endMs) break
      if (next.atMs > this.nowMs) stepsNow = 0
      else if (stepsNow > STEPS_PER_INSTANT) throw new Error('Something keeps running without letting time pass')
      this.queue.pop()
      this.nowMs = next.atMs
      next.task!()
    }
    this.nowMs = endMs
    return done()
  }
}
