import { numberDivider, textDivider } from '../normal-form/dividers.js'

/** In any one dimension they are all numbers or all texts, and `<` orders them. */
export type Coordinate = number | string

export interface Located {
  /** No two in a tree are the same. */
  readonly point: readonly Coordinate[]
}

/** Keeps points whose coordinate in `dimension` is at least `value`, or at most. */
export interface Limit {
  readonly dimension: number
  readonly value: Coordinate
  readonly isLeast: boolean
}

const MAX_LEAF_ENTRIES = 16

/** `extent` holds the least and the greatest coordinate in each dimension in turn. */
export type PointTree<Entry> = Leaf<Entry> | Fork<Entry>

interface Leaf<Entry> {
  /** Left out while the leaf is the whole tree, as most are. */
  extent: Coordinate[] | undefined
  entries: readonly Entry[]
}

interface Fork<Entry> {
  extent: Coordinate[]
  entries: undefined
  readonly dimension: number
  readonly divider: Coordinate
  below: PointTree<Entry>
  above: PointTree<Entry>
}

const dividerOf = (least: Coordinate, greatest: Coordinate) =>
  typeof least === 'string' ? textDivider(least, greatest as string) : numberDivider(least, greatest as number)

function widen(extent: Coordinate[], point: readonly Coordinate[]): void {
  for (let at = 0; at < point.length; at++) {
    if (point[at]! < extent[2 * at]!) extent[2 * at] = point[at]!
    else if (point[at]! > extent[2 * at + 1]!) extent[2 * at + 1] = point[at]!
  }
}

function extentOf(entries: readonly Located[]): Coordinate[] {
  const { point } = entries[0]!
  const extent = point.concat(point)
  for (let at = 0; at < extent.length; at++) extent[at] = point[at >> 1]!
  for (const entry of entries) widen(extent, entry.point)
  return extent
}

const leafOf = <Entry extends Located>(entries: readonly Entry[]): Leaf<Entry> => ({
  extent: extentOf(entries),
  entries,
})

function forkOf<Entry>(dimension: number, divider: Coordinate, below: PointTree<Entry>, above: PointTree<Entry>) {
  const fork: Fork<Entry> = { extent: below.extent!.slice(), entries: undefined, dimension, divider, below, above }
  refit(fork)
  return fork
}

function refit({ extent, below, above }: Fork<unknown>): void {
  for (let at = 0; at < extent.length; at++) {
    const isFurther = at % 2 === 0 ? above.extent![at]! < below.extent![at]! : above.extent![at]! > below.extent![at]!
    extent[at] = (isFurther ? above : below).extent![at]!
  }
}

/**
 * Adds to a k-d tree whose splits fall on round values, so that it needs no rebalancing. Dimensions take turns,
 * but for the last, which is there only to tell equal points apart.
 */
export function withEntry<Entry extends Located>(
  tree: PointTree<Entry> | undefined,
  entry: Entry,
  lastSplit = -1,
): PointTree<Entry> {
  if (!tree) return { extent: undefined, entries: [entry] }
  if (tree.entries) {
    tree.entries = tree.entries.concat(entry)
    if (tree.extent) widen(tree.extent, entry.point)
    return tree.entries.length > MAX_LEAF_ENTRIES ? split(tree.entries, lastSplit) : tree
  }
  const { dimension, divider, extent } = tree
  const value = entry.point[dimension]!
  const [least, greatest] = [extent[2 * dimension]!, extent[2 * dimension + 1]!]
  const widened = value < least ? dividerOf(value, greatest) : value > greatest ? dividerOf(least, value) : divider
  // A rounder value lies between the entry and all that is here, so its fork belongs above this one.
  if (widened !== divider) {
    const leaf = leafOf([entry])
    return value < least ? forkOf(dimension, widened, leaf, tree) : forkOf(dimension, widened, tree, leaf)
  }
  widen(extent, entry.point)
  if (value < divider) tree.below = withEntry(tree.below, entry, dimension)
  else tree.above = withEntry(tree.above, entry, dimension)
  return tree
}

function split<Entry extends Located>(entries: readonly Entry[], lastSplit: number): PointTree<Entry> {
  const extent = extentOf(entries)
  const last = extent.length / 2 - 1
  let dimension = last
  for (let turn = last; turn >= 1; turn--) {
    const candidate = (lastSplit + turn) % last
    if (extent[2 * candidate] !== extent[2 * candidate + 1]) dimension = candidate
  }
  const divider = dividerOf(extent[2 * dimension]!, extent[2 * dimension + 1]!)
  const below = entries.filter(({ point }) => point[dimension]! < divider)
  const above = entries.filter(({ point }) => point[dimension]! >= divider)
  return forkOf(dimension, divider, leafOf(below), leafOf(above))
}

export function withoutEntry<Entry extends Located>(
  tree: PointTree<Entry>,
  entry: Entry,
): PointTree<Entry> | undefined {
  if (tree.entries) {
    tree.entries = tree.entries.toSpliced(tree.entries.indexOf(entry), 1)
    if (tree.entries.length === 0) return undefined
    if (tree.extent && touchesEdge(tree.extent, entry)) tree.extent = extentOf(tree.entries)
    return tree
  }
  const isBelow = entry.point[tree.dimension]! < tree.divider
  const child = withoutEntry(isBelow ? tree.below : tree.above, entry)
  if (!child) return isBelow ? tree.above : tree.below
  if (isBelow) tree.below = child
  else tree.above = child
  if (touchesEdge(tree.extent, entry)) refit(tree)
  return tree
}

function touchesEdge(extent: readonly Coordinate[], { point }: Located): boolean {
  for (let at = 0; at < point.length; at++) {
    if (point[at] === extent[2 * at] || point[at] === extent[2 * at + 1]) return true
  }
  return false
}

/**
 * Goes through the entries within some limits, a leaf at a time. The tree may change between leaves: every entry
 * that is there throughout is still found, and one that has been removed may be.
 */
export class PointSearch<Entry extends Located> {
  private readonly pending: PointTree<Entry>[]

  constructor(
    tree: PointTree<Entry>,
    private readonly limits: readonly Limit[],
  ) {
    this.pending = [tree]
  }

  /** What the next leaf has to offer, perhaps nothing; undefined at the end. */
  next(): Entry[] | undefined {
    for (let tree = this.pending.pop(); tree; tree = this.pending.pop()) {
      if (tree.extent && !this.admitsSome(tree.extent)) continue
      if (tree.entries) return tree.entries.filter(({ point }) => this.admits(point))
      this.pending.push(tree.above, tree.below)
    }
    return undefined
  }

  private admitsSome(extent: readonly Coordinate[]): boolean {
    for (const { dimension, value, isLeast } of this.limits) {
      if (isLeast ? extent[2 * dimension + 1]! < value : extent[2 * dimension]! > value) return false
    }
    return true
  }

  private admits(point: readonly Coordinate[]): boolean {
    for (const { dimension, value, isLeast } of this.limits) {
      if (isLeast ? point[dimension]! < value : point[dimension]! > value) return false
    }
    return true
  }
}
