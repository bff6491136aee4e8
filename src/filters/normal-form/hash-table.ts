import { HASH_BITS, hashOf } from './hash.js'
import type { Point } from './intervals.js'

/** A bucket is three cells in a row: a hash, a key and a value. A free bucket has no hash. */
const CELLS = 3
const NO_CELLS: unknown[] = new Array(CELLS).fill(undefined)
const MAX_LOAD = 0.75
const MIN_LOAD = 1 / 16
const MIN_TAGGED_BUCKETS = 1024

const SHARD_BITS = 6
const MAX_UNSHARDED_ENTRIES = 2 ** 15

const shardOf = (hash: number) => hash >>> (HASH_BITS - SHARD_BITS)
/** Never zero, which marks a free bucket. */
const tagOf = (hash: number) => 0x80 | ((hash >>> (HASH_BITS - SHARD_BITS - 7)) & 0x7f)

/** Open addressing, with linear probing. */
class Buckets {
  private cells = NO_CELLS
  /** A byte of each bucket's hash. These stay in the cache where the cells do not, and rule out most missing keys. */
  private tags: Uint8Array | undefined = undefined
  private mask = 0
  protected used = 0

  find(hash: number, key: unknown): unknown {
    return this.tags && !this.hasTag(hash) ? undefined : this.cells[this.bucketOf(hash, key) * CELLS + 2]
  }

  hasHash(hash: number): boolean {
    if (this.tags) return this.hasTag(hash)
    let bucket = hash & this.mask
    for (; this.cells[bucket * CELLS] !== undefined; bucket = (bucket + 1) & this.mask) {
      if (this.cells[bucket * CELLS] === hash) return true
    }
    return false
  }

  /** Says whether the key is new. */
  put(hash: number, key: unknown, value: unknown): boolean {
    const isNew = this.find(hash, key) === undefined
    if (isNew && ++this.used > MAX_LOAD * (this.mask + 1)) this.resize()
    this.fill(this.bucketOf(hash, key), hash, key, value)
    return isNew
  }

  /** Says whether the key was there. Later entries move back, so that none is cut off from where its search starts. */
  take(hash: number, key: unknown): boolean {
    const { cells, mask } = this
    let hole = this.bucketOf(hash, key)
    if (cells[hole * CELLS] === undefined) return false
    for (let bucket = (hole + 1) & mask; cells[bucket * CELLS] !== undefined; bucket = (bucket + 1) & mask) {
      const moved = cells[bucket * CELLS] as number
      if (((bucket - moved) & mask) < ((bucket - hole) & mask)) continue
      this.fill(hole, moved, cells[bucket * CELLS + 1], cells[bucket * CELLS + 2])
      hole = bucket
    }
    this.fill(hole, undefined, undefined, undefined)
    if (--this.used < MIN_LOAD * mask - 1) this.resize()
    return true
  }

  *storedKeys(): Generator<unknown> {
    const { cells } = this
    for (let at = 0; at < cells.length; at += CELLS) if (cells[at] !== undefined) yield cells[at + 1]
  }

  /** Makes room for `used` entries. Each that was here goes back in, or else to its place among `shards`. */
  protected resize(shards?: readonly Buckets[]): void {
    const old = this.cells
    const buckets = 2 ** Math.ceil(Math.log2(this.used / MAX_LOAD + 1))
    this.cells = new Array(CELLS * buckets).fill(undefined)
    this.tags = buckets < MIN_TAGGED_BUCKETS ? undefined : new Uint8Array(buckets)
    this.mask = (buckets - 1) | 0
    for (let at = 0; at < old.length; at += CELLS) {
      const hash = old[at] as number | undefined
      if (hash === undefined) continue
      if (shards) shards[shardOf(hash)]!.put(hash, old[at + 1], old[at + 2])
      else this.fill(this.bucketOf(hash, old[at + 1]), hash, old[at + 1], old[at + 2])
    }
  }

  private hasTag(hash: number): boolean {
    const { tags, mask } = this
    const tag = tagOf(hash)
    let bucket = hash & mask
    while (tags![bucket] !== 0 && tags![bucket] !== tag) bucket = (bucket + 1) & mask
    return tags![bucket] !== 0
  }

  /** The bucket that holds `key`, or else the free one where it would go. */
  private bucketOf(hash: number, key: unknown): number {
    const { cells, mask } = this
    for (let bucket = hash & mask; ; bucket = (bucket + 1) & mask) {
      const held = cells[bucket * CELLS]
      if (held === undefined || (held === hash && cells[bucket * CELLS + 1] === key)) return bucket
    }
  }

  private fill(bucket: number, hash: number | undefined, key: unknown, value: unknown): void {
    this.cells[bucket * CELLS] = hash
    this.cells[bucket * CELLS + 1] = key
    this.cells[bucket * CELLS + 2] = value
    if (this.tags) this.tags[bucket] = hash === undefined ? 0 : tagOf(hash)
  }
}

/**
 * A map for up to millions of entries. It is here for two things that Map lacks: it grows a shard at a time, where a
 * Map stalls to rehash everything; and a look-up reads one place in memory, where a Map reads each key on a chain.
 * While it is small it is its own only shard.
 */
export class HashTable<Key extends Point, Value> extends Buckets {
  private shards: Buckets[] | undefined = undefined
  size = 0

  get(key: Key, hash = hashOf(key)): Value | undefined {
    return this.shardFor(hash).find(hash, key) as Value | undefined
  }

  /** False only if no key has this hash, which can be asked without making the key. */
  mayHave(hash: number): boolean {
    return this.shardFor(hash).hasHash(hash)
  }

  set(key: Key, value: Value): void {
    if (!this.shards && this.size === MAX_UNSHARDED_ENTRIES) this.shard()
    const hash = hashOf(key)
    if (this.shardFor(hash).put(hash, key, value)) this.size++
  }

  delete(key: Key): void {
    const hash = hashOf(key)
    if (this.shardFor(hash).take(hash, key)) this.size--
  }

  /** The table must not change meanwhile. */
  *keys(): Generator<Key> {
    for (const shard of this.shards ?? [this]) yield* shard.storedKeys() as Generator<Key>
  }

  private shardFor(hash: number): Buckets {
    return this.shards ? this.shards[shardOf(hash)]! : this
  }

  private shard(): void {
    this.shards = Array.from({ length: 2 ** SHARD_BITS }, () => new Buckets())
    this.used = 0
    this.resize(this.shards)
  }
}
