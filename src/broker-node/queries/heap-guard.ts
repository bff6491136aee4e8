import { byteSize } from '../../protocol/size.js'

/** The young generation counts toward the heap's limit, and holds nothing for long. */
const RESERVE_BYTES = 100_000_000
/** V8 collects again halfway to its limit, so as much as 80% may be in use before this is seen to be passed. */
const FULL_SHARE = 0.6
/**
 * If all the queries hold less than one of these shares, of the heap or of what is free, something else has filled it:
 * pausing them would not help, or is not yet needed.
 */
const BLAME_SHARE = 0.05
const BLAME_SHARE_OF_FREE = 0.5
/** Roughly what a stored byte of state takes of the heap, and what a row may add before it is stored. */
const HEAP_PER_SAVED_BYTE = 6
const HEAP_PER_UNSAVED_ROW = 200

export interface Heap {
  readonly limitBytes: number
  /** Tells how much is in use after each full collection, until the returned function is called. */
  watch(listener: (usedBytes: number) => void): () => void
}

/** What one query takes of the heap, well enough to tell the large from the small. */
export class HeapGuess {
  private bytesPerRow = HEAP_PER_UNSAVED_ROW
  private last = { savedBytes: 0, rowsIn: 0 }

  /** Rows are taken to add what the last ones did, or a busy query that keeps little would pass for a large one. */
  saved(savedBytes: number, rowsIn: number): void {
    const rows = rowsIn - this.last.rowsIn
    const addedBytes = HEAP_PER_SAVED_BYTE * Math.max(0, savedBytes - this.last.savedBytes)
    this.last = { savedBytes, rowsIn }
    if (rows > 0) this.bytesPerRow = Math.min(Math.round(addedBytes / rows), HEAP_PER_UNSAVED_ROW)
  }

  of(savedBytes: number, unsavedRows: number): number {
    return HEAP_PER_SAVED_BYTE * savedBytes + this.bytesPerRow * unsavedRows
  }
}

interface Tenant {
  readonly heapBytes: number
  evict(reason: string): void
}

/** Pauses the largest queries when the heap is getting full, whatever their `max_state`. Returns what ends that. */
export function guardHeap({ limitBytes, watch }: Heap, queries: ReadonlyMap<string, Tenant>): () => void {
  const roomBytes = limitBytes - Math.min(RESERVE_BYTES, limitBytes / 2)
  return watch((usedBytes) => {
    let freeBytes = roomBytes - usedBytes
    const isFull = () => freeBytes < (1 - FULL_SHARE) * roomBytes
    if (!isFull()) return
    const largestFirst = [...queries.values()]
      .map((query) => ({ query, bytes: query.heapBytes }))
      .sort((a, b) => b.bytes - a.bytes)
    let heldBytes = largestFirst.reduce((sum, { bytes }) => sum + bytes, 0)
    for (const { query, bytes } of largestFirst) {
      if (!isFull() || heldBytes < Math.max(BLAME_SHARE * roomBytes, BLAME_SHARE_OF_FREE * freeBytes)) return
      query.evict(shortageReason(usedBytes, limitBytes))
      freeBytes += bytes
      heldBytes -= bytes
    }
  })
}

const shortageReason = (usedBytes: number, limitBytes: number): string =>
  `its broker is short of memory, with ${byteSize(usedBytes)} of a heap of ${byteSize(limitBytes)} in use, and this query held ` +
  'the most; keep less state there, or start it with a larger heap, as by NODE_OPTIONS=--max-old-space-size=8192, and resume the query'
