import type { Value } from '../../filters/values.js'
import { stringifyJson } from '../../protocol/json.js'
import type { Aggregate, Fold } from '../aggregates/aggregate.js'
import type { Cursor } from './cursor.js'
import { fewItemsOf, itemsOf, Rope } from './rope.js'

/**
 * What a partial match remembers of its rows in place of the rows themselves: the last price of B, say, or a sum.
 * A cell is undefined until something is added, and is never changed, since partial matches branch and share it.
 */
export interface Summary<Cell = unknown> {
  add(cell: Cell | undefined, input: unknown): Cell
  /** The cell for `earlier`'s rows followed by `later`'s. */
  join(earlier: Cell, later: Cell): Cell
  result(cell: Cell | undefined): Value
  /** The same only for cells that behave alike from here on; undefined where that is too costly to tell. */
  key(cell: Cell): string | undefined
  /** Its cells are ropes. All others are plain data. */
  readonly isList?: boolean
}

export interface Register {
  /** The variables whose rows it is given. */
  readonly members: readonly number[]
  /** What to add for the cursor's row, or undefined for nothing. */
  readonly input: (cursor: Cursor) => unknown
  readonly summary: Summary
}

const keyOfData = (cell: unknown): string => stringifyJson(cell as Value)

export const LAST: Summary<Value> = {
  add: (_, input) => input as Value,
  join: (_, later) => later,
  result: (cell) => cell ?? null,
  key: keyOfData,
}

export const FIRST: Summary<Value> = {
  ...LAST,
  add: (cell, input) => (cell === undefined ? (input as Value) : cell),
  join: (earlier) => earlier,
}

/** The value `offset` rows in from the first or the last. */
export function nth(from: 'first' | 'last', offset: number): Summary {
  if (offset === 0) return from === 'first' ? FIRST : LAST
  const join = (earlier: Value[], later: Value[]) => {
    if (from === 'last') return earlier.concat(later).slice(-offset - 1)
    return earlier.length > offset ? earlier : earlier.concat(later).slice(0, offset + 1)
  }
  const summary: Summary<Value[]> = {
    add: (cell, input) => join(cell ?? [], [input as Value]),
    join,
    result: (cell) => cell?.at(from === 'first' ? offset : -offset - 1) ?? null,
    key: keyOfData,
  }
  return summary
}

/** Keeps every input. */
export const LIST: Summary<Rope<unknown>> = {
  add: (cell, input) => new Rope(cell, undefined, input),
  join: (earlier, later) => new Rope(earlier, later, undefined),
  result: (cell) => itemsOf(cell) as Value,
  key(cell) {
    const items = fewItemsOf(cell)
    return items && keyOfData(items)
  },
  isList: true,
}

/** For an aggregate whose state is small and can be merged. */
export function summed(aggregate: Aggregate): Summary {
  return {
    add: (cell, input) => aggregate.add(cell === undefined ? aggregate.create() : aggregate.copy(cell), input),
    join: (earlier, later) => aggregate.merge(aggregate.copy(earlier), later),
    result: (cell) => aggregate.result(cell === undefined ? aggregate.create() : cell),
    key: keyOfData,
  }
}

/** For any other aggregate: keeps the inputs, and adds them up when asked. */
export function listed<State>(aggregate: Fold<State>, isDistinct = false): Summary<Rope<unknown>> {
  // A running value is asked for at every row, so carry on from the list that was added up last.
  let done: Rope<unknown> | undefined
  let state = aggregate.create()
  const isAppend = (rope: Rope<unknown>, to: Rope<unknown> | undefined) => rope.left === to && rope.right === undefined
  return {
    ...LIST,
    add(cell, input) {
      // Leaving out repeats keeps the list short, and lets more partial matches merge.
      if (isDistinct && fewItemsOf(cell)?.includes(input)) return cell!
      return done && isAppend(done, cell) && done.item === input ? done : LIST.add(cell, input)
    },
    result(cell) {
      if (cell === undefined) return aggregate.result(aggregate.create())
      if (cell === done) return aggregate.result(state)
      const extendsDone = done !== undefined && isAppend(cell, done)
      if (!extendsDone) state = aggregate.create()
      done = undefined
      for (const input of extendsDone ? [cell.item] : itemsOf(cell)) state = aggregate.add(state, input)
      done = cell
      return aggregate.result(state)
    },
  }
}

/** Gives each distinct register a place. */
export class RegisterBank {
  readonly registers: Register[] = []
  private readonly places = new Map<string, number>()

  placeOf(identity: string, register: Register): number {
    if (!this.places.has(identity)) this.places.set(identity, this.registers.push(register) - 1)
    return this.places.get(identity)!
  }
}
