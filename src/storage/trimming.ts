import { levelOf } from '../protocol/shares.js'
import { decodeBatch, encodeBatch } from './batch.js'
import { footprintOf, type TypeEntry } from './catalog.js'
import type { Draft } from './draft.js'
import type { BatchHeader, Store } from './store.js'

/** What is to go from the old end of a type: at least this many events and bytes, and all stamped before `expiry`. */
export interface Excess {
  events: number
  bytes: number
  expiry: number
}

/** Adds the trim to `draft`, looking at no more than about `budget` batches. Returns how many it looked at. */
export async function trim(
  store: Store,
  draft: Draft,
  entry: TypeEntry,
  excess: Excess,
  budget: number,
): Promise<number> {
  let seen = 0
  for (let after = 0; seen < budget; ) {
    const headers = await store.headers(entry.number, after, Math.min(seen + 4, budget - seen))
    if (headers.length === 0) break
    for (const header of headers) {
      seen++
      after = header.chunk
      draft.holding(entry).oldestStamp = header.stamp
      if (header.stamp < excess.expiry || header.count <= excess.events || header.recordBytes <= excess.bytes) {
        trimWhole(draft, entry, header, excess)
      } else if (excess.events > 0 || excess.bytes > 0) {
        await trimPart(store, draft, entry, header, excess)
        return seen + Math.floor(header.recordBytes / 1024)
      } else return seen
    }
  }
  return seen
}

function trimWhole(draft: Draft, entry: TypeEntry, header: BatchHeader, excess: Excess): void {
  markLost(entry, header.last, header.stamp)
  draft.trim(header)
  excess.events -= header.count
  excess.bytes -= header.recordBytes
}

async function trimPart(
  store: Store,
  draft: Draft,
  entry: TypeEntry,
  header: BatchHeader,
  excess: Excess,
): Promise<void> {
  const { batches } = await store.read(header.chunk - 1, new Set([header.type]), 1)
  const block = decodeBatch(batches[0]!)
  let lost = 0
  for (let bytes = 0; block && (lost < excess.events || bytes < excess.bytes); lost++) {
    bytes += block.ends[lost]! - block.starts[lost]!
  }
  if (!block || lost === block.count) return trimWhole(draft, entry, header, excess)
  markLost(entry, block.positions[lost - 1]!, header.stamp)
  draft.trim(header)
  draft.add(encodeBatch(header.type, header.chunk, block.select([...block.positions.keys()].slice(lost))))
}

function markLost(entry: TypeEntry, position: number, stamp: number): void {
  if (position > (entry.trimmed?.position ?? 0)) entry.trimmed = { position, stamp }
}

/**
 * The record bytes to which types must be cut for all to fit `totalBytes`. The largest are cut to one level, so that a
 * flood of one type never pushes out a rare one.
 */
export function sharesOf(entries: readonly TypeEntry[], totalBytes: number): Map<TypeEntry, number> {
  const level = levelOf(
    entries.map(({ holding }) => footprintOf(holding)),
    totalBytes,
  )
  const shares = new Map<TypeEntry, number>()
  for (const entry of entries) {
    const footprint = footprintOf(entry.holding)
    if (level < footprint) shares.set(entry, Math.floor((entry.holding.recordBytes * level) / footprint))
  }
  return shares
}
