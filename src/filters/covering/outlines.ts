import { type Condition, isMembership } from '../normal-form/conditions.js'
import { hashOf } from '../normal-form/hash.js'
import { type Interval, isPoint, type Point } from '../normal-form/intervals.js'
import type { Term } from '../normal-form/terms.js'
import type { Coordinate } from './point-tree.js'

/** One condition of a term, as a single stretch of coordinates. */
export interface Side {
  readonly id: string
  readonly low: Coordinate
  readonly high: Coordinate
  /** The stretch spans several intervals and the gaps between them. The first interval ends at `firstHigh`. */
  readonly isHull: boolean
  readonly firstHigh: Coordinate
  /** A bit for each value in a set, and every bit for a range. A set can only be inside one that has all its bits. */
  readonly mask: number
}

/** A box around part of a term. A term inside another has each of its outlines start inside one of the other's. */
export type Outline = readonly Side[]

const MASK_BITS = 30
const ABOVE_ALL_TEXT = '\uffff\uffff'
const SORTS_OUT_OF_ORDER = /[\ud800-\udfff\uffff]/g

/** A coordinate that never falls as the point rises. Surrogates are escaped, so that `<` puts them last. */
export function coordinateOf(point: Point, { view }: Condition): Coordinate {
  if (typeof point !== 'string') return view === 'text' ? ABOVE_ALL_TEXT : Number(point)
  return point.replace(SORTS_OUT_OF_ORDER, (unit) => (unit === '\uffff' ? '\uffff\0' : `\uffff${unit}`))
}

/** The other conditions say all that they have to say in their ids. */
export const hasSide = (condition: Condition): boolean =>
  condition.view !== 'present' && condition.view !== 'absent' && !isMembership(condition)

function maskOf({ intervals }: Condition): number {
  let mask = 0
  for (const range of intervals) mask |= isPoint(range) ? 1 << (hashOf(range.low) % MASK_BITS) : 2 ** MASK_BITS - 1
  return mask
}

function sideOf(condition: Condition, first: Interval, last: Interval, mask: number): Side {
  const low = coordinateOf(first.low, condition)
  const firstHigh = isPoint(first) ? low : coordinateOf(first.high, condition)
  const high = first === last ? firstHigh : coordinateOf(last.high, condition)
  return { id: condition.id, low, high, isHull: first !== last, firstHigh, mask }
}

/** One box around the whole term. */
export function hullOf(term: Term): Outline {
  return term
    .filter(hasSide)
    .map((condition) => sideOf(condition, condition.intervals[0]!, condition.intervals.at(-1)!, maskOf(condition)))
}

/** A box for each interval of the term's largest set, since one around a scattered set would hold nearly everything. */
export function outlinesOf(term: Term): Outline[] {
  const hull = hullOf(term)
  if (!hull.some(({ isHull }) => isHull)) return [hull]
  const largest = term.reduce((a, b) => (b.intervals.length > a.intervals.length ? b : a))
  const at = hull.findIndex(({ id }) => id === largest.id)
  return largest.intervals.map((range) => hull.with(at, sideOf(largest, range, range, hull[at]!.mask)))
}
