import type { Attributes } from '../../protocol/record.js'
import { Shares } from '../../protocol/shares.js'
import type { Change, Store } from '../../storage/store.js'
import { jsonChange, scanJson } from '../../storage/stored-json.js'

const PREFIX = 'publishing/ids/'
const WINDOW_MS = 10 * 60_000
const LIMIT_BYTES = 64 * 1024 * 1024
const ID_COST_BYTES = 80
const GROUP_COST_BYTES = 120

/** The ids of one published batch, each after its type. They are stored, and forgotten, together. */
type Group = [stamp: number, keys: string[], grant: string]

function costOf([, keys]: Group): number {
  return keys.reduce((total, key) => total + ID_COST_BYTES + key.length, GROUP_COST_BYTES)
}

/** Two CloudEvents are the same only if their sources are too. */
export function scopedId({ id, cloudEvent }: Attributes): string | undefined {
  return cloudEvent && id !== undefined ? JSON.stringify([cloudEvent.source, id]) : id
}

/** The ids that publishers have given to recent events. If they are too many, the grants with most lose their oldest. */
export class RecentIds {
  private readonly keys = new Set<string>()
  private readonly shares = new Shares(LIMIT_BYTES, 'recent ids')
  /** In order of their numbers, which run from `oldest` up to `next`. */
  private readonly groups = new Map<number, Group>()
  private oldest = 0
  private next = 0
  /** The groups before this have been stored. */
  private storedNext = 0
  /** Forgotten groups that the store may still hold. */
  private readonly stale = new Set<number>()
  /** Those of them that no commit in flight removes. */
  private toRemove: number[] = []
  private fresh: string[] = []

  static async open(store: Store): Promise<RecentIds> {
    const ids = new RecentIds()
    const found: [number, Group][] = []
    for await (const [name, group] of scanJson<Group>(store, PREFIX)) found.push([Number(name), group])
    for (const [number, group] of found.sort((a, b) => a[0] - b[0])) {
      ids.keep(number, group)
      for (const key of group[1]) ids.keys.add(key)
    }
    ids.oldest = found[0]?.[0] ?? 0
    ids.storedNext = ids.next
    return ids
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
    while (this.oldest < this.next && (this.groups.get(this.oldest)?.[0] ?? -Infinity) <= now - WINDOW_MS)
      this.forget(this.oldest++)
    if (this.shares.hasRoom(0)) return
    for (const [number] of this.shares.surplus(this.groups, ([, group]) => group[2])) this.forget(number)
  }

  /** Adds to `changes` the ids admitted, and those expired, since the last call. Returns what to call once they are stored. */
  record(now: number, grant: string, changes: Change[]): () => void {
    const removed = this.toRemove
    this.toRemove = []
    for (const number of removed) changes.push([PREFIX + number, undefined])
    if (this.fresh.length > 0) {
      const group: Group = [now, this.fresh, grant]
      this.fresh = []
      changes.push(jsonChange(PREFIX + this.next, group))
      this.keep(this.next, group)
    }
    const { next } = this
    return () => {
      for (const number of removed) this.stale.delete(number)
      this.storedNext = next
    }
  }

  /** Forgets the ids of events that were not stored, so that they can be published again. Their numbers stay unused. */
  rollBack(): void {
    while (this.storedNext < this.next) this.forget(this.storedNext++)
    this.toRemove = [...this.stale]
  }

  private keep(number: number, group: Group): void {
    this.groups.set(number, group)
    this.shares.count(group[2], costOf(group))
    this.next = number + 1
  }

  private forget(number: number): void {
    const group = this.groups.get(number)
    if (!group) return
    this.groups.delete(number)
    this.shares.count(group[2], -costOf(group))
    for (const key of group[1]) this.keys.delete(key)
    this.stale.add(number)
    this.toRemove.push(number)
  }
}
