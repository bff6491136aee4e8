import type { Leaf, Leaflet, PointTree, TreeNode } from './point-tree.js'

/**
 * Goes through the entries of a tree that are within some limits, a leaf at a time. The tree may change between
 * leaves: every entry that is there throughout is still found, and one that has been removed may be.
 */
export class PointSearch<Entry extends Leaflet<Entry>> {
  private readonly pending: TreeNode<Entry>[]
  private readonly width: number
  /** In threes: a dimension, its least value and its greatest. */
  private readonly ranges: number[] = []
  /** In threes: a column, the bits that it must have, and those that it may have. */
  private readonly masks: number[] = []

  constructor(tree: PointTree<Entry>) {
    this.pending = tree.root ? [tree.root] : []
    this.width = tree.width
  }

  limit(dimension: number, least: number, greatest: number): void {
    this.ranges.push(dimension, least, greatest)
  }

  limitBits(column: number, required: number, allowed: number): void {
    this.masks.push(column, required, allowed)
  }

  /** What the next leaf has to offer, perhaps nothing; undefined at the end. */
  next(): Entry[] | undefined {
    for (let node = this.pending.pop(); node; node = this.pending.pop()) {
      if (node.extent.length > 0 && !this.admitsSome(node.extent)) continue
      if (node.entries) return this.admitted(node)
      this.pending.push(node.above, node.below)
    }
    return undefined
  }

  private admitsSome(extent: readonly number[]): boolean {
    const { ranges } = this
    for (let at = 0; at < ranges.length; at += 3) {
      const side = 2 * (ranges[at]! | 0)
      if (extent[side + 1]! < ranges[at + 1]! || extent[side]! > ranges[at + 2]!) return false
    }
    return true
  }

  private admitted({ entries, rows }: Leaf<Entry>): Entry[] {
    const admitted: Entry[] = []
    for (let at = 0; at < entries.length; at++) if (this.admits(rows, at * this.width)) admitted.push(entries[at]!)
    return admitted
  }

  private admits(rows: readonly number[], row: number): boolean {
    const { ranges, masks } = this
    for (let at = 0; at < masks.length; at += 3) {
      const bits = rows[row + masks[at]!]!
      if ((masks[at + 1]! & ~bits) | (bits & ~masks[at + 2]!)) return false
    }
    for (let at = 0; at < ranges.length; at += 3) {
      const value = rows[row + (ranges[at]! | 0)]!
      if (value < ranges[at + 1]! || value > ranges[at + 2]!) return false
    }
    return true
  }
}
