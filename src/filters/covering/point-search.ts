import { ALIKE, type Leaf, type Leaflet, type PointTree, type TreeNode } from './point-tree.js'

/**
 * Goes through the entries of a tree that are within some limits, a leaf at a time. The tree may change between
 * leaves: every entry that is there throughout is still found, and one that has been removed may be.
 */
export class PointSearch<Entry extends Leaflet<Entry>> {
  private readonly pending: TreeNode<Entry>[]
  private readonly width: number
  /** The least and the greatest value allowed in each dimension in turn. */
  private readonly limits: number[] = []
  /** In threes: a column, the bits that it must have, and those that it may have. */
  private readonly masks: number[] = []

  constructor(tree: PointTree<Entry>) {
    this.pending = tree.root ? [tree.root] : []
    this.width = tree.width
    for (let dimension = 0; dimension < tree.dimensions; dimension++) this.limits.push(-Infinity, Infinity)
  }

  limit(dimension: number, least: number, greatest: number): void {
    this.limits[2 * dimension] = Math.max(this.limits[2 * dimension]!, least)
    this.limits[2 * dimension + 1] = Math.min(this.limits[2 * dimension + 1]!, greatest)
  }

  limitBits(column: number, required: number, allowed: number): void {
    this.masks.push(column, required, allowed)
  }

  /** What the next leaf has to offer, perhaps nothing; undefined at the end. */
  next(): Entry[] | undefined {
    const { pending, limits } = this
    for (let node = pending.pop(); node; node = pending.pop()) {
      // Where the divider leaves only one side, going there costs less than reading the extent.
      if (!node.entries && node.dimension !== ALIKE && limits[2 * node.dimension + 1]! < node.divider) {
        pending.push(node.below)
      } else if (!node.entries && node.dimension !== ALIKE && limits[2 * node.dimension]! >= node.divider) {
        pending.push(node.above)
      } else if (this.admitsSome(node.extent)) {
        if (node.entries) return this.admitted(node)
        pending.push(node.above, node.below)
      }
    }
    return undefined
  }

  private admitsSome(extent: readonly number[]): boolean {
    const { limits } = this
    for (let at = 0; at < extent.length; at += 2) {
      if (extent[at + 1]! < limits[at]! || extent[at]! > limits[at + 1]!) return false
    }
    return true
  }

  private admitted({ entries, rows }: Leaf<Entry>): Entry[] {
    const admitted: Entry[] = []
    for (let at = 0; at < entries.length; at++) if (this.admits(rows, at * this.width)) admitted.push(entries[at]!)
    return admitted
  }

  private admits(rows: readonly number[], row: number): boolean {
    const { limits, masks } = this
    for (let at = 0; at < limits.length; at += 2) {
      const value = rows[row + (at >> 1)]!
      if (value < limits[at]! || value > limits[at + 1]!) return false
    }
    for (let at = 0; at < masks.length; at += 3) {
      const bits = rows[row + masks[at]!]!
      if ((masks[at + 1]! & ~bits) | (bits & ~masks[at + 2]!)) return false
    }
    return true
  }
}
