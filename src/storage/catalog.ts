import type { Change, Store } from './store.js'
import { jsonChange, scanJson } from './stored-json.js'

const PREFIX = 'log/type/'

/** What the log holds of one type. */
export interface Holding {
  count: number
  recordBytes: number
  batches: number
  /** The positions of the first and last events that the type ever had. */
  first: number
  last: number
  /** No event that is held was stamped before this. */
  oldestStamp: number
  /** Compaction has seen every event up to this position, and has `freshBytes` of records yet to see. */
  compactedTo: number
  freshBytes: number
}

export interface TypeEntry {
  readonly name: string
  readonly number: number
  /** As of the last commit. */
  holding: Holding
  /** The last event lost to retention. It is set before the commit that removes it, so no read can miss the gap. */
  trimmed?: { position: number; stamp: number }
}

/** Records, with an allowance for the keys and headers that dwarf them when events come one at a time. */
export function footprintOf({ recordBytes, count, batches }: Holding): number {
  return recordBytes + 4 * count + 128 * batches
}

/** The types of a log. Opening a log reads these and none of its batches. */
export class Catalog {
  readonly names = new Set<string>()
  readonly entries: TypeEntry[] = []
  /** Roughly the room that all types take. */
  footprintBytes = 0
  private readonly byName = new Map<string, TypeEntry>()

  static async open(store: Store): Promise<Catalog> {
    const catalog = new Catalog()
    for await (const [, entry] of scanJson<TypeEntry>(store, PREFIX)) catalog.enter(entry)
    return catalog
  }

  add(name: string): void {
    const holding = { count: 0, recordBytes: 0, batches: 0, first: 0, last: 0, oldestStamp: 0 }
    this.enter({ name, number: this.entries.length, holding: { ...holding, compactedTo: 0, freshBytes: 0 } })
  }

  private enter(entry: TypeEntry): void {
    this.names.add(entry.name)
    this.byName.set(entry.name, entry)
    this.entries[entry.number] = entry
    this.footprintBytes += footprintOf(entry.holding)
  }

  named(name: string): TypeEntry | undefined {
    return this.byName.get(name)
  }

  all(): Iterable<TypeEntry> {
    return this.byName.values()
  }

  change(entry: TypeEntry, holding: Holding): Change {
    return jsonChange(PREFIX + entry.number, { ...entry, holding })
  }

  update(entry: TypeEntry, holding: Holding): void {
    this.footprintBytes += footprintOf(holding) - footprintOf(entry.holding)
    entry.holding = holding
  }
}
