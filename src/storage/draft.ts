import type { Catalog, Holding, TypeEntry } from './catalog.js'
import type { Batch, BatchHeader, Change, Store } from './store.js'

/** A commit being put together, with what it does to each type's holding. The catalog changes only if it succeeds. */
export class Draft {
  readonly batches: Batch[] = []
  readonly changes: Change[] = []
  readonly holdings = new Map<TypeEntry, Holding>()
  private readonly trims: BatchHeader[] = []
  private readonly catalog: Catalog

  constructor(catalog: Catalog) {
    this.catalog = catalog
  }

  holding(entry: TypeEntry): Holding {
    let holding = this.holdings.get(entry)
    if (!holding) {
      holding = { ...entry.holding }
      this.holdings.set(entry, holding)
    }
    return holding
  }

  add(batch: Batch): void {
    const holding = this.count(batch, 1)
    if (holding.batches === 1) holding.oldestStamp = batch.stamp
    holding.first ||= batch.first
    holding.last = Math.max(holding.last, batch.last)
    this.batches.push(batch)
  }

  trim(header: BatchHeader): void {
    this.count(header, -1)
    this.trims.push(header)
  }

  private count(header: BatchHeader, sign: 1 | -1): Holding {
    const holding = this.holding(this.catalog.entries[header.type]!)
    holding.count += sign * header.count
    holding.recordBytes += sign * header.recordBytes
    holding.batches += sign
    if (header.chunk > holding.compactedTo) holding.freshBytes += sign * header.recordBytes
    return holding
  }

  async commit(store: Store, essential: boolean): Promise<void> {
    const { batches, trims, changes, catalog } = this
    // The catalog is read back only when a log is opened again.
    if (store.durable) for (const [entry, holding] of this.holdings) changes.push(catalog.change(entry, holding))
    if (changes.length + this.holdings.size > 0) await store.commit({ batches, trims, changes, essential })
    for (const [entry, holding] of this.holdings) catalog.update(entry, holding)
  }
}
