import type { Call, Expression, Frame, Over } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { childrenOf, mapChildren, nodesOf } from '../../filters/tree.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import type { KeyedInput, KeyedNode, TimeColumn } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { compileOver } from '../plan/scope.js'
import { annotated, annotatedRelation } from './annotation.js'
import { boundNamed, type Clauses, expressionsOf, refuseTable, rewritten } from './clauses.js'
import { overRows } from './over.js'
import { ONLY_WITH_OVER, overFunction, RANKS } from './over-functions.js'
import { onOneClock, type Place, ranking, sorterOf } from './ranking.js'
import { NEVER } from './window.js'

type OverCall = Call & { readonly over: Over }

export const hasOver = (node: Expression): node is OverCall => node.kind === 'call' && node.over !== undefined

const isRanking = ({ name, over }: OverCall) => RANKS.includes(name) && over.partitionBy.some(boundNamed)

/** Calls with the same text here are worked out by one operator. */
function stageOf(call: OverCall): string {
  const over = { ...call.over, frame: undefined }
  const { start, end } = call
  return printExpression({ kind: 'call', name: isRanking(call) ? 'Rank' : 'Slide', args: [], over, start, end })
}

/** Adds an operator for each distinct PARTITION BY and ORDER BY, and has the clauses read its values. */
export function planOver(clauses: Clauses, context: PlanContext): Clauses {
  const nodes = expressionsOf(clauses).flatMap(nodesOf)
  for (const node of nodes) checkCall(node, context)
  const [first] = nodes.filter(hasOver)
  if (!first) return clauses
  refuseTable(clauses.relation, 'OVER', first.start, context)
  const label = stageOf(first)
  const inStage = nodes.filter(hasOver).filter((call) => stageOf(call) === label)
  const calls = new Map(inStage.map((call) => [printExpression(call), call]))
  const plan = isRanking(first) ? planRanks : planSliding
  const node: KeyedNode = { kind: 'keyed', label, ...plan([...calls.values()], clauses.relation, context) }
  const { relation, valueAt } = annotatedRelation(clauses.relation, node)
  const identities = [...calls.keys()]
  const readValues = (each: Expression): Expression => {
    const index = hasOver(each) ? identities.indexOf(printExpression(each)) : -1
    return index < 0 ? mapChildren(each, readValues) : valueAt(index, each)
  }
  return planOver(rewritten({ ...clauses, relation }, readValues), context)
}

function checkCall(node: Expression, { source, functions }: PlanContext): void {
  if (node.kind !== 'call') return
  if (!node.over && ONLY_WITH_OVER.includes(node.name) && !functions.scalars.has(node.name)) {
    throw errorAt(source, node.start, `${node.name} needs OVER (PARTITION BY … ORDER BY …)`)
  }
  if (!node.over) return
  if (RANKS.includes(node.name) && node.args.length > 0)
    throw errorAt(source, node.start, `${node.name} takes no arguments`)
  const nested = childrenOf(node).flatMap(nodesOf).find(hasOver)
  if (nested) throw errorAt(source, nested.start, 'one OVER cannot be inside another; use a subquery')
}

/** The results of one window share a `$time`, its end. Rows from a file have none, and go by the bound that they carry. */
function byWindow(partitionBy: readonly Expression[], relation: Relation, context: PlanContext): KeyedInput {
  const keys = partitionBy.filter((key) => !boundNamed(key))
  const input = keyedInput(relation, keys, partitionBy.find(boundNamed), context)
  const bound = input.time as TimeColumn
  return {
    ...input,
    node: onOneClock(input.node),
    time: { label: '$time', isEnvelope: true, read: (row) => row.timeMs ?? bound.read(row) },
  }
}

function planRanks(calls: readonly OverCall[], relation: Relation, context: PlanContext) {
  const { partitionBy, orderBy } = calls[0]!.over
  const operator = ranking(sorterOf(orderBy, relation, context), NEVER, (row, place, timeMs) => {
    const ranks = calls.map(({ name }) => place[name as keyof Place])
    return annotated(row, ranks, timeMs)
  })
  return { inputs: [byWindow(partitionBy, relation, context)], operator }
}

function planSliding(calls: readonly OverCall[], relation: Relation, context: PlanContext) {
  const { partitionBy, orderBy } = calls[0]!.over
  const [time, ...ties] = orderBy
  if (time?.descending) {
    const wayOut = 'to rank the results of each window, add PARTITION BY window_start'
    throw errorAt(context.source, time.expression.start, `a stream is ordered by its time, oldest first; ${wayOut}`)
  }
  const isWholeWindow = !time && partitionBy.some(boundNamed)
  const byDefault: Frame = { unit: 'range', preceding: isWholeWindow ? 0 : NEVER }
  const compile = (expression: Expression) => compileOver(expression, relation, context)
  const functions = calls.map((call) => overFunction(call, call.over.frame ?? byDefault, compile, context))
  const input = isWholeWindow
    ? byWindow(partitionBy, relation, context)
    : keyedInput(relation, partitionBy, time?.expression, context)
  return {
    inputs: [input],
    operator: overRows(functions, ties.length > 0 ? sorterOf(ties, relation, context) : undefined),
  }
}
