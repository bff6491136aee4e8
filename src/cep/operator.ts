import type { Value } from '../filters/values.js'
import type { Row } from './row.js'

/** Hands a result on. An error further down rejects that result and is not thrown back, unless it stops the query. */
export type Emit = (row: Row) => void

/** How one key's alert stands. */
export interface AlertStanding {
  readonly key: readonly Value[]
  readonly raised: { readonly id: string; readonly at: string } | undefined
  /** When it will be raised or cleared, if its condition goes on holding. */
  readonly changesAtMs: number | undefined
}

/**
 * The logic of a pattern, window or join for ONE key. The runtime finds the key, puts its rows in time order, keeps
 * its clock, rejects late rows, fires deadlines, and bounds, saves and restores the state.
 *
 * An operator must be deterministic and keep all that it knows in `State`. A large state is saved as an occasional
 * snapshot plus the calls made since, which are made again on restoring.
 */
export interface KeyedOperator<State = unknown> {
  /** `key` holds the values of the key expressions, NULLs included. */
  create(key: readonly unknown[]): State

  /**
   * The key's next row. Times never decrease, and every deadline at or before `timeMs` has fired.
   * `input` is the place of the row's input in the plan node. An error thrown here rejects the row, so evaluate
   * expressions before changing the state.
   */
  row(state: State, row: Row, timeMs: number, input: number, emit: Emit): void

  /**
   * The earliest clock at which `advance` has work to do, or Infinity. Asked after every row, so keep it cheap.
   * If old rows only need trimming, trim in `row` and give here the time at which the whole state is of no use.
   */
  deadline(state: State): number

  /**
   * No row with a time before `clockMs` will come, though one exactly at it may: to wait for those too, give the
   * deadline `justAfter(t)`. Called with `clockMs` equal to the deadline, which must be later afterwards.
   */
  advance(state: State, clockMs: number, emit: Emit): void

  /** The input has ended, and the deadlines up to `justAfter` its greatest time have fired. */
  finish(state: State, emit: Emit): void

  /** True if a fresh state would do as well, so that the key can be dropped. Asked only when there is no deadline. */
  isIdle(state: State): boolean

  /**
   * Set by patterns and windows, whose results are slow to come: the time of the first row of the oldest one
   * under way, or Infinity. With `byEnd` it is that result's `$time`, where that is known by now.
   * `nextRowMs` is the time of a row that waits to be read, which matters if its result would start before it.
   */
  owedMs?(state: State, byEnd: boolean, nextRowMs?: number): number

  /** Offered a row older than one already given, before it is rejected as late. True if its window was still open and took it. */
  lateRow?(state: State, row: Row, timeMs: number, input: number, emit: Emit): boolean

  /**
   * Set by windows. If silence alone fired a deadline and an older row then comes, the runtime goes back to the state
   * from before, and marks as revisions the results that it gets for a second time.
   */
  readonly revisable?: boolean

  /** Set by an operator that takes rows as they come and lets a later one replace an earlier. To others a revision is late. */
  readonly takesRevisions?: boolean

  /** Set by alerts, so that those which are raised can be listed. */
  alertOf?(state: State): AlertStanding

  /**
   * States are saved by structured clone, which keeps rows, Maps, Sets, typed arrays, bigints and shared references.
   * Only a state with class instances, functions or long linked lists needs this pair. `save` may share with the state.
   */
  save?(state: State): unknown
  restore?(saved: unknown): State
}

/** A time later than `timeMs`, and earlier than any other that a row could tell from it. */
export const justAfter = (timeMs: number): number => timeMs + Math.max(Math.abs(timeMs) * Number.EPSILON, 1e-9)
