import { HASH_BITS, hashOf } from './hash.js'
import type { Point } from './intervals.js'

/** Buckets in a row, each a hash, a key and a value. A free bucket has no hash. */
type Cells = unknown[]
const BUCKET = 3

const SHARD_BITS = 6
const MAX_UNSHARDED_ENTRIES = 2 ** 15
const NO_CELLS: Cells = new Array(BUCKET).fill(undefined)

const shardOf = (hash: number) => hash >>> (HASH_BITS - SHARD_BITS)
const homeOf = (cells: Cells, hash: number) => (hash & (((cells.length / BUCKET) | 0) - 1)) * BUCKET
const following = (cells: Cells, at: number) => (at + BUCKET === cells.length ? 0 : at + BUCKET)

/** The bucket that holds `key`, or else the free one where it would go. */
function bucketOf(cells: Cells, hash: number, key: unknown): number {
  let at = homeOf(cells, hash)
  while (cells[at] !== undefined && !(cells[at] === hash && cells[at + 1] === key)) at = following(cells, at)
  return at
}

function copyBucket(source: Cells, from: number, target: Cells, to: number): void {
  target[to] = source[from]
  target[to + 1] = source[from + 1]
  target[to + 2] = source[from + 2]
}

/** The same entries in new cells, with room for `count`. */
function rebuilt(cells: Cells, count: number, maxLoad: number): Cells {
  const next: Cells = new Array(BUCKET * 2 ** Math.ceil(Math.log2(count / maxLoad + 1))).fill(undefined)
  for (let at = 0; at < cells.length; at += BUCKET) {
    const hash = cells[at] as number | undefined
    if (hash !== undefined) copyBucket(cells, at, next, bucketOf(next, hash, cells[at + 1]))
  }
  return next
}

/** The same cells, unless `count` entries would overfill them or leave them nearly empty. */
function fitted(cells: Cells, count: number, maxLoad: number): Cells {
  const load = (count * BUCKET) / cells.length
  return load > maxLoad || (load < 1 / 16 && cells.length > 16 * BUCKET) ? rebuilt(cells, count, maxLoad) : cells
}

/** Frees a bucket, moving later entries back so that none is cut off from its home. */
function vacate(cells: Cells, bucket: number): void {
  let hole = bucket
  for (let at = following(cells, hole); cells[at] !== undefined; at = following(cells, at)) {
    const home = homeOf(cells, cells[at] as number)
    if (hole < at ? home > hole && home <= at : home > hole || home <= at) continue
    copyBucket(cells, at, cells, hole)
    hole = at
  }
  copyBucket(NO_CELLS, 0, cells, hole)
}

/**
 * A map for up to millions of entries. It is here for two things that Map lacks: it grows a shard at a time, where a
 * Map stalls to rehash everything; and a look-up reads one place in memory, where a Map reads each key on a chain.
 */
export class HashTable<Key extends Point, Value> {
  private cells = NO_CELLS
  private shards: { cells: Cells; size: number }[] | undefined = undefined
  size = 0

  /** The lower the share of buckets in use, the sooner a look-up of a missing key ends. */
  constructor(private readonly maxLoad = 0.8) {}

  get(key: Key, hash = hashOf(key)): Value | undefined {
    const cells = this.cellsFor(hash)
    return cells[bucketOf(cells, hash, key) + 2] as Value | undefined
  }

  /** False if no key has this hash, which can be asked without making the key. */
  mayHave(hash: number): boolean {
    const cells = this.cellsFor(hash)
    let at = homeOf(cells, hash)
    while (cells[at] !== undefined && cells[at] !== hash) at = following(cells, at)
    return cells[at] !== undefined
  }

  set(key: Key, value: Value): void {
    const hash = hashOf(key)
    if (this.get(key, hash) === undefined) this.resize(hash, 1)
    const cells = this.cellsFor(hash)
    const at = bucketOf(cells, hash, key)
    cells[at] = hash
    cells[at + 1] = key
    cells[at + 2] = value
  }

  delete(key: Key): void {
    const hash = hashOf(key)
    const cells = this.cellsFor(hash)
    const at = bucketOf(cells, hash, key)
    if (cells[at] === undefined) return
    vacate(cells, at)
    this.resize(hash, -1)
  }

  /** The table must not change meanwhile. */
  *keys(): Generator<Key> {
    for (const { cells } of this.shards ?? [{ cells: this.cells }]) {
      for (let at = 0; at < cells.length; at += BUCKET) if (cells[at] !== undefined) yield cells[at + 1] as Key
    }
  }

  private cellsFor(hash: number): Cells {
    return this.shards ? this.shards[shardOf(hash)]!.cells : this.cells
  }

  private resize(hash: number, change: 1 | -1): void {
    if (!this.shards && change > 0 && this.size === MAX_UNSHARDED_ENTRIES) this.shard()
    this.size += change
    const shard = this.shards?.[shardOf(hash)]
    if (shard) {
      shard.size += change
      shard.cells = fitted(shard.cells, shard.size, this.maxLoad)
    } else this.cells = fitted(this.cells, this.size, this.maxLoad)
  }

  private shard(): void {
    const loose = Array.from({ length: 2 ** SHARD_BITS }, (): Cells => [])
    const { cells } = this
    for (let at = 0; at < cells.length; at += BUCKET) {
      if (cells[at] !== undefined) loose[shardOf(cells[at] as number)]!.push(cells[at], cells[at + 1], cells[at + 2])
    }
    this.shards = loose.map((own) => ({
      cells: rebuilt(own, own.length / BUCKET, this.maxLoad),
      size: own.length / BUCKET,
    }))
    this.cells = NO_CELLS
  }
}
