import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import {
  compareHighs,
  compareLows,
  type Interval,
  type Intervals,
  interval,
  reaches,
  spanning,
} from '../normal-form/intervals.js'
import type { Group, Lane, Part, Regrouping } from './lanes.js'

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
})
