import { sortOrder, toNumeric, type Value } from '../../filters/values.js'
import { type Aggregate, share } from './aggregate.js'

/** An aggregate that keeps one of its inputs. */
function choosing<Input>(
  replaces: (newer: Input, older: Input) => boolean,
  result: (chosen: Input) => Value,
): Aggregate<Input | undefined, Input> {
  const choose = (older: Input | undefined, newer: Input | undefined) =>
    older === undefined || (newer !== undefined && replaces(newer, older)) ? newer : older
  return {
    constantSize: true,
    create: () => undefined,
    add: choose,
    merge: choose,
    copy: share,
    result: (chosen) => (chosen === undefined ? null : result(chosen)),
  }
}

export const first = { ...choosing<Value>(() => false, share), ordered: true }
export const last = { ...choosing<Value>(() => true, share), ordered: true }

/** 1 for the greatest, -1 for the least. */
type Direction = 1 | -1

/** A number beats all else in both directions, so that one "n/a" is not a sensor's maximum. */
function beats(newer: Value, older: Value, direction: Direction): boolean {
  if (typeof newer === 'number' && typeof older === 'number') return direction === 1 ? newer > older : newer < older
  const isNumeric = toNumeric(newer) !== null
  if (isNumeric !== (toNumeric(older) !== null)) return isNumeric
  return direction * sortOrder(newer, older) > 0
}

export const extreme = (direction: Direction) =>
  choosing<Value>(
    (newer, older) => beats(newer, older, direction),
    (chosen) => (typeof chosen === 'string' ? (toNumeric(chosen) ?? chosen) : chosen),
  )

/** Of equal ranks, the first stands. */
export const extremeBy = (direction: Direction) => ({
  ...choosing<readonly [value: Value, rank: Value]>(
    (newer, older) => beats(newer[1], older[1], direction),
    ([value]) => value,
  ),
  ordered: true,
})
