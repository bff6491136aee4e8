import type { Term } from '../normal-form/terms.js'
import type { Outline, Side } from './outlines.js'
import { type Coordinate, type Limit, PointSearch, withEntry, withoutEntry } from './point-tree.js'
import { isSubset, type Shape, Shapes } from './shapes.js'

/** An outline, with the term that it is of. */
export interface Piece {
  readonly term: Term
  readonly outline: Outline
}

/** Where one piece of an item is filed. An item's entries form a list. */
export interface Entry<Item> {
  readonly item: Item
  readonly shape: Shape<Entry<Item>>
  readonly point: readonly Coordinate[]
  /** For each side, where the outline alone does not tell. */
  readonly masks: readonly number[] | undefined
  readonly next: Entry<Item> | undefined
}

/** A stretch of one side that an item must reach into. */
export type Reach = Pick<Side, 'id' | 'low' | 'high'>

const FIRST_ALLOWANCE = 8

const atLeast = (dimension: number, value: Coordinate): Limit => ({ dimension, value, isLeast: true })
const atMost = (dimension: number, value: Coordinate): Limit => ({ dimension, value, isLeast: false })

/** Finds the items that may cover a filter, and those that it may cover. It misses none; the caller checks each. */
export class CoverIndex<Item> {
  private readonly shapes = new Shapes<Entry<Item>>()
  private serial = 0

  get isEmpty(): boolean {
    return this.shapes.isEmpty
  }

  add(item: Item, pieces: readonly Piece[], witness: Piece): Entry<Item> {
    let next: Entry<Item> | undefined
    for (const piece of pieces) {
      const { term, outline } = piece
      const shape = this.shapes.of(term, outline, piece === witness)
      const point = new Array<Coordinate>(2 * outline.length + 1)
      for (const [at, { low, high }] of outline.entries()) {
        point[2 * at] = low
        point[2 * at + 1] = high
      }
      point[2 * outline.length] = this.serial++
      const masks = term.some(({ intervals }) => intervals.length > 1) ? outline.map(({ mask }) => mask) : undefined
      next = { item, shape, point, masks, next }
      shape.tree = withEntry(shape.tree, next)
    }
    return next!
  }

  remove(entries: Entry<Item>): void {
    for (let entry: Entry<Item> | undefined = entries; entry; entry = entry.next) {
      entry.shape.tree = withoutEntry(entry.shape.tree!, entry)
      if (!entry.shape.tree) this.shapes.delete(entry.shape)
    }
  }

  /**
   * Looks for an item that `accepts`. Any one piece leads to them all, but a piece that many share, like `urgent` in
   * `urgent OR user = 7`, leads to much else. So each is tried for a while, and the first to come to an end is returned.
   */
  findCovering(pieces: readonly Piece[], accepts: (item: Item) => boolean): { item: Item } | { witness: Piece } {
    for (let allowance = pieces.length > 1 ? FIRST_ALLOWANCE : Infinity; ; allowance *= 16) {
      for (const piece of pieces) {
        const found = this.searchAround(piece, accepts, allowance)
        if (found) return found
      }
    }
  }

  private searchAround(piece: Piece, accepts: (item: Item) => boolean, allowance: number) {
    let spent = 0
    for (const shape of this.shapes.looserThan(piece.term)) {
      const sides = shape.sides.map(({ id }) => piece.outline.find((side) => side.id === id)!)
      const limits: Limit[] = []
      for (const [at, { low, firstHigh }] of sides.entries())
        limits.push(atMost(2 * at, low), atLeast(2 * at + 1, firstHigh))
      const search = new PointSearch(shape.tree!, limits)
      for (let entries = search.next(); entries; entries = search.next()) {
        for (const { item, masks } of entries) {
          if (masks?.some((mask, at) => sides[at]!.mask & ~mask)) spent += 1 / FIRST_ALLOWANCE
          else if (accepts(item)) return { item }
          else spent++
        }
        if (spent > allowance) return undefined
      }
    }
    return { witness: piece }
  }

  /**
   * The items that `piece` may cover, with an undefined after each bit of searching. With `reach`, only those that
   * reach there. The index may change in between, and an item that has left it may still come up.
   */
  *coveredBy({ term, outline }: Piece, reach?: Reach): Generator<Item | undefined> {
    const ids = term.map(({ id }) => id)
    for (const shape of this.shapes.sharingWith(term)) {
      if (!shape.tree || !(shape.holdsWitnesses || reach) || !isSubset(ids, shape.ids)) {
        yield
        continue
      }
      const places = outline.map(({ id }) => shape.sides.findIndex((side) => side.id === id))
      const limits: Limit[] = []
      for (const [at, { id, low, high }] of outline.entries()) {
        const place = places[at]!
        // Only the start of a hull is sure to lie in this piece: the rest may lie in others.
        limits.push(atLeast(2 * place, low), atMost(2 * place + (shape.sides[place]!.isHull ? 0 : 1), high))
        if (id === reach?.id) limits.push(atMost(2 * place, reach.high), atLeast(2 * place + 1, reach.low))
      }
      const search = new PointSearch(shape.tree, limits)
      for (let entries = search.next(); entries; entries = search.next()) {
        for (const { item, masks } of entries) {
          if (!masks || !outline.some(({ mask }, at) => masks[places[at]!]! & ~mask)) yield item
        }
        yield
      }
    }
  }
}
