import type { Envelope } from '../../protocol/envelope.js'
import { compileFilter, type Filter } from '../filter.js'
import { HashTable } from '../normal-form/hash-table.js'
import { termsOf } from '../normal-form/terms.js'
import { Axes } from './axes.js'
import { chainOf } from './chains.js'
import { FieldCounts } from './field-counts.js'
import { IndexedFilter } from './indexed-filter.js'
import { plansOf } from './plan.js'
import { Probe, type Slot } from './probe.js'
import { Slab } from './slab.js'
import { withChain, withoutChain } from './slots.js'

/**
 * Finds the filters that match an event, at a cost that follows the number of matches and not of filters.
 *
 * ```ts
 * const index = new FilterIndex<string>()
 * index.add('price > 10', 'alice')
 * index.match({ price: 11 }) // ['alice']
 * ```
 */
export class FilterIndex<Key> {
  private readonly byText = new HashTable<string, IndexedFilter<Key>>()
  private readonly axes = new Axes()
  private readonly fieldCounts = new FieldCounts()
  private readonly probe = new Probe()
  private slab = new Slab()
  private root: Slot | undefined = undefined
  private pairs = 0

  /** How many pairs of filter and key there are. */
  get size(): number {
    return this.pairs
  }

  /** Adding the same text under the same key again changes nothing. Throws if the text is not a filter. */
  add(filter: string | Filter, key: Key): void {
    const known = this.byText.get(textOf(filter))
    if (known?.has(key)) return
    if (known) known.add(key)
    else {
      const indexed = new IndexedFilter(key)
      for (const chain of this.chainsOf(filter, indexed, 1)) this.root = withChain(this.root, chain, this.slab)
      this.byText.set(textOf(filter), indexed)
    }
    this.pairs++
  }

  /** False if that text was not there under that key. */
  remove(filter: string | Filter, key: Key): boolean {
    const indexed = this.byText.get(textOf(filter))
    if (!indexed?.has(key)) return false
    indexed.delete(key)
    if (indexed.size === 0) {
      // Planning it again finds where it is filed, which saves every filter the memory to note that.
      for (const twin of this.chainsOf(filter, indexed, -1)) this.root = withoutChain(this.root!, twin)
      this.byText.delete(textOf(filter))
      if (!this.root) this.slab = new Slab()
    }
    this.pairs--
    return true
  }

  /** The keys of the filters that match, each once, in no particular order. */
  match(data: unknown, envelope?: Envelope): Key[] {
    const keys: Key[] = []
    this.forEachMatch(data, envelope, (key) => keys.push(key))
    const mayRepeat = keys.length > 8 || keys.some((key, at) => keys.indexOf(key) !== at)
    return mayRepeat ? [...new Set(keys)] : keys
  }

  /** As `match`, with no list made, but a key may be visited more than once. `visit` may use and change the index. */
  forEachMatch(data: unknown, envelope: Envelope | undefined, visit: (key: Key) => void): void {
    const { probe, root } = this
    if (!root) return
    const first = probe.count
    probe.data = data
    probe.envelope = envelope
    probe.stamp++
    try {
      root.collect(probe)
      for (let at = first; at < probe.count; at++) (probe.found[at] as IndexedFilter<Key>).forEachKey(visit)
    } finally {
      probe.count = first
    }
  }

  /**
   * The top-level fields of the data that any filter reads, or undefined if one reads the data whole.
   * It is the same object until the answer changes.
   */
  fields(): ReadonlySet<string> | undefined {
    return this.fieldCounts.current()
  }

  private chainsOf(filter: string | Filter, end: Slot, change: 1 | -1): Slot[] {
    const { expression } = typeof filter === 'string' ? compileFilter(filter) : filter
    this.fieldCounts.count(expression, change)
    this.axes.change = change
    const chains: Slot[] = []
    for (const term of termsOf(expression)) for (const plan of plansOf(term)) chains.push(chainOf(plan, this.axes, end))
    return chains
  }
}

const textOf = (filter: string | Filter) => (typeof filter === 'string' ? filter : filter.text)
