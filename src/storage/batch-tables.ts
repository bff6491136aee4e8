import { NUMBER_BYTES, Reader, Writer } from '../protocol/bytes.js'
import type { BatchHeader, Commit, Range, StoredBatch } from './store.js'

/** Bytes under keys of two whole numbers, in order of key. */
export interface Table {
  get(major: number, minor: number): Buffer | undefined
  put(major: number, minor: number, value: Buffer): void
  remove(major: number, minor: number): void
  /** The keys from this one on. */
  keys(major: number, minor: number): Iterable<[major: number, minor: number]>
}

/** With more types than this, it is quicker to walk all keys than to merge each type's own. */
export const MERGED_TYPES = 16
/** What looking at a key counts for against a read's limit, so that a read of tiny or unwanted batches ends too. */
export const KEY_COST_BYTES = 32

/** A store's batches, in two ordered tables: their bytes by chunk and type, and their headers by type and chunk. */
export class BatchTables {
  private readonly bytes: Table
  private readonly index: Table

  constructor(bytes: Table, index: Table) {
    this.bytes = bytes
    this.index = index
  }

  apply({ batches = [], trims = [] }: Commit): void {
    for (const { type, chunk } of trims) {
      this.bytes.remove(chunk, type)
      this.index.remove(type, chunk)
    }
    for (const batch of batches) {
      this.bytes.put(batch.chunk, batch.type, batch.bytes)
      this.index.put(batch.type, batch.chunk, encodeHeader(batch))
    }
  }

  read(after: number, types: ReadonlySet<number> | undefined, limitBytes: number): Range {
    const keys = types && types.size <= MERGED_TYPES ? this.merge(types, after) : this.bytes.keys(after + 1, 0)
    const batches: StoredBatch[] = []
    let costBytes = 0
    let to = after
    for (const [chunk, type] of keys) {
      if (chunk !== to && costBytes > 0 && costBytes >= limitBytes) return { batches, to }
      to = chunk
      costBytes += KEY_COST_BYTES
      if (types && !types.has(type)) continue
      // Bytes that have gone missing fail their checksum like any others.
      const bytes = this.bytes.get(chunk, type) ?? Buffer.alloc(0)
      batches.push({ type, chunk, bytes })
      costBytes += bytes.length
    }
    return { batches, to: Number.POSITIVE_INFINITY }
  }

  headers(type: number, after: number, limit: number): BatchHeader[] {
    const headers: BatchHeader[] = []
    for (const chunk of this.chunksOf(type, after)) if (headers.push(this.header(type, chunk)) >= limit) break
    return headers
  }

  chunkBefore(stamp: number): number {
    let found = 0
    let notBefore = 2 ** 47
    while (found + 1 < notBefore) {
      const middle = Math.floor((found + notBefore) / 2)
      const [key] = this.bytes.keys(middle, 0)
      if (key && this.header(key[1], key[0]).stamp < stamp) found = key[0]
      else notBefore = middle
    }
    return found
  }

  private *chunksOf(type: number, after: number): Generator<number, undefined> {
    for (const [major, chunk] of this.index.keys(type, after + 1)) {
      if (major !== type) return
      yield chunk
    }
  }

  private *merge(types: ReadonlySet<number>, after: number): Generator<[chunk: number, type: number]> {
    const walks = [...types].map((type) => {
      const chunks = this.chunksOf(type, after)
      return { type, chunks, chunk: chunks.next().value ?? Number.POSITIVE_INFINITY }
    })
    try {
      for (;;) {
        let least = walks[0]
        for (const walk of walks) if (walk.chunk < least!.chunk) least = walk
        if (!least || least.chunk === Number.POSITIVE_INFINITY) return
        yield [least.chunk, least.type]
        least.chunk = least.chunks.next().value ?? Number.POSITIVE_INFINITY
      }
    } finally {
      for (const walk of walks) walk.chunks.return(undefined)
    }
  }

  private header(type: number, chunk: number): BatchHeader {
    const reader = new Reader(this.index.get(type, chunk)!)
    return {
      type,
      chunk,
      stamp: reader.number(),
      first: chunk - reader.number(),
      last: chunk - reader.number(),
      count: reader.number(),
      recordBytes: reader.number(),
    }
  }
}

function encodeHeader({ chunk, stamp, first, last, count, recordBytes }: BatchHeader): Buffer {
  const writer = new Writer(5 * NUMBER_BYTES)
  for (const number of [stamp, chunk - first, chunk - last, count, recordBytes]) writer.number(number)
  return writer.finish()
}
