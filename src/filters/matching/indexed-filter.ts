import type { Probe, Slot } from './probe.js'

/** The keys that one filter was added under. Every chain of checks for that filter ends here. */
export class IndexedFilter<Key> implements Slot {
  /** Most filters have one key, and do without a Set. Once there is one, it holds all the keys. */
  private keys: Set<Key> | undefined = undefined

  constructor(private onlyKey: Key | undefined) {}

  collect(probe: Probe): void {
    probe.found[probe.count++] = this
  }

  get size(): number {
    return this.keys?.size ?? 1
  }

  has(key: Key): boolean {
    return this.keys ? this.keys.has(key) : key === this.onlyKey || Object.is(key, this.onlyKey)
  }

  add(key: Key): void {
    this.keys ??= new Set([this.onlyKey as Key])
    this.keys.add(key)
  }

  delete(key: Key): void {
    this.keys ??= new Set()
    this.keys.delete(key)
    this.onlyKey = undefined
  }

  forEachKey(visit: (key: Key) => void): void {
    if (this.keys) for (const key of this.keys) visit(key)
    else visit(this.onlyKey as Key)
  }
}
