import { type Part, type Relation, within } from '../plan/relation.js'
import { makeRow, type Row, resultRow } from '../row.js'

export const LEFT = 0
export const RIGHT = 1

/** A joined row's data. A side is null where an outer join found nothing. */
export type Pair = readonly [left: Row | null, right: Row | null]

/** `own` is from `side`. */
export const pairOf = (side: number, own: Row, other: Row | null): Pair => (side === LEFT ? [own, other] : [other, own])

const marksOf = (pair: Pair) => (pair[LEFT]?.marks ?? 0) | (pair[RIGHT]?.marks ?? 0)

export const joinedAt = (pair: Pair, timeMs: number): Row => resultRow(pair, timeMs, marksOf(pair))

/** A joined row that keeps the envelope of `row`. */
export const joinedTo = (pair: Pair, row: Row): Row => makeRow(pair, row, marksOf(pair))

export const joinedParts = (left: Relation, right: Relation): Part[] => [
  ...within(left.parts, (row) => (row.data as Pair)[LEFT]),
  ...within(right.parts, (row) => (row.data as Pair)[RIGHT]),
]

/** What every join operator needs to know. */
export interface JoinSpec {
  /** For each side, whether its rows that match nothing are emitted. */
  readonly keeps: readonly [left: boolean, right: boolean]
  /** The part of ON that keys and time bounds leave open. */
  matches(joined: Row): boolean
}

/** NULL keys group together, but never join. */
export const canJoin = (key: readonly unknown[]): boolean => !key.includes(null)
