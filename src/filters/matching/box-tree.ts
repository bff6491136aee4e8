import { numberDivider } from '../normal-form/dividers.js'
import type { Axis } from './axes.js'
import { COUNT, HEADER, NONE, ROOM, SPLIT_LENGTH, searchBoxes } from './box-nodes.js'
import { chooseSplit, type Spread } from './box-splitting.js'
import type { Branch, Change } from './branches.js'
import type { BoxCheck } from './checks.js'
import type { Probe } from './probe.js'
import { offsetOf, type Slab } from './slab.js'

/** A leaf has room for one of these numbers of rows, so that freed leaves are of use to others. */
const ROOMS = [4, 8, 12, 16, 24, 32, 48, 64, 96, 128]
/** By number of coordinates. Reading on through a leaf costs less than jumping to another node. */
const FULL_LEAF_ROWS = [0, 128, 64, 64, 32]

/**
 * Finds the boxes that hold a position. It is a k-d tree over the boxes' bounds, in which each child comes with a box
 * around all that is in it. Splits fall on round numbers (see `numberDivider`), so a change touches only one path.
 */
export class BoxTree implements Branch {
  private root = NONE
  /** Two for each coordinate. */
  private readonly bounds: number

  constructor(
    readonly axis: Axis<Float64Array>,
    coordinates: number,
    private readonly slab: Slab,
  ) {
    this.bounds = 2 * coordinates
  }

  get isEmpty(): boolean {
    return this.root === NONE
  }

  collect(probe: Probe): void {
    const position = this.axis.valueIn(probe)
    if (position !== null) searchBoxes(this.slab, this.root, position, probe)
  }

  update({ box }: BoxCheck, change: Change): void {
    this.root = this.updateUnder(this.root, box, change, [])
  }

  /** Returns the node that takes the place of `node`. */
  private updateUnder(node: number, box: readonly number[], change: Change, splitsAbove: number[]): number {
    if (node === NONE) return this.leafOf([Float64Array.of(...box, this.slab.keep(change(undefined)!))])
    const page = this.slab.pageOf(node)
    if (page[offsetOf(node) + ROOM]! > 0) return this.updateLeaf(node, box, change, splitsAbove)

    const split = this.rowAt(node, 2)
    const bound = page[split]! | 0
    const divider = page[split + 1]!
    const value = box[bound]!
    if (value < page[split + 2]! || value > page[split + 3]!) {
      const spread = { bound, least: Math.min(value, page[split + 2]!), greatest: Math.max(value, page[split + 3]!) }
      // A rounder number lies between the box and all that is here, so its fork belongs above this one.
      if (numberDivider(spread.least, spread.greatest) !== divider) {
        const leaf = this.updateUnder(NONE, box, change, splitsAbove)
        return value < divider ? this.forkOf(spread, leaf, node) : this.forkOf(spread, node, leaf)
      }
      page[split + 2] = spread.least
      page[split + 3] = spread.greatest
    }
    const side = value < divider ? 0 : 1
    splitsAbove.push(bound)
    const child = this.updateUnder(page[this.rowAt(node, side) + this.bounds]! | 0, box, change, splitsAbove)
    if (child !== NONE) {
      this.adopt(node, side, child)
      return node
    }
    const sibling = page[this.rowAt(node, 1 - side) + this.bounds]! | 0
    this.slab.free(node, this.lengthFor(2) + SPLIT_LENGTH)
    return sibling
  }

  private updateLeaf(leaf: number, box: readonly number[], change: Change, splitsAbove: number[]): number {
    const { slab, bounds } = this
    const page = slab.pageOf(leaf)
    const count = page[offsetOf(leaf) + COUNT]! | 0
    let index = 0
    for (; index < count && page[this.rowAt(leaf, index)]! <= box[0]!; index++) {
      const row = this.rowAt(leaf, index)
      if (!isSame(page, row, box)) continue
      const place = page[row + bounds]! | 0
      slab.slots[place] = change(slab.slots[place])
      if (slab.slots[place]) return leaf
      slab.release(place)
      page.copyWithin(row, row + bounds + 1, this.rowAt(leaf, count))
      return this.resize(leaf, -1)
    }
    const grown = this.resize(leaf, 1)
    const row = this.rowAt(grown, index)
    slab
      .pageOf(grown)
      .copyWithin(row + bounds + 1, row, this.rowAt(grown, count))
      .set(box, row)
    slab.pageOf(grown)[row + bounds] = slab.keep(change(undefined)!)
    return count + 1 < FULL_LEAF_ROWS[bounds / 2]! ? grown : this.split(grown, count + 1, splitsAbove)
  }

  /** Changes the number of rows, moving the leaf if it is too small or far too large for them. */
  private resize(leaf: number, change: 1 | -1): number {
    const page = this.slab.pageOf(leaf)
    const room = page[offsetOf(leaf) + ROOM]! | 0
    const count = (page[offsetOf(leaf) + COUNT]! | 0) + change
    page[offsetOf(leaf) + COUNT] = count
    if (count <= room && count * 4 >= room) return leaf
    const moved = count === 0 ? NONE : this.emptyLeaf(count)
    if (moved !== NONE) {
      const rows = page.subarray(this.rowAt(leaf, 0), this.rowAt(leaf, Math.min(count, room)))
      this.slab.pageOf(moved).set(rows, this.rowAt(moved, 0))
    }
    this.slab.free(leaf, this.lengthFor(room))
    return moved
  }

  private split(leaf: number, count: number, splitsAbove: readonly number[]): number {
    const page = this.slab.pageOf(leaf)
    const rows = Array.from({ length: count }, (_, row) =>
      page.subarray(this.rowAt(leaf, row), this.rowAt(leaf, row + 1)),
    )
    const spread = chooseSplit(rows, this.bounds, splitsAbove)
    const divider = numberDivider(spread.least, spread.greatest)
    const below = this.leafOf(rows.filter((row) => row[spread.bound]! < divider))
    const above = this.leafOf(rows.filter((row) => row[spread.bound]! >= divider))
    this.slab.free(leaf, this.lengthFor(count))
    return this.forkOf(spread, below, above)
  }

  private emptyLeaf(count: number): number {
    const room = ROOMS.find((rows) => rows >= count)!
    const leaf = this.slab.allocate(this.lengthFor(room), 'leaf')
    this.slab.pageOf(leaf).set([count, room], offsetOf(leaf))
    return leaf
  }

  private leafOf(rows: readonly Float64Array[]): number {
    const leaf = this.emptyLeaf(rows.length)
    for (const [at, row] of rows.entries()) this.slab.pageOf(leaf).set(row, this.rowAt(leaf, at))
    return leaf
  }

  private forkOf({ bound, least, greatest }: Spread, below: number, above: number): number {
    const fork = this.slab.allocate(this.lengthFor(2) + SPLIT_LENGTH, 'fork')
    this.slab.pageOf(fork).set([2, -(bound >> 1)], offsetOf(fork))
    this.slab.pageOf(fork).set([bound, numberDivider(least, greatest), least, greatest], this.rowAt(fork, 2))
    this.adopt(fork, 0, below)
    this.adopt(fork, 1, above)
    return fork
  }

  /** Makes a row of `fork` refer to `child`, with the smallest box around the child's own rows. */
  private adopt(fork: number, side: number, child: number): void {
    const { bounds } = this
    const page = this.slab.pageOf(fork)
    const target = this.rowAt(fork, side)
    const source = this.slab.pageOf(child)
    const end = this.rowAt(child, source[offsetOf(child) + COUNT]! | 0)
    for (let bound = 0; bound < bounds; bound += 2) {
      let least = Infinity
      let greatest = -Infinity
      for (let row = this.rowAt(child, 0); row < end; row += bounds + 1) {
        least = Math.min(least, source[row + bound]!)
        greatest = Math.max(greatest, source[row + bound + 1]!)
      }
      page[target + bound] = least
      page[target + bound + 1] = greatest
    }
    page[target + bounds] = child
  }

  private lengthFor(rows: number): number {
    return HEADER + rows * (this.bounds + 1)
  }

  private rowAt(node: number, row: number): number {
    return offsetOf(node) + this.lengthFor(row)
  }
}

function isSame(page: Float64Array, row: number, box: readonly number[]): boolean {
  for (let bound = 0; bound < box.length; bound++) if (page[row + bound] !== box[bound]) return false
  return true
}
