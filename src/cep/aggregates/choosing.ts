import { sortOrder, toNumeric, type Value } from '../../filters/values.js'
import { type Aggregate, share } from './aggregate.js'

interface Choice<Input> {
  input: Input | undefined
  timeMs: number
}

/** An aggregate that keeps one of its inputs. It keeps that one's time too, so that rows may come out of order. */
function choosing<Input>(
  replaces: (later: Input, earlier: Input) => boolean,
  result: (chosen: Input) => Value,
): Aggregate<Choice<Input>, Input> {
  function add(choice: Choice<Input>, input: Input, timeMs = 0): Choice<Input> {
    const held = choice.input
    if (held === undefined || (timeMs < choice.timeMs ? !replaces(held, input) : replaces(input, held))) {
      choice.input = input
      choice.timeMs = timeMs
    }
    return choice
  }
  return {
    constantSize: true,
    create: () => ({ input: undefined, timeMs: 0 }),
    add,
    merge: (older, { input, timeMs }) => (input === undefined ? older : add(older, input, timeMs)),
    copy: ({ input, timeMs }) => ({ input, timeMs }),
    result: ({ input }) => (input === undefined ? null : result(input)),
  }
}

export const first = choosing<Value>(() => false, share)
export const last = choosing<Value>(() => true, share)

/** 1 for the greatest, -1 for the least. */
type Direction = 1 | -1

/** A number beats all else in both directions, so that one "n/a" is not a sensor's maximum. */
function beats(newer: Value, older: Value, direction: Direction): boolean {
  if (typeof newer === 'number' && typeof older === 'number') return direction === 1 ? newer > older : newer < older
  const isNumeric = toNumeric(newer) !== null
  if (isNumeric !== (toNumeric(older) !== null)) return isNumeric
  return direction * sortOrder(newer, older) > 0
}

export function extreme(direction: Direction): Aggregate<Value, Value> {
  const choose = (older: Value, newer: Value) =>
    older === null || (newer !== null && beats(newer, older, direction)) ? newer : older
  return {
    constantSize: true,
    create: () => null,
    add: choose,
    merge: choose,
    copy: share,
    result: (chosen) => (typeof chosen === 'string' ? (toNumeric(chosen) ?? chosen) : chosen),
  }
}

/** Of equal ranks, the first stands. */
export const extremeBy = (direction: Direction) =>
  choosing<readonly [value: Value, rank: Value]>(
    (later, earlier) => beats(later[1], earlier[1], direction),
    ([value]) => value,
  )
