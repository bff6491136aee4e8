import { printExpression } from '../../filters/printer.js'
import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import type { Relation } from '../plan/relation.js'
import { makeRow } from '../row.js'
import type { FunctionFrom } from '../sql/ast.js'
import { refuseTable } from './clauses.js'
import { argumentsOf, lengthMs } from './shape.js'
import { NEVER } from './window.js'

/** Passes a key's first row, and drops those that come less than `withinMs` after a row that it passed. */
function firstWithin(withinMs: number): KeyedOperator<{ passedMs: number }> {
  return {
    create: () => ({ passedMs: NEVER }),
    row(state, row, timeMs, _input, emit) {
      if (state.passedMs !== NEVER) return
      state.passedMs = timeMs
      emit(makeRow(row.data, { ...row, timeMs }, row.marks))
    },
    lateRow: (state, _row, timeMs) => Math.abs(timeMs - state.passedMs) < withinMs,
    deadline: (state) => state.passedMs + withinMs,
    advance(state) {
      state.passedMs = NEVER
    },
    finish() {},
    isIdle: () => true,
  }
}

export function planDeduplicate(from: FunctionFrom, input: Relation, context: PlanContext): Relation {
  refuseTable(input, from.name, from.start, context)
  const { time, rest } = argumentsOf(from, 2, Number.POSITIVE_INFINITY, context)
  const keys = rest.slice(1).map(({ expression }) => expression)
  const node = {
    kind: 'keyed',
    label: `Deduplicate by ${keys.map(printExpression).join(', ')}`,
    inputs: [keyedInput(input, keys, time, context)],
    operator: firstWithin(lengthMs(rest[0]!, 'duration', context)),
  } as const
  return { ...input, node }
}
