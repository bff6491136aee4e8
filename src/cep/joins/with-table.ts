import type { KeyedOperator } from '../operator.js'
import type { Row } from '../row.js'
import { type Band, BandIndex } from './band.js'
import { applyChange, changeOf, isDeletion, type Members, untimed } from './changes.js'
import { canJoin, type JoinSpec, joinedTo, LEFT, type Pair, pairOf, RIGHT } from './pair.js'

/** Up to this many rows of a key, trying each is quicker than an index. */
const FEW_MEMBERS = 16

/** Joins each row of a stream with the table as it stands when the row comes. */
export function lookupJoin({ keeps, matches }: JoinSpec, tableSide: number, band: Band | undefined) {
  const indexes = new WeakMap<Members, BandIndex>()

  function candidatesFor(row: Row, members: Members): Iterable<Row> {
    if (!band || members.size <= FEW_MEMBERS) return members.values()
    if (!indexes.has(members)) indexes.set(members, new BandIndex(band, members))
    return indexes.get(members)!.candidates(row)
  }

  const operator: KeyedOperator<{ canJoin: boolean; members: Members | undefined }> = {
    ...untimed,
    create: (key) => ({ canJoin: canJoin(key), members: undefined }),
    row(state, row, _timeMs, side, emit) {
      if (side === tableSide) {
        state.members ??= new Map()
        if (state.canJoin) applyChange(state.members, row)
        indexes.get(state.members)?.apply(row)
        return
      }
      let matched = false
      for (const member of state.members ? candidatesFor(row, state.members) : []) {
        const joined = joinedTo(pairOf(side, row, member), row)
        if (!matches(joined)) continue
        matched = true
        emit(joined)
      }
      if (!matched && keeps[side]) emit(joinedTo(pairOf(side, row, null), row))
    },
    isIdle: (state) => !state.members?.size,
  }
  return operator
}

/** A row of a table, and how many rows of the other it matches. */
interface Counted {
  row: Row
  partners: number
}

interface View {
  canJoin: boolean
  sides: [Map<string, Counted>, Map<string, Counted>]
}

/**
 * Keeps the join of two tables, and emits its changes. `namingSide` is a side whose rows each give at most one result,
 * if there is one: results then take its keys, so that finding or losing a partner is an update and not a new row.
 */
export function viewJoin({ keeps, matches }: JoinSpec, namingSide: number | undefined): KeyedOperator<View> {
  const subjectOf = (pair: Pair) =>
    namingSide === undefined
      ? JSON.stringify([pair[LEFT]?.subject ?? null, pair[RIGHT]?.subject ?? null])
      : pair[namingSide]!.subject!

  function partnersOf(view: View, side: number, row: Row | undefined): Counted[] {
    if (!row || !view.canJoin) return []
    return [...view.sides[1 - side]!.values()].filter((other) => matches(joinedTo(pairOf(side, row, other.row), row)))
  }

  /** The results that depend on `row`: those that hold it, and the `affected` rows of the other side that stand alone. */
  function resultsOf(side: number, row: Row | undefined, partners: Counted[], affected: Set<Counted>) {
    const pairs = row ? partners.map((other) => pairOf(side, row, other.row)) : []
    if (row && partners.length === 0 && keeps[side]) pairs.push(pairOf(side, row, null))
    for (const other of keeps[1 - side] ? affected : []) {
      if (other.partners === 0) pairs.push(pairOf(1 - side, other.row, null))
    }
    return new Map(pairs.map((pair) => [subjectOf(pair), pair]))
  }

  return {
    ...untimed,
    create: (key) => ({ canJoin: canJoin(key), sides: [new Map(), new Map()] }),
    row(view, change, _timeMs, side, emit) {
      const own = view.sides[side]!
      const oldRow = own.get(change.subject!)?.row
      const newRow = isDeletion(change) ? undefined : change
      const oldPartners = partnersOf(view, side, oldRow)
      const newPartners = partnersOf(view, side, newRow)
      const affected = new Set([...oldPartners, ...newPartners])
      const before = resultsOf(side, oldRow, oldPartners, affected)

      for (const other of oldPartners) other.partners--
      for (const other of newPartners) other.partners++
      if (newRow) own.set(change.subject!, { row: newRow, partners: newPartners.length })
      else own.delete(change.subject!)

      const after = resultsOf(side, newRow, newPartners, affected)
      for (const [subject, pair] of before) if (!after.has(subject)) emit(changeOf(pair, subject, change, true))
      for (const [subject, pair] of after) emit(changeOf(pair, subject, change, false))
    },
    isIdle: ({ sides }) => sides[LEFT].size + sides[RIGHT].size === 0,
  }
}
