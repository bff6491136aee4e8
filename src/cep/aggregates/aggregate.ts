import type { Value } from '../../filters/values.js'

/**
 * Folds inputs into a state of plain data. `add`, `merge` and `subtract` may change their first argument, and return
 * the state to use from then on. They leave the second alone, and keep no part of it that they would later change.
 */
export interface Aggregate<State = unknown, Input = unknown> {
  create(): State
  /** `timeMs` is needed only where inputs may come out of order, which an `ordered` aggregate cannot allow. */
  add(state: State, input: Input, timeMs?: number): State
  merge(older: State, newer: State): State
  copy(state: State): State
  result(state: State): Value
  /** Takes out exactly the part that was merged in first. Only for states that grow, where merging costs too much. */
  subtract?(state: State, oldest: State): State
  /** It must be given its inputs in time order. */
  readonly ordered?: boolean
  /** The state is a few values, however many inputs it has had. */
  readonly constantSize?: boolean
  /** Gives the same results in less memory, where states are never merged. */
  readonly unmerged?: Fold
  /** To be used where every row is a part of its own, if this one's states are too large for that. */
  readonly rowByRow?: Aggregate
}

export type Fold<State = unknown, Input = unknown> = Pick<Aggregate<State, Input>, 'create' | 'add' | 'result'>

/** For states that are replaced and never changed. */
export const share = <State>(state: State): State => state
