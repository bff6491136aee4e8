import type { Cursor } from '../protocol/position.js'
import type { Shares } from '../protocol/shares.js'
import type { Subscriber } from './recipient.js'

const TAP_BYTES = 1500
const FEED_BYTES = 500

interface UnknownLog {
  readonly name: string
  /** How many of each grant's subscribers wait for it. Empty once it has been heard of. */
  readonly waiting: Map<string | undefined, number>
}

const tapBytesOf = (name: string): number => TAP_BYTES + 2 * name.length

/**
 * A cursor may name any logs, and each takes memory whether or not there is one. Those that this broker has not heard
 * of count against the grant until it has, so that a real cursor costs nothing once the links are up.
 */
export class UnknownLogs {
  private readonly byName = new Map<string, UnknownLog>()
  private readonly bySubscriber = new Map<Subscriber, UnknownLog[]>()

  constructor(
    private readonly memory: Shares,
    private readonly isKnown: (name: string) => boolean,
  ) {}

  namesIn(cursor: Cursor): string[] {
    return [...new Map(cursor).keys()].filter((name) => !this.isKnown(name))
  }

  sizeOf(names: readonly string[], grant: string | undefined): number {
    return names.reduce((sum, name) => sum + this.costOf(name, this.byName.get(name)?.waiting.get(grant) ?? 0), 0)
  }

  add(subscriber: Subscriber, names: readonly string[], grant: string | undefined): void {
    if (names.length === 0) return
    this.memory.count(grant, this.sizeOf(names, grant))
    const logs = names.map((name) => this.byName.get(name) ?? { name, waiting: new Map() })
    for (const log of logs) {
      log.waiting.set(grant, (log.waiting.get(grant) ?? 0) + 1)
      this.byName.set(log.name, log)
    }
    this.bySubscriber.set(subscriber, logs)
  }

  remove(subscriber: Subscriber, grant: string | undefined): void {
    for (const { name, waiting } of this.bySubscriber.get(subscriber) ?? []) {
      if (waiting.size === 0) continue
      const others = waiting.get(grant)! - 1
      this.memory.count(grant, -this.costOf(name, others))
      if (others > 0) waiting.set(grant, others)
      else waiting.delete(grant)
      if (waiting.size === 0) this.byName.delete(name)
    }
    this.bySubscriber.delete(subscriber)
  }

  routeChanged(name: string): void {
    const log = this.byName.get(name)
    if (!log || !this.isKnown(name)) return
    for (const [grant, count] of log.waiting) this.memory.count(grant, -tapBytesOf(name) - count * FEED_BYTES)
    log.waiting.clear()
    this.byName.delete(name)
  }

  /** A grant's subscribers share the tap. */
  private costOf(name: string, others: number): number {
    return FEED_BYTES + (others === 0 ? tapBytesOf(name) : 0)
  }
}
