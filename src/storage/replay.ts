import type { Block } from '../protocol/block.js'
import { ANY_TYPE, isReservedType } from '../protocol/names.js'
import type { Gap } from '../protocol/position.js'
import { decodeBatch, joinBlocks } from './batch.js'
import type { Catalog, TypeEntry } from './catalog.js'
import type { Store, StoredBatch } from './store.js'

/** Reads events back from the store, and says which are gone. */
export class Replay {
  private readonly store: Store
  private readonly catalog: Catalog
  private readonly source: string

  constructor(store: Store, catalog: Catalog, source: string) {
    this.store = store
    this.catalog = catalog
    this.source = source
  }

  /** A position that every event stamped at or after `stamp` follows, and no gap of earlier ones does. */
  async positionBefore(stamp: number): Promise<number> {
    let position = await this.store.chunkBefore(stamp)
    for (const { trimmed } of this.catalog.all()) {
      if (trimmed && trimmed.stamp < stamp) position = Math.max(position, trimmed.position)
    }
    return position
  }

  /** Reads on from `after`, and not past `head`: the store may already hold a commit that the log has yet to announce. */
  async read(
    after: number,
    head: number,
    types: readonly string[],
    limitBytes: number,
  ): Promise<{ block: Block; to: number; gaps: Gap[] }> {
    const named = new Set(types.flatMap((type) => this.catalog.named(type) ?? []))
    const any = types.includes(ANY_TYPE)
    const takes = (entry: TypeEntry): boolean => named.has(entry) || (any && !isReservedType(entry.name))
    const numbers = new Set([...named].filter(({ holding }) => holding.last > after).map(({ number }) => number))
    const range =
      limitBytes > 0 && after < head
        ? await this.store.read(after, any ? undefined : numbers, limitBytes)
        : { batches: [], to: after }

    const gaps: Gap[] = []
    const blocks: Block[] = []
    // Gaps are listed after the read and with no pause before the batches are cut to them, as a trim may be under way.
    for (const entry of any ? this.catalog.all() : named) {
      const { name: type, trimmed, holding } = entry
      if (!trimmed || trimmed.position <= after || !takes(entry)) continue
      const from = Math.max(after + 1, holding.first)
      gaps.push({ source: this.source, type, from, to: trimmed.position, reason: 'retention', stamp: trimmed.stamp })
    }
    const damaged: [StoredBatch, number][] = []
    for (const batch of range.batches) {
      const entry = this.catalog.entries[batch.type]!
      const floor = Math.max(after, entry.trimmed?.position ?? 0)
      if (batch.chunk > head || batch.chunk <= floor || !takes(entry)) continue
      const block = decodeBatch(batch)
      if (block) blocks.push(eventsAfter(block, floor))
      else damaged.push([batch, floor])
    }
    for (const [batch, floor] of damaged) gaps.push(...(await this.damageGap(batch, floor)))
    return { block: joinBlocks(blocks), to: Math.min(range.to, head), gaps }
  }

  private async damageGap({ type, chunk }: StoredBatch, after: number): Promise<Gap[]> {
    const [header] = await this.store.headers(type, chunk - 1, 1)
    const { name, trimmed } = this.catalog.entries[type]!
    // If it has been trimmed since it was read, the trim covers it.
    const { first, last, stamp } = header?.chunk === chunk ? header : { first: 0, last: chunk, stamp: trimmed!.stamp }
    if (last <= after) return []
    return [{ source: this.source, type: name, from: Math.max(first, after + 1), to: last, reason: 'damaged', stamp }]
  }
}

function eventsAfter(block: Block, position: number): Block {
  const { positions } = block
  return positions[0]! > position
    ? block
    : block.select([...positions.keys()].filter((at) => positions[at]! > position))
}
