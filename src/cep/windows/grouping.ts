import type { Call, Expression } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import { type BoundAggregate, bindAggregate } from '../aggregates/call.js'
import { builtInAggregates } from '../aggregates/catalog.js'
import type { PlanContext } from '../plan/context.js'
import type { Relation } from '../plan/relation.js'
import { compileOver } from '../plan/scope.js'
import type { Row } from '../row.js'
import { boundNamed, type Clauses, isGroupAggregate, rewritten, selectedAs } from './clauses.js'

/** A GROUP BY. Its results have a column for each key and each aggregate, named as it is written. */
export interface Grouping {
  readonly keys: readonly Expression[]
  readonly keyColumns: readonly string[]
  readonly aggregates: readonly BoundAggregate<Row>[]
  readonly aggregateColumns: readonly string[]
  /** Their expressions read those columns, and the window's bounds if there is a window. */
  readonly clauses: Clauses
}

export const columnAt = (name: string, { start, end }: Pick<Expression, 'start' | 'end'>): Expression => ({
  kind: 'path',
  steps: [name],
  start,
  end,
})

/** The same for `t.k` and `k`, where `t` is the only thing in FROM. */
function identityOf(node: Expression, { parts }: Relation): string {
  const unqualified = (each: Expression): Expression => {
    const isQualified = each.kind === 'path' && each.steps[0] === parts[0]!.alias && typeof each.steps[1] === 'string'
    return isQualified ? { ...each, steps: each.steps.slice(1), dataAt: undefined } : mapChildren(each, unqualified)
  }
  return printExpression(parts.length === 1 ? unqualified(node) : node)
}

export function groupingOf(
  clauses: Clauses,
  groupBy: readonly Expression[],
  isWindowed: boolean,
  context: PlanContext,
): Grouping {
  const { relation, items } = clauses
  const star = items.find((item) => item.kind === 'star')
  if (star) throw errorAt(context.source, star.start, '* cannot be selected from a group; name its keys and aggregates')
  const boundOf = (node: Expression) => (isWindowed ? boundNamed(node) : undefined)
  const keys = new Map(groupBy.filter((key) => !boundOf(key)).map((key) => [identityOf(key, relation), key]))
  const calls = new Map<string, Call>()

  function overGroup(node: Expression, mayBeAlias: boolean, call?: Call): Expression {
    const identity = boundOf(node) ?? identityOf(node, relation)
    if (isGroupAggregate(node, context)) calls.set(identity, node)
    if (boundOf(node) || calls.has(identity) || (keys.has(identity) && readsRow(node))) return columnAt(identity, node)
    if (!isField(node))
      return mapChildren(node as Expression, (child) =>
        overGroup(child, mayBeAlias, node.kind === 'call' ? node : call),
      )
    const selected = mayBeAlias && selectedAs(node, items)
    if (selected) return overGroup(selected, false)
    // If the call around it is a misspelt aggregate, compiling that gives the better error.
    if (call && !acrossRowsIn(call, context)) compileOver(call, relation, context)
    const wayOut = `add it to GROUP BY, or use an aggregate such as last(${identity})`
    throw errorAt(context.source, node.start, `${identity} may differ between the rows of a group; ${wayOut}`)
  }

  const grouped = rewritten(clauses, (node) => overGroup(node, true))
  for (const key of keys.values()) refuseNested(key, 'GROUP BY', context)
  const compile = (argument: Expression) => {
    refuseNested(argument, 'an aggregate', context)
    return compileOver(argument, relation, context)
  }
  // Only a user's aggregate can fail on a row, so those go first, before the others have counted it.
  const isBuiltIn = ([, call]: [string, Call]) => Number(builtInAggregates.has(call.name))
  const inOrder = [...calls].sort((a, b) => isBuiltIn(a) - isBuiltIn(b))
  return {
    keys: [...keys.values()],
    keyColumns: [...keys.keys()],
    aggregates: inOrder.map(([, call]) => bindAggregate(call, compile, context)),
    aggregateColumns: inOrder.map(([identity]) => identity),
    clauses: grouped,
  }
}

const isField = (node: Expression): boolean => node.kind === 'path' || node.kind === 'envelope'
const readsRow = (node: Expression): boolean => nodesOf(node).some(isField)

const acrossRowsIn = (expression: Expression, context: PlanContext): Expression | undefined =>
  nodesOf(expression).find((node) => node.kind === 'call' && (node.over || isGroupAggregate(node, context)))

function refuseNested(expression: Expression, place: string, context: PlanContext): void {
  const nested = acrossRowsIn(expression, context)
  if (!nested) return
  throw errorAt(context.source, nested.start, `${printExpression(nested)} cannot be inside ${place}; use a subquery`)
}

/** Builds a group's data from lists of values that together match `columns`. */
export function dataBuilder(columns: readonly string[]): (...lists: (readonly unknown[])[]) => unknown {
  const template = Object.fromEntries(columns.map((name): [string, unknown] => [name, null]))
  return (...lists) => {
    const data = { ...template }
    let at = 0
    for (const list of lists) for (const value of list) data[columns[at++]!] = value
    return data
  }
}
