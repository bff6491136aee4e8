import { hashOf } from './hash.js'
import type { Point } from './intervals.js'

const FIRST_MAP_ENTRIES = 2 ** 17
const SHARDS = 64

const shardOf = (key: Point) => hashOf(key) % SHARDS

/** A Map rehashes all its entries whenever it doubles, which at a million is a stall. This one grows in pieces. */
export class LargeMap<Key extends Point, Value> {
  private readonly first = new Map<Key, Value>()
  private shards: Map<Key, Value>[] | undefined = undefined
  size = 0

  get(key: Key): Value | undefined {
    return this.first.get(key) ?? this.shards?.[shardOf(key)]?.get(key)
  }

  set(key: Key, value: Value): void {
    const map = this.holderOf(key)
    this.size -= map.size
    this.size += map.set(key, value).size
  }

  delete(key: Key): void {
    if (this.first.delete(key) || this.shards?.[shardOf(key)]?.delete(key)) this.size--
    if (this.size === this.first.size) this.shards = undefined
  }

  *keys(): Generator<Key> {
    yield* this.first.keys()
    for (const shard of this.shards ?? []) yield* shard.keys()
  }

  private holderOf(key: Key): Map<Key, Value> {
    if ((!this.shards && this.first.size < FIRST_MAP_ENTRIES) || this.first.has(key)) return this.first
    this.shards ??= Array.from({ length: SHARDS }, () => new Map())
    return this.shards[shardOf(key)]!
  }
}
