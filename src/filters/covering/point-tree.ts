import { numberDivider } from '../normal-form/dividers.js'

/** What a tree holds. It knows its leaf, so that it is removed without a search. */
export interface Leaflet<Entry extends Leaflet<Entry>> {
  leaf: Leaf<Entry> | undefined
}

export interface Leaf<Entry extends Leaflet<Entry>> {
  parent: Fork<Entry> | undefined
  /** The least and the greatest coordinate in each dimension in turn. Empty while the leaf is the whole tree. */
  extent: number[]
  readonly entries: Entry[]
  /** The entries' rows, end to end, so that a search reads one run of memory. */
  readonly rows: number[]
}

interface Fork<Entry extends Leaflet<Entry>> {
  parent: Fork<Entry> | undefined
  readonly extent: number[]
  readonly entries: undefined
  /** ALIKE if all the points under it are the same; they then go to either side in turn. */
  readonly dimension: number
  readonly divider: number
  below: TreeNode<Entry>
  above: TreeNode<Entry>
}

export type TreeNode<Entry extends Leaflet<Entry>> = Leaf<Entry> | Fork<Entry>

const MAX_LEAF_ENTRIES = 32
export const ALIKE = -1

/**
 * A k-d tree whose splits fall on round numbers (see `numberDivider`), so that it needs no rebalancing.
 * Each entry has a row: the coordinates of its point, and then other numbers up to `width`.
 */
export class PointTree<Entry extends Leaflet<Entry>> {
  root: TreeNode<Entry> | undefined = undefined

  constructor(
    readonly dimensions: number,
    readonly width: number,
  ) {}

  add(entry: Entry, row: readonly number[]): void {
    let node = this.root
    if (!node) {
      this.root = entry.leaf = { parent: undefined, extent: [], entries: [entry], rows: row.slice() }
      return
    }
    while (!node.entries) {
      if (this.forksAbove(node, entry, row)) return
      widen(node.extent, row, 0)
      if (node.dimension === ALIKE) [node.below, node.above] = [node.above, node.below]
      node = node.dimension === ALIKE || row[node.dimension]! < node.divider ? node.below : node.above
    }
    entry.leaf = node
    node.entries.push(entry)
    for (const number of row) node.rows.push(number)
    widen(node.extent, row, 0)
    if (node.entries.length > MAX_LEAF_ENTRIES) this.split(node)
  }

  remove(entry: Entry): void {
    const leaf = entry.leaf!
    const { entries, rows, parent } = leaf
    const at = entries.indexOf(entry)
    const last = entries.length - 1
    const wasOnEdge = leaf.extent.some((limit, side) => limit === rows[at * this.width + (side >> 1)])
    entries[at] = entries[last]!
    for (let column = 0; column < this.width; column++)
      rows[at * this.width + column] = rows[last * this.width + column]!
    entries.length = last
    rows.length = last * this.width
    if (last === 0 && !parent) this.root = undefined
    if (last === 0 && parent) this.replace(parent, parent.below === leaf ? parent.above : parent.below, parent.parent)
    if (!wasOnEdge) return
    if (last > 0) this.measure(leaf)
    let fork = last === 0 ? parent?.parent : parent
    while (fork && refit(fork)) fork = fork.parent
  }

  /** If a rounder number lies between the point and all that is under `fork`, puts a new fork on it above this one. */
  private forksAbove(fork: Fork<Entry>, entry: Entry, row: readonly number[]): boolean {
    const { extent, parent } = fork
    let { dimension } = fork
    if (dimension === ALIKE) dimension = row.findIndex((value, at) => at < this.dimensions && value !== extent[2 * at])
    if (dimension === ALIKE) return false
    const value = row[dimension]!
    const least = extent[2 * dimension]!
    const greatest = extent[2 * dimension + 1]!
    if (value >= least && value <= greatest) return false
    const divider = numberDivider(Math.min(value, least), Math.max(value, greatest))
    if (divider === fork.divider) return false
    const leaf = this.leafOf([entry], row.slice())
    const above = value < least ? forkOf(dimension, divider, leaf, fork) : forkOf(dimension, divider, fork, leaf)
    this.replace(fork, above, parent)
    return true
  }

  /** The dimensions take turns. The old leaf is left whole, for any search that has yet to reach it. */
  private split(leaf: Leaf<Entry>): void {
    const { width, dimensions } = this
    const extent = this.measure(leaf)
    let dimension = ALIKE
    for (let turn = dimensions; turn >= 1; turn--) {
      const candidate = ((leaf.parent?.dimension ?? ALIKE) + turn) % dimensions
      if (extent[2 * candidate] !== extent[2 * candidate + 1]) dimension = candidate
    }
    const divider = dimension === ALIKE ? Number.NaN : numberDivider(extent[2 * dimension]!, extent[2 * dimension + 1]!)
    const isBelow = (at: number) => (dimension === ALIKE ? at % 2 === 0 : leaf.rows[at * width + dimension]! < divider)
    const half = (below: boolean) =>
      this.leafOf(
        leaf.entries.filter((_, at) => isBelow(at) === below),
        leaf.rows.filter((_, at) => isBelow(Math.floor(at / width)) === below),
      )
    this.replace(leaf, forkOf(dimension, divider, half(true), half(false)), leaf.parent)
  }

  private leafOf(entries: Entry[], rows: number[]): Leaf<Entry> {
    const leaf: Leaf<Entry> = { parent: undefined, extent: [], entries, rows }
    for (const entry of entries) entry.leaf = leaf
    this.measure(leaf)
    return leaf
  }

  private measure(leaf: Leaf<Entry>): number[] {
    if (leaf.extent.length === 0) leaf.extent = new Array(2 * this.dimensions)
    const { extent, rows } = leaf
    for (let at = 0; at < extent.length; at++) extent[at] = rows[at >> 1]!
    for (let row = this.width; row < rows.length; row += this.width) widen(extent, rows, row)
    return extent
  }

  private replace(old: TreeNode<Entry>, node: TreeNode<Entry>, parent: Fork<Entry> | undefined): void {
    node.parent = parent
    if (!parent) this.root = node
    else if (parent.below === old) parent.below = node
    else parent.above = node
  }
}

function widen(extent: number[], rows: readonly number[], row: number): void {
  for (let at = 0; at < extent.length; at += 2) {
    const value = rows[row + (at >> 1)]!
    if (value < extent[at]!) extent[at] = value
    else if (value > extent[at + 1]!) extent[at + 1] = value
  }
}

function forkOf<Entry extends Leaflet<Entry>>(
  dimension: number,
  divider: number,
  below: TreeNode<Entry>,
  above: TreeNode<Entry>,
): Fork<Entry> {
  const fork = { parent: undefined, extent: below.extent.slice(), entries: undefined, dimension, divider, below, above }
  below.parent = above.parent = fork
  refit(fork)
  return fork
}

/** Says whether the extent changed. */
function refit<Entry extends Leaflet<Entry>>({ extent, below, above }: Fork<Entry>): boolean {
  let changed = false
  for (let at = 0; at < extent.length; at += 2) {
    const least = Math.min(below.extent[at]!, above.extent[at]!)
    const greatest = Math.max(below.extent[at + 1]!, above.extent[at + 1]!)
    changed ||= least !== extent[at] || greatest !== extent[at + 1]
    extent[at] = least
    extent[at + 1] = greatest
  }
  return changed
}
