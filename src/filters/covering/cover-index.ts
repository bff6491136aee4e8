import type { Term } from '../normal-form/terms.js'
import { EVERY_BIT, type Outline, type Side } from './outlines.js'
import { PointSearch } from './point-search.js'
import type { Leaflet } from './point-tree.js'
import { type Shape, Shapes } from './shapes.js'

/** An outline, with the term that it is of. */
export interface Piece {
  readonly term: Term
  readonly outline: Outline
}

/** Where one piece of an item is filed. An item's entries form a list. */
export interface Entry<Item> extends Leaflet<Entry<Item>> {
  readonly item: Item
  readonly shape: Shape<Entry<Item>>
  readonly next: Entry<Item> | undefined
}

/** A stretch of one side that an item must reach into. */
export type Reach = Pick<Side, 'id' | 'stretch'>

/** Counted in leaves read. Checking an item costs as much as several. */
const FIRST_ALLOWANCE = 24
const CHECK_COST = 8

/** Finds the items that may cover a filter, and those that it may cover. It misses none; the caller checks each. */
export class CoverIndex<Item> {
  private readonly shapes = new Shapes<Entry<Item>>()

  get isEmpty(): boolean {
    return this.shapes.isEmpty
  }

  add(item: Item, pieces: readonly Piece[], witness: Piece): Entry<Item> {
    let next: Entry<Item> | undefined
    for (const piece of pieces) {
      const row: number[] = []
      for (const { stretch } of piece.outline) for (const coordinate of stretch) row.push(coordinate)
      for (const { mask } of piece.outline) row.push(mask)
      next = { item, shape: this.shapes.of(piece.term, piece.outline, piece === witness), leaf: undefined, next }
      next.shape.add(next, row)
    }
    return next!
  }

  remove(entries: Entry<Item>): void {
    for (let entry: Entry<Item> | undefined = entries; entry; entry = entry.next) {
      entry.shape.remove(entry)
      if (!entry.shape.root) this.shapes.delete(entry.shape)
    }
  }

  /**
   * Looks for an item that `accepts`. Any one piece leads to them all, but a piece that many share, like `urgent` in
   * `urgent OR user = 7`, leads to much else. So each is tried for a while, and the first to come to an end is returned.
   */
  findCovering(pieces: readonly Piece[], accepts: (item: Item) => boolean): { item: Item } | { witness: Piece } {
    for (let allowance = pieces.length > 1 ? FIRST_ALLOWANCE : Infinity; ; allowance *= 16) {
      for (const piece of pieces) {
        const found = this.searchFor(piece, accepts, allowance)
        if (found) return found
      }
    }
  }

  private searchFor(piece: Piece, accepts: (item: Item) => boolean, allowance: number) {
    let spent = 0
    for (const shape of this.shapes.looserThan(piece.term)) {
      const search = searchAround(shape, piece.outline)
      for (let entries = search.next(); entries; entries = search.next()) {
        if (++spent > allowance) return undefined
        for (const { item } of entries) {
          if (accepts(item)) return { item }
          spent += CHECK_COST
          if (spent > allowance) return undefined
        }
      }
    }
    return { witness: piece }
  }

  /**
   * The items that `piece` may cover, with an undefined after each bit of searching. With `reach`, only those that
   * reach there. The index may change in between, and an item that has left it may still come up.
   */
  *coveredBy({ term, outline }: Piece, reach?: Reach): Generator<Item | undefined> {
    for (const shape of this.shapes.stricterThan(term)) {
      if (shape && (shape.holdsWitnesses || reach)) {
        const search = searchInside(shape, outline, reach)
        for (let entries = search.next(); entries; entries = search.next()) {
          for (const { item } of entries) yield item
          if (entries.length === 0) yield
        }
      }
      yield
    }
  }
}

/** The places and the sides are both in order of id. */
function searchAround<Item>(shape: Shape<Entry<Item>>, outline: Outline): PointSearch<Entry<Item>> {
  const search = new PointSearch(shape)
  let side = 0
  for (const [at, { id, start, length }] of shape.places.entries()) {
    while (outline[side]!.id !== id) side++
    const { first, mask } = outline[side]!
    search.limitBits(shape.dimensions + at, mask, EVERY_BIT)
    for (let pair = 0; pair < Math.min(length, first.length); pair += 2) {
      search.limit(start + pair, -Infinity, first[pair]!)
      search.limit(start + pair + 1, first[pair + 1]!, Infinity)
    }
  }
  return search
}

function searchInside<Item>(shape: Shape<Entry<Item>>, outline: Outline, reach?: Reach): PointSearch<Entry<Item>> {
  const search = new PointSearch(shape)
  let at = 0
  for (const { id, stretch, mask } of outline) {
    while (shape.places[at]!.id !== id) at++
    const { isHull, start, length } = shape.places[at]!
    search.limitBits(shape.dimensions + at, 0, mask)
    for (let pair = 0; pair < Math.min(length, stretch.length); pair += 2) {
      search.limit(start + pair, stretch[pair]!, stretch[pair + 1]!)
      // Only the start of a hull is sure to lie in this outline: the rest may lie in the term's others.
      if (!isHull) search.limit(start + pair + 1, stretch[pair]!, stretch[pair + 1]!)
    }
    for (let pair = 0; id === reach?.id && pair < Math.min(length, reach.stretch.length); pair += 2) {
      search.limit(start + pair, -Infinity, reach.stretch[pair + 1]!)
      search.limit(start + pair + 1, reach.stretch[pair]!, Infinity)
    }
  }
  return search
}
