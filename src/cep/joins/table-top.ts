import { compareText, type Value } from '../../filters/values.js'
import type { KeyedOperator } from '../operator.js'
import type { KeyedNode } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { makeRow, type Row } from '../row.js'
import type { Sorter } from '../windows/ranking.js'
import { changeOf, isDeletion, untimed } from './changes.js'

interface Entry {
  row: Row
  keys: Value[]
}

type Compare = (a: Entry, b: Entry) => number

function placeOf(entry: Entry, sorted: readonly Entry[], compare: Compare): number {
  let low = 0
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (compare(sorted[middle]!, entry) < 0) low = middle + 1
    else high = middle
  }
  return low
}

/** It keeps every row, since any may move up when a leader falls. */
function leaders(sorter: Sorter, compare: Compare, limit: number) {
  const operator: KeyedOperator<{ sorted: Entry[]; bySubject: Map<string, Entry> }> = {
    ...untimed,
    create: () => ({ sorted: [], bySubject: new Map() }),
    row({ sorted, bySubject }, row, _timeMs, _input, emit) {
      const tell = (entry: Entry | undefined, deletes: boolean) =>
        entry && emit(changeOf(entry.row.data, entry.row.subject!, row, deletes))
      const after = isDeletion(row) ? undefined : { row, keys: sorter.keysOf(row) }
      const before = bySubject.get(row.subject!)
      const from = before ? placeOf(before, sorted, compare) : Infinity
      if (before) sorted.splice(from, 1)
      const to = after ? placeOf(after, sorted, compare) : Infinity
      if (after) {
        sorted.splice(to, 0, after)
        bySubject.set(row.subject!, after)
      } else bySubject.delete(row.subject!)
      if (to < limit) {
        if (from >= limit) tell(sorted[limit], true)
        tell(after, false)
      } else if (from < limit) {
        tell(before, true)
        tell(sorted[limit - 1], false)
      }
    },
    isIdle: ({ sorted }) => sorted.length === 0,
  }
  return operator
}

function finalLeaders(sorter: Sorter, compare: Compare, limit: number): KeyedOperator<Map<string, Entry>> {
  return {
    ...untimed,
    create: () => new Map(),
    row(entries, row) {
      if (isDeletion(row)) entries.delete(row.subject!)
      else entries.set(row.subject!, { row, keys: sorter.keysOf(row) })
    },
    finish(entries, emit) {
      // With no times, the rows stay in this order.
      for (const { row } of [...entries.values()].sort(compare).slice(0, limit)) {
        emit(makeRow(row.data, { subject: row.subject }, row.marks))
      }
    },
    isIdle: (entries) => entries.size === 0,
  }
}

/** The first `limit` rows of a table, kept up to date. Ties go by the table's key. */
export function tableTop(table: Relation, sorter: Sorter, limit: number): Omit<KeyedNode, 'kind' | 'label'> {
  const compare: Compare = (a, b) => sorter.compare(a.keys, b.keys) || compareText(a.row.subject!, b.row.subject!)
  return {
    inputs: [{ node: table.node, key: [], time: 'arrival' }],
    operator: leaders(sorter, compare, limit),
    finalOperator: finalLeaders(sorter, compare, limit),
  }
}
