/** Time and scheduling, handed in so that tests can run many brokers on a simulated clock. */
export interface Clock {
  /** Wall time in whole milliseconds since the epoch. It may step either way. */
  now(): number
  /** Milliseconds from an arbitrary start. It never steps. */
  monotonic(): number
  /** Where known, which run of the machine this is, and how long that had lasted when `monotonic` gave 0. */
  readonly boot?: { readonly id: string; readonly uptimeMs: number }
  /** Runs `task` once after the delay, and returns a function that cancels it. */
  after(delayMs: number, task: () => void): () => void
  /** Runs `task` once the I/O that is ready now has been handled. */
  soon(task: () => void): void
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(delayMs, task) {
    const timer = setTimeout(task, delayMs)
    return () => clearTimeout(timer)
  },
  soon: (task) => void setImmediate(task),
}

/** Awaiting this lets the I/O that is ready go first, so that long work holds up nobody. */
export function giveWay(clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.soon(resolve))
}

export function sleep(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve))
}

/** Runs `task` at each interval until the returned function is called. */
export function every(clock: Clock, intervalMs: number, task: () => void): () => void {
  const run = (): void => {
    cancel = clock.after(intervalMs, run)
    task()
  }
  let cancel = clock.after(intervalMs, run)
  return () => cancel()
}

/** Returns a function that schedules `task` to run soon, once however often it is called meanwhile. */
export function coalesced(clock: Clock, task: () => void): () => void {
  let scheduled = false
  const run = (): void => {
    scheduled = false
    task()
  }
  return () => {
    if (scheduled) return
    scheduled = true
    clock.soon(run)
  }
}

/**
 * A time for measuring ages that may run fast but never slow: too great an age replays a little, too small a one
 * loses events. Monotonic time alone would not do, since it stands still while a machine is suspended.
 */
export function stopwatch(clock: Clock): () => number {
  let offset = clock.now() - clock.monotonic()
  let gainedMs = 0
  return () => {
    const monotonic = clock.monotonic()
    const stepMs = clock.now() - monotonic - offset
    if (Math.abs(stepMs) > 50) {
      offset += stepMs
      gainedMs += Math.max(0, stepMs)
    }
    return monotonic + gainedMs
  }
}

/** The promise's value, or undefined if it takes longer than `limitMs`. */
export function within<Value>(clock: Clock, limitMs: number, promise: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(limitMs, () => resolve(undefined))
    promise.then(resolve, reject).finally(cancel)
  })
}
