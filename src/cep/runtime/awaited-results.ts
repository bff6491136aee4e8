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
}

/**
 * Keeps a stage's keys from passing a match that another key of an earlier pattern has yet to emit. `A B+` is only
 * emitted at the next row, when the matches of busier keys have long moved a common window on.
 */
export class AwaitedResults<Key> {
  private readonly owed = new Map<object, Owed>()
  private readonly byTime = new Timers<Owed>()
  private readonly waiters = new Map<Key, Waiter<Key>>()
  private readonly byClock = new Timers<Waiter<Key>>()
  private serial = 0

  /** The stamp at which `release` has something to do. */
  get nextDue(): number {
    if (this.waiters.size === 0) return Infinity
    return this.byClock.firstDue <= this.byTime.firstDue ? -Infinity : this.byTime.first!.untilStamp
  }

  /** `timeMs` is Infinity if `owner` owes nothing. */
  expect(owner: object, timeMs: number, untilStamp: number): void {
    let owed = this.owed.get(owner)
    if (!owed && timeMs === Infinity) return
    owed ??= { owner, untilStamp, due: Infinity, slot: -1, serial: this.serial++ }
    owed.untilStamp = untilStamp
    this.byTime.set(owed, timeMs)
    if (timeMs === Infinity) this.owed.delete(owner)
    else this.owed.set(owner, owed)
  }

  /** True if `key` may not go on to `clockMs` yet. Then `release` gives it back in due course. */
  holds(key: Key, clockMs: number): boolean {
    if (clockMs <= this.byTime.firstDue) return false
    const waiter = this.waiters.get(key) ?? { key, due: Infinity, slot: -1, serial: this.serial++ }
    this.waiters.set(key, waiter)
    this.byClock.set(waiter, clockMs)
    return true
  }

  /** Gives back a key that need wait no longer, or else gives up on the oldest match, and returns those within `reachMs` of it. */
  release(reachMs: number): { readonly freed: Key } | { readonly deprived: Key[] } {
    const waiter = this.byClock.first!
    if (waiter.due <= this.byTime.firstDue) {
      this.byClock.set(waiter, Infinity)
      this.waiters.delete(waiter.key)
      return { freed: waiter.key }
    }
    const { owner, due } = this.byTime.first!
    this.expect(owner, Infinity, Infinity)
    return { deprived: this.byClock.dueBy(due + reachMs).map(({ key }) => key) }
  }
}
