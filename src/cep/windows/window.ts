import type { Value } from '../../filters/values.js'
import type { AggregateGroup } from '../aggregates/group.js'

export const NEVER = Number.POSITIVE_INFINITY

/** What the operators for time, count and session windows have in common. */
export interface WindowSpec {
  readonly group: AggregateGroup
  /** A result's data. */
  dataOf(key: readonly unknown[], results: Value[], startMs: number, endMs: number): unknown
  /** How often an open window that has changed is shown: 0 for after every row. */
  readonly updatesEveryMs: number
}

/** When the change made by a row at `timeMs` is shown, for windows that are not shown after every row. */
export function nextUpdateMs({ updatesEveryMs }: WindowSpec, timeMs: number): number {
  return updatesEveryMs === NEVER ? NEVER : (Math.floor(timeMs / updatesEveryMs) + 1) * updatesEveryMs
}
