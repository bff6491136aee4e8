import type { Block } from '../protocol/block.js'
import { decodeBatch, encodeBatch } from './batch.js'
import type { TypeEntry } from './catalog.js'
import type { Draft } from './draft.js'
import type { KeyReader } from './event-key.js'
import type { Store } from './store.js'

/** A pass takes in new events until their keys fill this much memory, and leaves the rest to the next pass. */
const KEYS_LIMIT_BYTES = 32 * 1024 * 1024
const KEY_COST_BYTES = 80

/**
 * One pass over a type, in steps that other commits may come between. It first notes the latest position of each key
 * among the new events, and then rewrites the batches, oldest first, without the events that those replace.
 */
export class Compaction {
  done = false
  private readonly entry: TypeEntry
  private readonly keyOf: KeyReader
  /** A delete stamped before this has been kept long enough for slow readers to see it. */
  private readonly deletesExpiry: number
  private readonly latest = new Map<string, number>()
  private keysBytes = 0
  private notedTo: number
  private readonly end: number
  private rewrittenTo = 0

  constructor(entry: TypeEntry, keyOf: KeyReader, deletesExpiry: number) {
    this.entry = entry
    this.keyOf = keyOf
    this.deletesExpiry = deletesExpiry
    this.notedTo = entry.holding.compactedTo
    this.end = entry.holding.last
  }

  step(store: Store, draft: Draft, limitBytes: number): Promise<void> {
    const noting = this.notedTo < this.end && this.keysBytes < KEYS_LIMIT_BYTES
    return noting ? this.note(store, limitBytes) : this.rewrite(store, draft, limitBytes)
  }

  private async note(store: Store, limitBytes: number): Promise<void> {
    const { batches } = await store.read(this.notedTo, new Set([this.entry.number]), limitBytes)
    this.notedTo = batches.at(-1)?.chunk ?? this.end
    for (const batch of batches) {
      const block = decodeBatch(batch)
      for (let at = 0; block && at < block.count; at++) {
        const key = this.keyOf(block, at)
        if (key === undefined) continue
        if (!this.latest.has(key)) this.keysBytes += KEY_COST_BYTES + key.length
        this.latest.set(key, block.positions[at]!)
      }
    }
  }

  private async rewrite(store: Store, draft: Draft, limitBytes: number): Promise<void> {
    const type = this.entry.number
    const range = await store.read(this.rewrittenTo, new Set([type]), limitBytes)
    const batches = range.batches.filter(({ chunk }) => chunk <= this.notedTo)
    const headers = await store.headers(type, this.rewrittenTo, batches.length)
    for (const [at, batch] of batches.entries()) {
      const block = decodeBatch(batch)
      const kept = block?.select([...block.positions.keys()].filter((index) => this.keeps(block, index)))
      if (kept !== block) draft.trim(headers[at]!)
      if (batch.chunk > this.entry.holding.compactedTo) {
        const holding = draft.holding(this.entry)
        if (kept === block) holding.freshBytes -= headers[at]!.recordBytes
        holding.compactedTo = batch.chunk
      }
      if (kept !== block && kept?.count) draft.add(encodeBatch(type, batch.chunk, kept))
    }
    this.rewrittenTo = range.to
    this.done = range.to >= this.notedTo
  }

  private keeps(block: Block, at: number): boolean {
    const key = this.keyOf(block, at)
    if (key === undefined) return true
    if ((this.latest.get(key) ?? 0) > block.positions[at]!) return false
    return block.stamps[at]! >= this.deletesExpiry || !block.attributes(at)?.deleted
  }
}
