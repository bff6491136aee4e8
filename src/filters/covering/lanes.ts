import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import {
  compareHighs,
  compareLows,
  type Interval,
  type Intervals,
  interval,
  reaches,
  spanning,
  unite,
} from '../normal-form/intervals.js'

/** A root, as far as a lane is concerned: what it asks of the one operand in which the lane's roots differ. */
export interface Part {
  readonly intervals: Intervals
  readonly text: string
}

/** Parts that are announced as one filter. */
export interface Group<P extends Part> {
  readonly intervals: Intervals
  /** Its part, if it has just one. */
  readonly sole: P | undefined
  /** Whether no other group of the lane has anything in its gaps. */
  readonly isCompact: boolean
}

export interface Regrouping<P extends Part> {
  readonly gone: readonly Group<P>[]
  readonly made: readonly Group<P>[]
  /** What the groups that were made hold, beyond what any one that is gone held. */
  readonly gained: Intervals
}

/** Groups roots that are alike but for one condition, and of which none covers another. */
export interface Lane<P extends Part> {
  readonly isEmpty: boolean
  /** Undefined if the lane cannot take the part. */
  add(part: P): Regrouping<P> | undefined
  remove(part: P): Regrouping<P>
}

const UNCHANGED = { gone: [], made: [], gained: [] }

/** Each part is one range, and each group a run of ranges that touch. However long the run, its text is short. */
export class RangeLane<P extends Part> implements Lane<P> {
  private readonly parts = new BTree<Interval, P>(undefined, compareLows)
  private readonly runs = new BTree<Interval, Group<P>>(undefined, compareLows)

  get isEmpty(): boolean {
    return this.parts.size === 0
  }

  add(part: P): Regrouping<P> | undefined {
    const range = part.intervals[0]!
    const before = this.parts.getPairOrNextLower(range)?.[0]
    const after = this.parts.getPairOrNextHigher(range)?.[0]
    if ((before && compareHighs(before, range) >= 0) || (after && compareHighs(range, after) >= 0)) return undefined
    this.parts.set(range, part)
    const left = before && reaches(before, range) ? this.runOf(before) : undefined
    const right = after && reaches(range, after) ? this.runOf(after) : undefined
    if (left && left === right) return UNCHANGED
    const gone = [left, right].filter((run) => run !== undefined)
    const whole = spanning(left?.intervals[0] ?? range, right?.intervals[0] ?? range)
    const gap = interval(left ? before!.high : range.low, right ? after!.low : range.high)
    return this.replace(gone, [runOver(whole, gone.length === 0 ? part : undefined)], [gap])
  }

  remove(part: P): Regrouping<P> {
    const range = part.intervals[0]!
    this.parts.delete(range)
    const before = this.parts.nextLowerPair(range)
    const after = this.parts.nextHigherPair(range)
    if (before && after && reaches(before[0], after[0])) return UNCHANGED
    const run = this.runOf(range)
    const whole = run.intervals[0]!
    const made: Group<P>[] = []
    if (before && reaches(before[0], range)) {
      made.push(runOver(spanning(whole, before[0]), compareLows(whole, before[0]) === 0 ? before[1] : undefined))
    }
    if (after && reaches(range, after[0])) {
      made.push(runOver(spanning(after[0], whole), compareHighs(after[0], whole) === 0 ? after[1] : undefined))
    }
    return this.replace([run], made, [])
  }

  private runOf(range: Interval): Group<P> {
    return this.runs.getPairOrNextLower(range)![1]
  }

  private replace(gone: Group<P>[], made: Group<P>[], gained: Intervals): Regrouping<P> {
    for (const run of gone) this.runs.delete(run.intervals[0]!)
    for (const run of made) this.runs.set(run.intervals[0]!, run)
    return { gone, made, gained }
  }
}

const runOver = <P extends Part>(whole: Interval, sole: P | undefined): Group<P> => ({
  intervals: sole?.intervals ?? [whole],
  sole,
  isCompact: true,
})

/** A merged list is announced anew whenever it changes, so it is kept to about this many characters. */
const MAX_LIST_WEIGHT = 512
const LEAST_VALUE_WEIGHT = 16

interface List<P extends Part> extends Group<P> {
  readonly parts: readonly P[]
}

function weightOf(parts: readonly Part[]): number {
  let weight = 0
  for (const { intervals } of parts) {
    for (const { low } of intervals) weight += Math.max(LEAST_VALUE_WEIGHT, typeof low === 'string' ? low.length : 0)
  }
  return weight
}

const compareParts = (a: Part, b: Part) =>
  compareLows(a.intervals[0]!, b.intervals[0]!) || (a.text < b.text ? -1 : a.text > b.text ? 1 : 0)

function listsOf<P extends Part>(parts: readonly P[]): List<P>[] {
  if (parts.length > 1 && weightOf(parts) > MAX_LIST_WEIGHT) {
    const middle = parts.length >> 1
    return [...listsOf(parts.slice(0, middle)), ...listsOf(parts.slice(middle))]
  }
  if (parts.length === 0) return []
  const values: Interval[] = []
  for (const { intervals } of parts) values.push(...intervals)
  const isCompact = values.length === parts.length
  return [{ parts, intervals: isCompact ? values : unite(values), sole: parts[1] ? undefined : parts[0], isCompact }]
}

/** Each part is a set of values, and each group a list of neighbouring parts, split and joined as in a B-tree. */
export class ValueLane<P extends Part> implements Lane<P> {
  private readonly lists = new BTree<Part, List<P>>(undefined, compareParts)

  get isEmpty(): boolean {
    return this.lists.size === 0
  }

  add(part: P): Regrouping<P> | undefined {
    if (weightOf([part]) > MAX_LIST_WEIGHT / 2) return undefined
    const list = (this.lists.getPairOrNextLower(part) ?? this.lists.getPairOrNextHigher(part))?.[1]
    if (!list) return this.replace([], [part], [])
    const later = list.parts.findIndex((other) => compareParts(other, part) > 0)
    return this.replace([list], list.parts.toSpliced(later < 0 ? list.parts.length : later, 0, part), part.intervals)
  }

  remove(part: P): Regrouping<P> {
    const [first, list] = this.lists.getPairOrNextLower(part)!
    const parts = list.parts.filter((other) => other !== part)
    const fits = (other: List<P> | undefined): other is List<P> =>
      other !== undefined && parts.length > 0 && weightOf(parts) + weightOf(other.parts) <= MAX_LIST_WEIGHT * 0.75
    const before = this.lists.nextLowerPair(first)?.[1]
    if (fits(before)) return this.replace([before, list], [...before.parts, ...parts], before.intervals)
    const after = this.lists.nextHigherPair(first)?.[1]
    if (fits(after)) return this.replace([list, after], [...parts, ...after.parts], after.intervals)
    return this.replace([list], parts, [])
  }

  private replace(gone: List<P>[], parts: readonly P[], gained: Intervals): Regrouping<P> {
    const made = listsOf(parts)
    for (const list of gone) this.lists.delete(list.parts[0]!)
    for (const list of made) this.lists.set(list.parts[0]!, list)
    return { gone, made, gained }
  }
}
