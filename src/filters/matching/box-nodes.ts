import type { Probe } from './probe.js'
import { offsetOf, type Slab } from './slab.js'

/*
 * A node of a box tree is a header and then rows. A row is a box, as the least and the greatest value of each
 * coordinate, and a reference: to a slot in a leaf, and to a child in a fork. A leaf's rows are in order of their
 * first bound. A fork has two rows and, after them, the bound on which it splits, the divider, and that bound's spread.
 */

export const COUNT = 0
/** In a leaf, how many rows there is room for. In a fork, minus the coordinate that it splits, so never positive. */
export const ROOM = 1
export const HEADER = 2
export const SPLIT_LENGTH = 4
export const NONE = -1

/** Collects from every slot under `start` whose box holds `position`. This is the inner loop of matching. */
export function searchBoxes(slab: Slab, start: number, position: Float64Array, probe: Probe): void {
  const bounds = 2 * position.length
  let node = start
  for (;;) {
    const page = slab.pageOf(node)
    const at = offsetOf(node)
    const room = page[at + ROOM]! | 0
    if (room > 0) {
      searchLeaf(slab, page, at, position, probe)
      return
    }
    const below = at + HEADER
    const above = below + bounds + 1
    // The split coordinate nearly always leaves one child. Only where it leaves both are the others worth reading.
    const value = position[0 - room]!
    let goBelow = value <= page[below - 2 * room + 1]! && value >= page[below - 2 * room]!
    let goAbove = value >= page[above - 2 * room]! && value <= page[above - 2 * room + 1]!
    if (goBelow && goAbove) {
      goBelow = holds(page, below, position, 0)
      goAbove = holds(page, above, position, 0)
      if (goBelow && goAbove) searchBoxes(slab, page[above + bounds]! | 0, position, probe)
    }
    if (!goBelow && !goAbove) return
    node = page[(goBelow ? below : above) + bounds]! | 0
  }
}

function searchLeaf(slab: Slab, page: Float64Array, at: number, position: Float64Array, probe: Probe): void {
  const bounds = 2 * position.length
  const end = at + HEADER + (page[at + COUNT]! | 0) * (bounds + 1)
  const first = position[0]!
  for (let row = at + HEADER; row < end && first >= page[row]!; row += bounds + 1) {
    if (first <= page[row + 1]! && holds(page, row, position, 1)) slab.slots[page[row + bounds]! | 0]!.collect(probe)
  }
}

function holds(page: Float64Array, row: number, position: Float64Array, from: number): boolean {
  for (let at = from; at < position.length; at++) {
    if (!(position[at]! >= page[row + 2 * at]! && position[at]! <= page[row + 2 * at + 1]!)) return false
  }
  return true
}
