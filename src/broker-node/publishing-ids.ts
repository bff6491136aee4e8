import type { Attributes } from '../protocol/record.js'
import type { Change, Store } from '../storage/store.js'
import { jsonChange, scanJson } from '../storage/stored-json.js'

const PREFIX = 'publishing/ids/'
const WINDOW_MS = 10 * 60_000
const LIMIT_BYTES = 64 * 1024 * 1024
const ID_COST_BYTES = 80
const GROUP_COST_BYTES = 120

/** The ids of one published batch, each after its type. They are stored, and forgotten, together. */
type Group = [stamp: number, keys: string[]]

function costOf([, keys]: Group): number {
  return keys.reduce((total, key) => total + ID_COST_BYTES + key.length, GROUP_COST_BYTES)
}

/** Two CloudEvents are the same only if their sources are too. */
export function scopedId({ id, cloudEvent }: Attributes): string | undefined {
  return cloudEvent && id !== undefined ? JSON.stringify([cloudEvent.source, id]) : id
}

/** The ids that publishers have given to recent events. */
export class RecentIds {
  private readonly keys = new Set<string>()
  /** Numbered without holes, from `oldest` up to `next`. */
  private readonly groups = new Map<number, Group>()
  private oldest = 0
  private next = 0
  /** The store holds the groups from `storedOldest` up to `storedNext`. */
  private storedOldest = 0
  private storedNext = 0
  /** The groups before this have been removed by a commit, or by one that is in flight. */
  private removedTo = 0
  private sizeBytes = 0
  private fresh: string[] = []

  static async open(store: Store): Promise<RecentIds> {
    const ids = new RecentIds()
    for await (const [name, group] of scanJson<Group>(store, PREFIX)) {
      ids.oldest = Math.min(Number(name), ids.groups.size > 0 ? ids.oldest : Number.POSITIVE_INFINITY)
      ids.groups.set(Number(name), group)
      ids.sizeBytes += costOf(group)
      for (const key of group[1]) ids.keys.add(key)
    }
    ids.next = ids.oldest + ids.groups.size
    ids.removedTo = ids.oldest
    ids.progress()()
    return ids
  }

  get isEmpty(): boolean {
    return this.groups.size === 0
  }

  /** Notes the id, and says whether it is new. */
  admit(type: string, id: string): boolean {
    const key = `${type}\n${id}`
    if (this.keys.has(key)) return false
    this.keys.add(key)
    this.fresh.push(key)
    return true
  }

  expire(now: number): void {
    while (this.oldest < this.next) {
      if (this.sizeBytes <= LIMIT_BYTES && this.groups.get(this.oldest)![0] > now - WINDOW_MS) return
      this.forget(this.oldest++)
    }
  }

  /** Adds to `changes` the ids admitted, and those expired, since the last call. */
  record(now: number, changes: Change[]): void {
    while (this.removedTo < this.oldest) changes.push([PREFIX + this.removedTo++, undefined])
    if (this.fresh.length === 0) return
    const group: Group = [now, this.fresh]
    this.fresh = []
    this.groups.set(this.next, group)
    this.sizeBytes += costOf(group)
    changes.push(jsonChange(PREFIX + this.next++, group))
  }

  /** Returns a function to call once all that has been recorded so far is stored. */
  progress(): () => void {
    const { removedTo, next } = this
    return () => {
      this.storedOldest = removedTo
      this.storedNext = next
    }
  }

  /** Forgets the ids of events that were not stored, so that they can be published again. */
  rollBack(): void {
    while (this.next > this.storedNext) this.forget(--this.next)
    this.oldest = Math.min(this.oldest, this.next)
    this.removedTo = this.storedOldest
  }

  private forget(number: number): void {
    const group = this.groups.get(number)
    if (!group) return
    this.groups.delete(number)
    this.sizeBytes -= costOf(group)
    for (const key of group[1]) this.keys.delete(key)
  }
}
