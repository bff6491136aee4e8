export interface Spread {
  readonly bound: number
  readonly least: number
  readonly greatest: number
}

/**
 * Picks the bound on which to split some boxes, which must not all be the same. `splitsAbove` lists the bounds that
 * were split on the way down to them.
 *
 * It prefers the side along which the boxes are spread widest for their own width, since a split there leaves the
 * least overlap; the units of the fields play no part. One-sided ranges have no width, and take turns.
 */
export function chooseSplit(boxes: readonly Float64Array[], bounds: number, splitsAbove: readonly number[]): Spread {
  let best: Spread | undefined
  let bestScore = -1
  for (let bound = 0; bound < bounds; bound++) {
    let least = Infinity
    let greatest = -Infinity
    let width = 0
    for (const box of boxes) {
      least = Math.min(least, box[bound]!)
      greatest = Math.max(greatest, box[bound]!)
      width += (box[bound | 1]! - box[bound & ~1]!) / boxes.length
    }
    if (least === greatest) continue
    const score = Number.isFinite(width)
      ? (greatest - least) / width
      : 2 ** -splitsAbove.filter((above) => above === bound).length
    if (score <= bestScore) continue
    best = { bound, least, greatest }
    bestScore = score
  }
  return best!
}
