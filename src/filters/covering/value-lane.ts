import { BTreeEx as BTree } from 'sorted-btree/extended/index.js'
import { HashTable } from '../normal-form/hash-table.js'
import { compareLows, type Interval, type Intervals, type Point } from '../normal-form/intervals.js'
import type { Group, Lane, Part, Regrouping } from './lanes.js'

/** A merged list is announced anew whenever it changes, so it is kept to about this many characters. */
const MAX_LIST_WEIGHT = 512
const LEAST_VALUE_WEIGHT = 16

function weightOf(values: Intervals): number {
  let weight = 0
  for (const { low } of values) weight += Math.max(LEAST_VALUE_WEIGHT, typeof low === 'string' ? low.length : 0)
  return weight
}

function listsOf<P extends Part>(values: Intervals): Group<P>[] {
  if (values.length === 0) return []
  if (values.length === 1 || weightOf(values) <= MAX_LIST_WEIGHT) return [{ intervals: values, sole: undefined }]
  const middle = values.length >> 1
  return [...listsOf<P>(values.slice(0, middle)), ...listsOf<P>(values.slice(middle))]
}

/** Each part is a set of values. Each group is a list of neighbouring values, split and joined as in a B-tree. */
export class ValueLane<P extends Part> implements Lane<P> {
  private readonly parts = new HashTable<string, P>()
  private readonly lists = new BTree<Interval, Group<P>>(undefined, compareLows)
  /** For each value that is in several parts, in how many besides the first. */
  private readonly repeats = new HashTable<Point, number>()
  /** While there is one part, this stands in for the lists. */
  private alone: Group<P> | undefined = undefined
  private gone: Group<P>[] = []
  private made: Group<P>[] = []
  private gained: Interval[] = []

  get isEmpty(): boolean {
    return this.parts.size === 0
  }

  add(part: P): Regrouping<P> | undefined {
    if (weightOf(part.intervals) > MAX_LIST_WEIGHT) return undefined
    this.parts.set(part.text, part)
    for (const value of part.intervals) this.addValue(value)
    return this.takeRegrouping()
  }

  remove(part: P): Regrouping<P> {
    this.parts.delete(part.text)
    for (const value of part.intervals) this.removeValue(value)
    return this.takeRegrouping()
  }

  private addValue(value: Interval): void {
    const list = (this.lists.getPairOrNextLower(value) ?? this.lists.getPairOrNextHigher(value))?.[1]
    const values = list?.intervals ?? []
    const at = values.findLastIndex((other) => compareLows(other, value) <= 0)
    if (values[at]?.low === value.low) this.repeats.set(value.low, (this.repeats.get(value.low) ?? 0) + 1)
    else this.replace(list ? [list] : [], values.toSpliced(at + 1, 0, value), [value])
  }

  private removeValue(value: Interval): void {
    const repeats = this.repeats.get(value.low) ?? 0
    if (repeats > 1) this.repeats.set(value.low, repeats - 1)
    else if (repeats === 1) this.repeats.delete(value.low)
    if (repeats > 0) return
    const [first, list] = this.lists.getPairOrNextLower(value)!
    const values = list.intervals.filter(({ low }) => low !== value.low)
    const room = values.length > 0 ? MAX_LIST_WEIGHT * 0.75 - weightOf(values) : 0
    const before = this.lists.nextLowerPair(first)?.[1]
    const after = this.lists.nextHigherPair(first)?.[1]
    if (before && weightOf(before.intervals) <= room) {
      this.replace([before, list], before.intervals.concat(values), before.intervals)
    } else if (after && weightOf(after.intervals) <= room) {
      this.replace([list, after], values.concat(after.intervals), after.intervals)
    } else this.replace([list], values, [])
  }

  private replace(lists: readonly Group<P>[], values: Intervals, gained: Intervals): void {
    for (const list of lists) {
      this.lists.delete(list.intervals[0]!)
      if (this.made.includes(list)) this.made.splice(this.made.indexOf(list), 1)
      else this.gone.push(list)
    }
    for (const list of listsOf<P>(values)) {
      this.lists.set(list.intervals[0]!, list)
      this.made.push(list)
    }
    this.gained.push(...gained)
  }

  private takeRegrouping(): Regrouping<P> {
    let { gone, made } = this
    const { gained, alone } = this
    this.gone = []
    this.made = []
    this.gained = []
    this.alone = undefined
    if (alone) [gone, made] = [[alone], this.lists.valuesArray()]
    if (this.parts.size === 1) {
      const [text] = this.parts.keys()
      const sole = this.parts.get(text!)!
      this.alone = { intervals: sole.intervals, sole }
      gone = gone.concat(this.lists.valuesArray().filter((list) => !made.includes(list)))
      made = [this.alone]
    }
    return { gone, made, gained }
  }
}
