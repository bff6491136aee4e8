import type { SortKey } from '../../filters/ast.js'
import type { Value } from '../../filters/values.js'
import { comparatorOf } from '../aggregates/sorting.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import type { PlanNode } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { compileOver } from '../plan/scope.js'
import type { Row } from '../row.js'
import { NEVER } from './window.js'

export interface Sorter {
  keysOf(row: Row): Value[]
  compare(a: readonly Value[], b: readonly Value[]): number
}

export function sorterOf(keys: readonly SortKey[], relation: Relation, context: PlanContext): Sorter {
  const readers = keys.map(({ expression }) => compileOver(expression, relation, context))
  return { keysOf: (row) => readers.map((read) => read(row)), compare: comparatorOf(keys) }
}

/** Keys whose results are compared must close their windows together, or the slowest would miss the comparison. */
export function onOneClock(node: PlanNode): PlanNode {
  if (node.kind === 'source') return node
  if (node.kind === 'union') return { ...node, inputs: node.inputs.map(onOneClock) }
  if (node.kind !== 'keyed') return { ...node, input: onOneClock(node.input) }
  if (node.operator.revisable) return { ...node, sharesClock: true }
  return { ...node, inputs: node.inputs.map((input) => ({ ...input, node: onOneClock(input.node) })) }
}

/** A row's place among the results of its window, as each of SQL's functions counts it. */
export interface Place {
  row_number: number
  rank: number
  dense_rank: number
}

interface State {
  timeMs: number
  entries: { row: Row; keys: Value[] }[]
}

/**
 * Sorts the results of each window, which share a time, and emits the first `limit`.
 * It holds at most twice that many, however many keys the window has.
 */
export function ranking(
  sorter: Sorter,
  limit: number,
  placed: (row: Row, place: Readonly<Place>, timeMs: number) => Row,
): KeyedOperator<State> {
  const best = ({ entries }: State) => entries.sort((a, b) => sorter.compare(a.keys, b.keys)).slice(0, limit)

  function flush(state: State, emit: Emit): void {
    const { timeMs } = state
    const entries = best(state)
    state.entries = []
    state.timeMs = NEVER
    const place = { row_number: 0, rank: 0, dense_rank: 0 }
    for (const [at, { row, keys }] of entries.entries()) {
      place.row_number++
      if (at === 0 || sorter.compare(entries[at - 1]!.keys, keys) !== 0) {
        place.rank = place.row_number
        place.dense_rank++
      }
      emit(placed(row, place, timeMs))
    }
  }

  return {
    create: () => ({ timeMs: NEVER, entries: [] }),
    row(state, row, timeMs) {
      if (state.entries.push({ row, keys: sorter.keysOf(row) }) > 2 * limit) state.entries = best(state)
      state.timeMs = timeMs
    },
    deadline: (state) => justAfter(state.timeMs),
    advance: (state, _clockMs, emit) => flush(state, emit),
    finish: flush,
    isIdle: () => true,
  }
}
