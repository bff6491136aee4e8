import type { Expression, SortKey } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import { planRunningGroups } from '../joins/running-group.js'
import { tableTop } from '../joins/table-top.js'
import type { PlanContext } from '../plan/context.js'
import { filtered, keyedInput } from '../plan/inputs.js'
import type { Relation, Selection } from '../plan/relation.js'
import type { Select, SelectItem } from '../sql/ast.js'
import { bareName, type Clauses, expressionsOf, isGroupAggregate, refuseTable, selectedAs } from './clauses.js'
import { columnAt, groupingOf } from './grouping.js'
import { hasOver, planOver } from './over-plan.js'
import { onOneClock, ranking, sorterOf } from './ranking.js'
import { shapeOf } from './shape.js'
import { NEVER } from './window.js'
import { planWindowGroups, planWindowRows, type Windowed } from './window-plan.js'

export { planDeduplicate } from './deduplicate.js'

/** Plans all that lies between WHERE and the selected columns, in SQL's order. */
export function planSelection(select: Select, input: Relation, context: PlanContext): Selection {
  const windowed = windowedOf(select, input, context)
  const written: Clauses = {
    relation: input,
    items: select.items,
    having: select.having,
    qualify: select.qualify && withSelected(select.qualify, select.items, context),
    orderBy: select.orderBy.map((key) => ({ ...key, expression: sortedBy(key.expression, select.items, context) })),
  }
  const nodes = expressionsOf(written).flatMap(nodesOf)
  checkEmitting(select, windowed, nodes.some(hasOver), context)
  const grouped = planGroups(select, written, windowed, context)
  const { relation, items, qualify, orderBy } = planOver(passing(grouped, grouped.having, context), context)
  const qualified = qualify ? filtered(relation, qualify, context) : relation
  return { relation: orderBy.length > 0 ? planTop(qualified, select, orderBy, context) : qualified, items }
}

function passing(clauses: Clauses, condition: Expression | undefined, context: PlanContext): Clauses {
  if (!condition) return clauses
  return { ...clauses, having: undefined, relation: filtered(clauses.relation, condition, context) }
}

function windowedOf(select: Select, input: Relation, context: PlanContext): Windowed | undefined {
  const { from } = select
  if (from.kind !== 'function' || from.name === 'DEDUPLICATE') return undefined
  refuseTable(input, from.name, from.start, context)
  return { select, from, input, shape: shapeOf(from, context) }
}

/** Writes out the names of selected columns, but not one that is made from the field of that name. */
function withSelected(node: Expression, items: readonly SelectItem[], context: PlanContext): Expression {
  if (isGroupAggregate(node, context)) return node
  const selected = selectedAs(node as Expression, items)
  if (!selected) return mapChildren(node, (child) => withSelected(child, items, context))
  return nodesOf(selected).some((each) => bareName(each) === bareName(node)) ? node : selected
}

function sortedBy(key: Expression, items: readonly SelectItem[], context: PlanContext): Expression {
  if (key.kind !== 'literal') return selectedAs(key, items) ?? withSelected(key, items, context)
  const item = typeof key.value === 'number' ? items[key.value - 1] : undefined
  if (item?.kind !== 'column') throw errorAt(context.source, key.start, 'no selected column has this number')
  return item.expression
}

function checkEmitting(select: Select, windowed: Windowed | undefined, slides: boolean, { source }: PlanContext): void {
  const { emitUpdates, emitEmpty, orderBy, limit } = select
  const emit = emitUpdates ?? emitEmpty
  if (emit && !windowed) throw errorAt(source, emit.start, 'EMIT applies to TUMBLE, HOP and SESSION windows')
  const sortAt = orderBy[0]?.expression.start
  if (limit !== undefined && sortAt === undefined) {
    const reason = 'LIMIT gives the top rows of a table or of each window, so it needs ORDER BY'
    throw errorAt(source, select.start, `${reason}; for the first rows of a stream, pipe the results to head`)
  }
  if (emitUpdates && (slides || sortAt !== undefined)) {
    throw errorAt(
      source,
      emitUpdates.start,
      'OVER and ORDER BY need closed windows, so they cannot go with EMIT UPDATES',
    )
  }
}

function planGroups(select: Select, clauses: Clauses, windowed: Windowed | undefined, context: PlanContext): Clauses {
  const nodes = expressionsOf(clauses).flatMap(nodesOf)
  const isGrouped = select.groupBy.length > 0 || nodes.some((node) => isGroupAggregate(node, context))
  if (select.distinct && (isGrouped || nodes.some(hasOver))) {
    throw errorAt(context.source, select.start, 'DISTINCT cannot go with aggregates or OVER; put those in a subquery')
  }
  if (!isGrouped && !select.distinct) {
    return windowed ? { ...clauses, relation: planWindowRows(windowed, context) } : clauses
  }
  const groupBy = select.distinct
    ? select.items.flatMap((item) => (item.kind === 'column' ? [item.expression] : []))
    : select.groupBy.map((key) => withSelected(key, select.items, context))
  const grouping = groupingOf(clauses, groupBy, windowed !== undefined, context)
  if (!windowed) return planRunningGroups(grouping, context)
  const planned = planWindowGroups(windowed, grouping, context)
  if (planned.orderBy.length === 0) return planned
  // Keys close in no fixed order, so ties need a rule for the same rows to make the top each time.
  const byKey = grouping.keyColumns.map((name) => ({ expression: columnAt(name, groupBy[0]!), descending: false }))
  return { ...planned, orderBy: [...planned.orderBy, ...byKey] }
}

function planTop(relation: Relation, select: Select, orderBy: readonly SortKey[], context: PlanContext): Relation {
  const { limit = NEVER } = select
  const first = orderBy[0]!.expression
  const sorter = sorterOf(orderBy, relation, context)
  const label = `${limit === NEVER ? 'Sort' : `Top ${limit}`} by ${printExpression(first)}`
  if (relation.isTable) return { ...relation, node: { kind: 'keyed', label, ...tableTop(relation, sorter, limit) } }
  if (windowedOf(select, relation, context)?.shape.kind !== 'time') {
    const reason = 'a stream has no end, so ORDER BY sorts a table, or each window of TUMBLE or HOP by time'
    throw errorAt(context.source, select.orderBy[0]!.expression.start, reason)
  }
  const inputs = [keyedInput({ ...relation, node: onOneClock(relation.node) }, [], undefined, context)]
  const operator = ranking(sorter, limit, (row) => row)
  return { ...relation, node: { kind: 'keyed', label: `${label}, in each window`, inputs, operator } }
}
