import { compareText, type Numeric } from '../values.js'

/** A number or a text. Texts run from '' upwards, and Infinity stands above them all. */
export type Point = Numeric | string

export interface Interval {
  readonly low: Point
  readonly high: Point
  readonly lowOpen: boolean
  readonly highOpen: boolean
}

/** A set of numbers or of texts, in its one spelling: in order, with none empty and no two touching. */
export type Intervals = readonly Interval[]

export const interval = (low: Point, high: Point, lowOpen = false, highOpen = false): Interval => ({
  low,
  high,
  lowOpen,
  highOpen,
})

export const EVERY_NUMBER = interval(-Infinity, Infinity)
export const EVERY_TEXT = interval('', Infinity, false, true)

export const pointInterval = (point: Point): Interval => interval(point, point)

export const isPoint = ({ low, high }: Interval): boolean => low === high

function comparePoints(a: Point, b: Point): number {
  if (a === b) return 0
  if (typeof a === 'string') return typeof b === 'string' ? compareText(a, b) : -1
  return typeof b === 'string' || a > b ? 1 : -1
}

export const compareLows = (a: Interval, b: Interval): number =>
  comparePoints(a.low, b.low) || Number(a.lowOpen) - Number(b.lowOpen)

export const compareHighs = (a: Interval, b: Interval): number =>
  comparePoints(a.high, b.high) || Number(b.highOpen) - Number(a.highOpen)

/** From where `first` starts to where `last` ends. */
export const spanning = (first: Interval, last: Interval): Interval =>
  interval(first.low, last.high, first.lowOpen, last.highOpen)

/** Whether nothing is left out between the end of `earlier` and the start of `later`. */
export function reaches(earlier: Interval, later: Interval): boolean {
  const order = comparePoints(earlier.high, later.low)
  return order > 0 || (order === 0 && !(earlier.highOpen && later.lowOpen))
}

function isEmpty({ low, high, lowOpen, highOpen }: Interval): boolean {
  const order = comparePoints(low, high)
  return order > 0 || (order === 0 && (lowOpen || highOpen))
}

/** The set that `pieces` make together, whatever their order and overlap. */
export function unite(pieces: readonly Interval[]): Intervals {
  const united: Interval[] = []
  for (const piece of pieces.length > 1 ? pieces.toSorted(compareLows) : pieces) {
    if (isEmpty(piece)) continue
    const last = united.at(-1)
    if (!last || !reaches(last, piece)) united.push(piece)
    else if (compareHighs(last, piece) < 0) united[united.length - 1] = spanning(last, piece)
  }
  return united
}

export function intersect(a: Intervals, b: Intervals): Intervals {
  const shared: Interval[] = []
  for (let inA = 0, inB = 0; inA < a.length && inB < b.length; ) {
    const startsLast = compareLows(a[inA]!, b[inB]!) > 0 ? a[inA]! : b[inB]!
    const endsFirst = compareHighs(a[inA]!, b[inB]!) < 0 ? a[inA++]! : b[inB++]!
    const overlap = spanning(startsLast, endsFirst)
    if (!isEmpty(overlap)) shared.push(overlap)
  }
  return shared
}

export function complement(set: Intervals, whole: Interval): Intervals {
  const gaps: Interval[] = []
  let { low, lowOpen } = whole
  for (const taken of set) {
    gaps.push(interval(low, taken.low, lowOpen, !taken.lowOpen))
    low = taken.high
    lowOpen = !taken.highOpen
  }
  gaps.push(interval(low, whole.high, lowOpen, whole.highOpen))
  return gaps.filter((gap) => !isEmpty(gap))
}

export function encloses(set: Intervals, inner: Interval): boolean {
  let from = 0
  for (let to = set.length; from < to; ) {
    const middle = (from + to) >>> 1
    if (compareLows(set[middle]!, inner) <= 0) from = middle + 1
    else to = middle
  }
  return from > 0 && compareHighs(set[from - 1]!, inner) >= 0
}

// In code point order the surrogates, D800 to DFFF, come after every other UTF-16 unit.
const LAST_UNIT = 0xdfff
const unitAfter = (unit: number) => (unit === 0xd7ff ? 0xe000 : unit === 0xffff ? 0xd800 : unit + 1)

/** The texts that start with `prefix`: for 'ab', from 'ab' up to but not including 'ac'. */
export function prefixInterval(prefix: string): Interval {
  let end = prefix.length - 1
  while (prefix.charCodeAt(end) === LAST_UNIT) end--
  const high = end < 0 ? Infinity : prefix.slice(0, end) + String.fromCharCode(unitAfter(prefix.charCodeAt(end)))
  return interval(prefix, high, false, true)
}

export function isPrefix({ low, high, lowOpen, highOpen }: Interval): boolean {
  return typeof low === 'string' && !lowOpen && highOpen && prefixInterval(low).high === high
}
