import { HASH_BITS, hashOf } from '../normal-form/hash.js'
import { HashTable } from '../normal-form/hash-table.js'
import type { Term } from '../normal-form/terms.js'
import type { Outline } from './outlines.js'
import { type Leaflet, PointTree } from './point-tree.js'

/** Where a side lies in a row: its stretch among the coordinates, and its mask after them. */
export interface Place {
  readonly id: string
  readonly isHull: boolean
  readonly start: number
  readonly length: number
}

/** The terms that have conditions with just these ids, and outlines of one build. Each outline is a row in its tree. */
export class Shape<Entry extends Leaflet<Entry>> extends PointTree<Entry> {
  readonly ids: readonly string[]
  /** A bit for each id, which rules out most shapes without a look at their ids. */
  readonly idBits: number
  readonly places: readonly Place[]

  /**
   * It is found as a subset under `anchor`, which is one of its ids. Whatever covers an item covers all its outlines,
   * so one of them, its witness, is enough to find it by; those are kept apart from the rest.
   */
  constructor(
    readonly key: string,
    readonly anchor: string,
    readonly holdsWitnesses: boolean,
    term: Term,
    outline: Outline,
  ) {
    let dimensions = 0
    const places = outline.map(({ id, isHull, stretch: { length } }) => {
      dimensions += length
      return { id, isHull, start: dimensions - length, length }
    })
    super(dimensions, dimensions + outline.length)
    this.ids = term.map(({ id }) => id)
    this.idBits = idBitsOf(term)
    this.places = places
  }
}

const idBitsOf = (term: Term) => term.reduce((bits, { id }) => bits | (1 << (hashOf(id) % HASH_BITS)), 0)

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
const SHAPES_A_STEP = 64

/** Finds the shapes that could cover a term, or be covered by it, without going through the rest. */
export class Shapes<Entry extends Leaflet<Entry>> {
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
    for (const { isHull, stretch } of outline) key += `${isHull ? '~' : '-'}${stretch.length}`
    const known = this.byKey.get(key)
    if (known) return known
    const shape = new Shape<Entry>(key, this.rarestOf(term), holdsWitnesses, term, outline)
    this.byKey.set(key, shape)
    this.byAnchor.add(shape.anchor, shape)
    for (const id of [ANY, ...shape.ids]) this.byId.add(id, shape)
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
    const bits = idBitsOf(term)
    for (const id of ids) {
      for (const shape of this.byAnchor.get(id)) {
        if ((shape.idBits & ~bits) === 0 && isSubset(shape.ids, ids)) looser.push(shape)
      }
    }
    return looser
  }

  /** Those that ask about all that `term` asks about, with an undefined now and then. They may change meanwhile. */
  *stricterThan(term: Term): Generator<Shape<Entry> | undefined> {
    const ids = term.map(({ id }) => id)
    const bits = idBitsOf(term)
    let passed = 0
    for (const shape of this.byId.get(this.rarestOf(term))) {
      if ((bits & ~shape.idBits) === 0 && isSubset(ids, shape.ids)) yield shape
      else if (++passed % SHAPES_A_STEP === 0) yield
    }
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
function isSubset(ids: readonly string[], of: readonly string[]): boolean {
  let at = 0
  for (const id of ids) {
    at = of.indexOf(id, at)
    if (at < 0) return false
  }
  return true
}
