import { toText, type Value, valueKey } from '../../filters/values.js'
import { stringifyJson } from '../../protocol/json.js'
import type { Aggregate, Fold } from './aggregate.js'

/** A stretch of an array that is only ever appended to, so that copies can share it until they differ. */
interface Stretch<Input> {
  items: Input[]
  start: number
  end: number
}

function detach<Input>(stretch: Stretch<Input>): void {
  stretch.items = stretch.items.slice(stretch.start, stretch.end)
  stretch.start = 0
  stretch.end = stretch.items.length
}

function append<Input>(stretch: Stretch<Input>, input: Input): Stretch<Input> {
  if (stretch.end < stretch.items.length) detach(stretch)
  stretch.end = stretch.items.push(input)
  return stretch
}

/** Keeps every input, and leaves the work to `result`. */
export function collecting<Input>(result: (inputs: Input[]) => Value): Aggregate<Stretch<Input>, Input> {
  return {
    ordered: true,
    create: () => ({ items: [], start: 0, end: 0 }),
    add: append,
    merge(older, { items, start, end }) {
      for (let at = start; at < end; at++) append(older, items[at]!)
      return older
    },
    subtract(stretch, oldest) {
      stretch.start += oldest.end - oldest.start
      if (stretch.start * 2 > stretch.end) detach(stretch)
      return stretch
    },
    copy: (stretch) => ({ ...stretch }),
    result: ({ items, start, end }) => result(items.slice(start, end)),
  }
}

export const joining = (separator: string) =>
  collecting<Value>((values) =>
    values.length > 0 ? values.map((value) => toText(value) ?? stringifyJson(value)).join(separator) : null,
  )

export function foldAll(fold: Fold, inputs: readonly unknown[]): Value {
  return fold.result(inputs.reduce((state, input) => fold.add(state, input), fold.create()))
}

/** Makes an aggregate of a fold that cannot merge: where windows overlap, each is folded from its inputs. */
export function refolding(fold: Fold): Aggregate {
  return { ...collecting((inputs) => foldAll(fold, inputs)), unmerged: fold }
}

/** `fold`, given only the first of equal inputs. */
export function distinctly(fold: Fold): Fold<{ seen: Set<string>; inner: unknown }, Value> {
  return {
    create: () => ({ seen: new Set(), inner: fold.create() }),
    add(state, input) {
      const key = valueKey(input)
      if (state.seen.has(key)) return state
      state.inner = fold.add(state.inner, input)
      state.seen.add(key)
      return state
    },
    result: (state) => fold.result(state.inner),
  }
}

/** How often each value came, by its key, so that values can leave again. */
export type Tallies = Map<string | number, number>

export function tally(tallies: Tallies, key: string | number, change: number): Tallies {
  const times = (tallies.get(key) ?? 0) + change
  if (times === 0) tallies.delete(key)
  else tallies.set(key, times)
  return tallies
}

function tallyAll(tallies: Tallies, part: Tallies, sign: 1 | -1): Tallies {
  for (const [key, times] of part) tally(tallies, key, sign * times)
  return tallies
}

export const distinctCount: Aggregate<Tallies, Value> = {
  create: () => new Map(),
  add: (tallies, value) => tally(tallies, valueKey(value), 1),
  merge: (older, newer) => tallyAll(older, newer, 1),
  subtract: (tallies, oldest) => tallyAll(tallies, oldest, -1),
  copy: (tallies) => new Map(tallies),
  result: (tallies) => tallies.size,
}

/** `fold` over the distinct numbers, in no order. A result costs as much as there are of those, however many rows had them. */
export function distinctNumbers(fold: Fold): Aggregate<Tallies, number> {
  return {
    ...distinctCount,
    add: (tallies, value) => tally(tallies, value, 1),
    result: (tallies) => foldAll(fold, [...tallies.keys()]),
    unmerged: distinctly(fold),
  }
}
