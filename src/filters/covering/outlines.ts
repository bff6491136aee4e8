import { type Condition, isMembership } from '../normal-form/conditions.js'
import { HASH_BITS, hashOf } from '../normal-form/hash.js'
import { type Interval, isPoint, spanning } from '../normal-form/intervals.js'
import type { Term } from '../normal-form/terms.js'
import { CHUNK_DIGITS, chunkOf, digitsOf, LAST_DIGIT } from '../normal-form/text-digits.js'

/**
 * An interval as pairs of numbers, low and high. A number takes one pair. A text takes one for each few characters,
 * up to where its ends differ. If one interval is inside another, then so is each pair that both have.
 */
export type Stretch = readonly number[]

/** One condition of a term, as a single stretch. */
export interface Side {
  readonly id: string
  readonly stretch: Stretch
  /** Whether the stretch spans several intervals and the gaps between them. */
  readonly isHull: boolean
  /** That of the first of those intervals. */
  readonly first: Stretch
  /** A bit for each value in a set, and every bit for a range. A set can only be inside one that has all its bits. */
  readonly mask: number
}

/** A box around part of a term. A term inside another has each of its outlines start inside one of the other's. */
export type Outline = readonly Side[]

export const EVERY_BIT = 2 ** HASH_BITS - 1
/** Texts that differ only after this many characters are told apart by their masks alone. */
const MAX_DIGITS = 32 * CHUNK_DIGITS

/** A term whose outlines would have more sides than this in all makes do with its hull. */
const MAX_SIDES = 100_000

export function stretchOf({ low, high, highOpen }: Interval): Stretch {
  if (typeof low !== 'string') return [Number(low), Number(high)]
  const least = digitsOf(low, 0, MAX_DIGITS)
  const greatest = high === low ? least : typeof high === 'string' ? digitsOf(high, 0, MAX_DIGITS) : []
  // What lies below 'ac' is at most 'ab' followed by anything.
  const endsBelow = (highOpen || high === Infinity) && greatest.length < MAX_DIGITS && greatest.at(-1) !== 0
  if (endsBelow && greatest.length > 0) greatest[greatest.length - 1]!--
  const stretch: number[] = []
  for (let from = 0; from <= least.length && from < MAX_DIGITS; from += CHUNK_DIGITS) {
    stretch.push(chunkOf(least, from, 0), chunkOf(greatest, from, endsBelow ? LAST_DIGIT : 0))
    if (stretch.at(-1) !== stretch.at(-2)) break
  }
  return stretch
}

/** The other conditions say all that they have to say in their ids. */
const hasSide = (condition: Condition): boolean =>
  condition.view !== 'present' && condition.view !== 'absent' && !isMembership(condition)

function sideOf({ id, intervals }: Condition): Side {
  let mask = 0
  for (const range of intervals) mask |= isPoint(range) ? 1 << (hashOf(range.low) % HASH_BITS) : EVERY_BIT
  const isHull = intervals.length > 1
  const first = stretchOf(intervals[0]!)
  return { id, stretch: isHull ? stretchOf(spanning(intervals[0]!, intervals.at(-1)!)) : first, isHull, first, mask }
}

/** One box around the whole term. */
export const hullOf = (term: Term): Outline => term.filter(hasSide).map(sideOf)

/** A box for each interval of the term's largest set, since one around a scattered set would hold nearly everything. */
export function outlinesOf(term: Term): Outline[] {
  const hull = hullOf(term)
  if (!hull.some(({ isHull }) => isHull)) return [hull]
  const { id, intervals } = term.reduce((a, b) => (b.intervals.length > a.intervals.length ? b : a))
  if (intervals.length * hull.length > MAX_SIDES) return [hull]
  const at = hull.findIndex((side) => side.id === id)
  const { mask } = hull[at]!
  return intervals.map(stretchOf).map((stretch) => hull.with(at, { id, stretch, isHull: false, first: stretch, mask }))
}
