import type { Expression } from '../../filters/ast.js'
import { compileCondition, compileTime } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { DELETED, makeRow } from '../row.js'
import { ownName } from '../sql/select.js'
import type { PlanContext } from './context.js'
import { lineageOf } from './lineage.js'
import type { KeyedInput, PlanNode, TimeColumn } from './node.js'
import type { Relation } from './relation.js'
import { asFilter, compileOver, scopeOf } from './scope.js'

const ENVELOPE_TIME: TimeColumn = { label: '$time', isEnvelope: true, read: (row) => row.timeMs ?? null }

/** Feeds `relation` to a keyed operator. With no `time`, rows are ordered by `$time`. */
export function keyedInput(
  relation: Relation,
  keys: readonly Expression[],
  time: Expression | undefined | 'arrival' | 'table',
  context: PlanContext,
): KeyedInput {
  return {
    node: relation.node,
    key: keys.map((key) => compileOver(key, relation, context)),
    lineageAt: (place) => lineageOf(keys[place]!, relation, context),
    keyNames: keys.map((key) => ownName(key) ?? printExpression(key)),
    time: typeof time === 'string' ? time : timeColumn(time, relation, context),
  }
}

function timeColumn(time: Expression | undefined, relation: Relation, context: PlanContext): TimeColumn {
  if (!time) return ENVELOPE_TIME
  return {
    label: printExpression(time),
    name: ownName(time),
    isEnvelope: time.kind === 'envelope' && time.name === 'time',
    read: compileTime(time, scopeOf(relation, context)),
  }
}

/** The rows of `relation` for which `condition` is true. A table's row that no longer passes is deleted. */
export function filtered(relation: Relation, condition: Expression, context: PlanContext): Relation {
  const test = compileCondition(condition, scopeOf(relation, context))
  const base = { label: `Filter ${printExpression(condition)}`, input: relation.node }
  const node: PlanNode = relation.isTable
    ? {
        ...base,
        kind: 'step',
        apply: (row, emit) => emit(test(row) ? row : makeRow(row.data, row, row.marks | DELETED)),
      }
    : { ...base, kind: 'filter', test, pushable: pushablePart(condition, relation, context) }
  return { ...relation, node }
}

function pushablePart(condition: Expression, relation: Relation, context: PlanContext): Expression | undefined {
  return joinedBy(
    'and',
    conjunctsOf(condition).flatMap((conjunct) => asFilter(conjunct, relation, context) ?? []),
  )
}

export const conjunctsOf = (condition: Expression | undefined): readonly Expression[] =>
  condition?.kind === 'and' ? condition.operands : condition ? [condition] : []

/** The AND or the OR of `conditions`, or undefined if there are none. */
export function joinedBy(kind: 'and' | 'or', conditions: readonly Expression[]): Expression | undefined {
  const operands = conditions.flatMap((condition) => (condition.kind === kind ? condition.operands : [condition]))
  const [first] = operands
  return first && operands.length > 1 ? { kind, operands, start: first.start, end: first.end } : first
}
