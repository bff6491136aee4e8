import type { Evaluator } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { sortOrder, type Value } from '../../filters/values.js'
import { QueryLimitError, type RowFault, RowFaults } from '../errors.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import type { KeyedInput, KeyedNode } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { compileOver } from '../plan/scope.js'
import type { Row } from '../row.js'
import type { Partitioning } from './clause.js'

/** The plan node that gives `operator` each partition's rows, in the order of ORDER BY. */
export function partitioned(
  name: string,
  operator: KeyedOperator,
  { partitionBy, orderBy }: Partitioning,
  input: Relation,
  context: PlanContext,
  relevant?: KeyedInput['relevant'],
): KeyedNode {
  const [time, ...others] = orderBy
  const sortKeys = others.map(({ expression, descending }) => {
    return { read: compileOver(expression, input, context), sign: descending ? -1 : 1 }
  })
  return {
    kind: 'keyed',
    label: partitionBy.length > 0 ? `${name} by ${partitionBy.map((key) => printExpression(key)).join(', ')}` : name,
    inputs: [{ ...keyedInput(input, partitionBy, time?.expression, context), relevant }],
    operator: sortKeys.length > 0 ? sortingTies(operator, sortKeys) : operator,
  }
}

interface Ties {
  readonly inner: unknown
  rows: { readonly row: Row; readonly values: readonly Value[] }[]
  timeMs: number
}

/** Holds rows of one time until no more can come, and hands them to `operator` sorted. */
function sortingTies(
  operator: KeyedOperator,
  sortKeys: readonly { read: Evaluator<Row>; sign: number }[],
): KeyedOperator<Ties> {
  const compare = (a: readonly Value[], b: readonly Value[]) =>
    sortKeys.reduce((order, { sign }, place) => order || sign * sortOrder(a[place]!, b[place]!), 0)
  const release = (ties: Ties, emit: Emit) => {
    const faults: RowFault[] = []
    for (const { row } of ties.rows.splice(0).sort((a, b) => compare(a.values, b.values))) {
      try {
        operator.row(ties.inner, row, ties.timeMs, 0, emit)
      } catch (error) {
        if (error instanceof QueryLimitError) throw error
        faults.push([row, error])
      }
    }
    if (faults.length > 0) throw new RowFaults(faults)
  }
  return {
    create: (key) => ({ inner: operator.create(key), rows: [], timeMs: 0 }),
    row(ties, row, timeMs) {
      ties.rows.push({ row, values: sortKeys.map(({ read }) => read(row)) })
      ties.timeMs = timeMs
    },
    deadline: ({ inner, rows, timeMs }) => (rows.length > 0 ? justAfter(timeMs) : operator.deadline(inner)),
    advance(ties, clockMs, emit) {
      release(ties, emit)
      while (operator.deadline(ties.inner) <= clockMs) operator.advance(ties.inner, operator.deadline(ties.inner), emit)
    },
    finish(ties, emit) {
      release(ties, emit)
      operator.finish(ties.inner, emit)
    },
    owedMs:
      operator.owedMs &&
      (({ inner, rows, timeMs }, byEnd) =>
        Math.min(operator.owedMs!(inner, byEnd), rows.length > 0 ? timeMs : Infinity)),
    isIdle: ({ inner }) => operator.isIdle(inner),
    alertOf: operator.alertOf && (({ inner }) => operator.alertOf!(inner)),
    save: (ties) => ({ ...ties, inner: operator.save?.(ties.inner) ?? ties.inner }),
    restore(saved) {
      const ties = saved as Ties
      return { ...ties, inner: operator.restore?.(ties.inner) ?? ties.inner }
    },
  }
}
