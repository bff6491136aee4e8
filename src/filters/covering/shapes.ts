import { HashTable } from '../normal-form/hash-table.js'
import type { Term } from '../normal-form/terms.js'
import type { Outline } from './outlines.js'
import type { PointTree } from './point-tree.js'

/** The terms that have conditions with just these ids. Their outlines are points in one tree. */
export interface Shape<Entry> {
  readonly key: string
  readonly ids: readonly string[]
  /** The ids that have sides. Side n gives a point its coordinates 2n and 2n + 1. */
  readonly sides: readonly { readonly id: string; readonly isHull: boolean }[]
  /** Whatever covers an item covers all its pieces, so one of them, its witness, is enough to find it by. */
  readonly holdsWitnesses: boolean
  /** The one of its ids under which it is found as a subset. */
  readonly anchor: string
  tree: PointTree<Entry> | undefined
}

/** Most ids belong to one shape, and do without a Set. */
class Postings<Item extends object> {
  private readonly byId = new HashTable<string, Item | Set<Item>>()

  get(id: string): Iterable<Item> {
    const held = this.byId.get(id)
    return held instanceof Set ? held : held ? [held] : []
  }

  count(id: string): number {
    const held = this.byId.get(id)
    return held instanceof Set ? held.size : held ? 1 : 0
  }

  add(id: string, item: Item): void {
    const held = this.byId.get(id)
    if (held instanceof Set) held.add(item)
    else this.byId.set(id, held ? new Set([held, item]) : item)
  }

  delete(id: string, item: Item): void {
    const held = this.byId.get(id)
    if (held instanceof Set && held.size > 1) held.delete(item)
    else this.byId.delete(id)
  }
}

/** Every shape has this id, besides its own. */
const ANY = ''

/** Finds the shapes that could cover a term, or be covered by it, without going through the rest. */
export class Shapes<Entry> {
  private readonly byKey = new HashTable<string, Shape<Entry>>()
  private readonly byId = new Postings<Shape<Entry>>()
  private readonly byAnchor = new Postings<Shape<Entry>>()

  get isEmpty(): boolean {
    return this.byKey.size === 0
  }

  /** The shape of a term with such an outline. It is made if need be. */
  of(term: Term, outline: Outline, holdsWitnesses: boolean): Shape<Entry> {
    let key = holdsWitnesses ? '!' : ''
    for (const { id } of term) key += `${id.length}:${id}`
    for (const { isHull } of outline) key += isHull ? '~' : '-'
    const known = this.byKey.get(key)
    if (known) return known
    const ids = term.map(({ id }) => id)
    const sides = outline.map(({ id, isHull }) => ({ id, isHull }))
    const shape = { key, ids, sides, holdsWitnesses, anchor: this.rarestOf(term), tree: undefined }
    this.byKey.set(key, shape)
    this.byAnchor.add(shape.anchor, shape)
    for (const id of [ANY, ...ids]) this.byId.add(id, shape)
    return shape
  }

  delete(shape: Shape<Entry>): void {
    this.byKey.delete(shape.key)
    this.byAnchor.delete(shape.anchor, shape)
    for (const id of [ANY, ...shape.ids]) this.byId.delete(id, shape)
  }

  /** Those that ask about nothing but what `term` asks about. */
  looserThan(term: Term): Shape<Entry>[] {
    const ids = term.map(({ id }) => id)
    const looser = [...this.byAnchor.get(ANY)]
    for (const id of ids) for (const shape of this.byAnchor.get(id)) if (isSubset(shape.ids, ids)) looser.push(shape)
    return looser
  }

  /** Among these are all that ask about everything `term` asks about. They may be gone through while they change. */
  sharingWith(term: Term): Iterable<Shape<Entry>> {
    return this.byId.get(this.rarestOf(term))
  }

  private rarestOf(term: Term): string {
    let rarest = ANY
    let fewest = Infinity
    for (const { id } of term) {
      const count = this.byId.count(id)
      if (count >= fewest) continue
      rarest = id
      fewest = count
    }
    return rarest
  }
}

/** Both lists are in order. */
export function isSubset(ids: readonly string[], of: readonly string[]): boolean {
  let at = 0
  for (const id of ids) {
    at = of.indexOf(id, at)
    if (at < 0) return false
  }
  return true
}
