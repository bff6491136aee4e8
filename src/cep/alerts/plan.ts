import { compileCondition } from '../../filters/evaluator.js'
import { partitioned } from '../patterns/partitioning.js'
import type { PlanContext } from '../plan/context.js'
import { type Relation, within } from '../plan/relation.js'
import { scopeOf } from '../plan/scope.js'
import type { Row } from '../row.js'
import { alerting, type Change, type Condition } from './alert.js'
import type { AlertClause, Trigger } from './clause.js'

export function planAlert(clause: AlertClause, input: Relation, context: PlanContext): Relation {
  const compile = ({ condition, forMs }: Trigger): Condition => {
    return { holds: compileCondition(condition, scopeOf(input, context)), forMs }
  }
  const raise = compile(clause.raise)
  const clear = clause.clear ? compile(clause.clear) : { holds: (row: Row) => !raise.holds(row), forMs: undefined }
  const delayMs = Math.max(raise.forMs ?? 0, clear.forMs ?? 0)
  return {
    node: { ...partitioned('Alert', alerting(raise, clear), clause, input, context), delayMs },
    parts: [
      { columns: ['state', 'at', 'alert_id'], pick: (row) => (row.data as Change).added },
      ...within(input.parts, (row) => (row.data as Change).latest),
    ],
    isTable: false,
  }
}
