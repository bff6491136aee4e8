import { byteSize } from '../../protocol/size.js'
import type { HostedQuery } from './hosted-query.js'

/** The young generation counts toward the heap's limit, and holds nothing for long. */
const RESERVE_BYTES = 100_000_000
/** V8 collects again halfway to its limit, so as much as 80% may be in use before this is seen to be passed. */
const FULL_SHARE = 0.6
/** If all the queries hold less than this, something else has filled the heap, and pausing them would not help. */
const BLAME_SHARE = 0.05

export interface Heap {
  readonly limitBytes: number
  /** Tells how much is in use after each full collection, until the returned function is called. */
  watch(listener: (usedBytes: number) => void): () => void
}

/** Pauses the largest queries when the heap is getting full, whatever their `max_state`. Returns what ends that. */
export function guardHeap({ limitBytes, watch }: Heap, queries: ReadonlyMap<string, HostedQuery>): () => void {
  const roomBytes = limitBytes - Math.min(RESERVE_BYTES, limitBytes / 2)
  return watch((usedBytes) => {
    let excessBytes = usedBytes - FULL_SHARE * roomBytes
    if (excessBytes <= 0) return
    const largestFirst = [...queries.values()]
      .map((query) => ({ query, bytes: query.heapBytes }))
      .sort((a, b) => b.bytes - a.bytes)
    let heldBytes = largestFirst.reduce((sum, { bytes }) => sum + bytes, 0)
    for (const { query, bytes } of largestFirst) {
      if (excessBytes <= 0 || heldBytes < BLAME_SHARE * roomBytes) return
      query.evict(shortageReason(usedBytes, limitBytes))
      excessBytes -= bytes
      heldBytes -= bytes
    }
  })
}

const shortageReason = (usedBytes: number, limitBytes: number): string =>
  `its broker is short of memory, with ${byteSize(usedBytes)} of a heap of ${byteSize(limitBytes)} in use, and this query held ` +
  'the most; keep less state there, or start it with a larger heap, as by NODE_OPTIONS=--max-old-space-size=8192, and resume the query'
