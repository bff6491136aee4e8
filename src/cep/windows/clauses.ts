import type { Call, Expression, SortKey } from '../../filters/ast.js'
import { errorAt } from '../../filters/source.js'
import { isAggregate } from '../aggregates/catalog.js'
import type { PlanContext } from '../plan/context.js'
import type { Relation } from '../plan/relation.js'
import type { SelectItem } from '../sql/ast.js'

/** What is left to do of a SELECT. Each step rewrites the expressions to read the relation that it has made. */
export interface Clauses {
  readonly relation: Relation
  readonly items: readonly SelectItem[]
  readonly having?: Expression
  readonly qualify?: Expression
  readonly orderBy: readonly SortKey[]
}

export function rewritten(clauses: Clauses, rewrite: (node: Expression) => Expression): Clauses {
  const { relation, items, having, qualify, orderBy } = clauses
  return {
    relation,
    items: items.map((item) => (item.kind === 'star' ? item : { ...item, expression: rewrite(item.expression) })),
    having: having && rewrite(having),
    qualify: qualify && rewrite(qualify),
    orderBy: orderBy.map((key) => ({ ...key, expression: rewrite(key.expression) })),
  }
}

export function expressionsOf({ items, having, qualify, orderBy }: Clauses): Expression[] {
  const written = [...items.filter((item) => item.kind === 'column'), ...orderBy].map(({ expression }) => expression)
  return [...written, having, qualify].filter((expression) => expression !== undefined)
}

export const isGroupAggregate = (node: Expression, context: PlanContext): node is Call =>
  node.kind === 'call' && !node.over && isAggregate(node.name, context.functions.aggregates)

export const bareName = (node: Expression): unknown =>
  node.kind === 'path' && node.steps.length === 1 && node.dataAt === undefined ? node.steps[0] : undefined

/** The expression of the selected column whose name `node` is. */
export function selectedAs(node: Expression, items: readonly SelectItem[]): Expression | undefined {
  return items.filter((item) => item.kind === 'column').find(({ name }) => name === bareName(node))?.expression
}

export const BOUNDS = ['window_start', 'window_end'] as const

/** The window bound that `node` names, with or without an alias. */
export function boundNamed(node: Expression): string | undefined {
  return node.kind === 'path' && node.steps.length <= 2 ? BOUNDS.find((name) => name === node.steps.at(-1)) : undefined
}

export function refuseTable(input: Relation, what: string, offset: number, { source }: PlanContext): void {
  if (input.isTable) throw errorAt(source, offset, `${what} needs a stream, and this is a table, whose rows can change`)
}
