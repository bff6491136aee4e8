import { type Timer, Timers } from './timers.js'

/** An earlier step's key, due at the earliest time that a result which it still owes may bear. */
interface Owed extends Timer {
  readonly owner: object
  /** The stamp at which it is no longer waited for. */
  untilStamp: number
}

/** A key of the waiting stage, due at the clock that it is to go on to. */
interface Waiter<Key> extends Timer {
  readonly key: Key
  readonly sinceStamp: number
}

/**
 * Keeps a stage's keys from passing a result that some key of an earlier step has yet to emit. `A B+` is only emitted
 * at the next row, when the matches of busier keys have long moved a common window on.
 */
export class AwaitedResults<Key extends object> {
  /** No key waits longer, or stays longer as far behind as this: a device whose clock is far behind always owes something. */
  waitMs = 0
  private readonly owed = new Map<object, Owed>()
  private readonly byTime = new Timers<Owed>()
  /** In the order in which they began to wait. */
  private readonly waiters = new Map<Key, Waiter<Key>>()
  private readonly byClock = new Timers<Waiter<Key>>()
  /** Owners that have been given up on. They count again once they owe nothing from before `passedMs`. */
  private readonly leftBehind = new WeakSet<object>()
  private readonly farBehindSince = new WeakMap<Key, number>()
  private passedMs = -Infinity
  private serial = 0

  /** The stamp at which `release` has something to do. */
  get nextDue(): number {
    if (this.waiters.size === 0) return Infinity
    if (this.byClock.firstDue <= this.byTime.firstDue) return -Infinity
    const [longest] = this.waiters.values()
    return Math.min(this.byTime.first!.untilStamp, longest!.sinceStamp + this.waitMs)
  }

  /** `timeMs` is Infinity if `owner` owes nothing. */
  expect(owner: object, timeMs: number, untilStamp: number): void {
    const due = timeMs < this.passedMs && this.leftBehind.has(owner) ? Infinity : timeMs
    let owed = this.owed.get(owner)
    if (!owed && due === Infinity) return
    owed ??= { owner, untilStamp, due: Infinity, slot: -1, serial: this.serial++ }
    owed.untilStamp = untilStamp
    this.byTime.set(owed, due)
    if (due === Infinity) this.owed.delete(owner)
    else this.owed.set(owner, owed)
  }

  /** True if `key` may not go on to `clockMs`, which is `lagMs` behind its own clock. Then `release` gives it back in due course. */
  holds(key: Key, clockMs: number, lagMs: number, stamp: number): boolean {
    if (lagMs <= this.waitMs) this.farBehindSince.delete(key)
    else if (!this.farBehindSince.has(key)) this.farBehindSince.set(key, stamp)
    if (clockMs <= this.byTime.firstDue) {
      this.passedMs = Math.max(this.passedMs, clockMs)
      return false
    }
    const sinceStamp = this.farBehindSince.get(key) ?? stamp
    const waiter = this.waiters.get(key) ?? { key, sinceStamp, due: Infinity, slot: -1, serial: this.serial++ }
    this.waiters.set(key, waiter)
    this.byClock.set(waiter, clockMs)
    return true
  }

  /** Gives back a key that need wait no longer, or else gives up on the oldest result, and returns those within `reachMs` of it. */
  release(reachMs: number): { readonly freed: Key } | { readonly deprived: Key[] } {
    const waiter = this.byClock.first!
    if (waiter.due <= this.byTime.firstDue) {
      this.byClock.set(waiter, Infinity)
      this.waiters.delete(waiter.key)
      return { freed: waiter.key }
    }
    const { owner, due } = this.byTime.first!
    this.expect(owner, Infinity, Infinity)
    this.leftBehind.add(owner)
    return { deprived: this.byClock.dueBy(due + reachMs).map(({ key }) => key) }
  }
}
