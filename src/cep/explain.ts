import { printExpression } from '../filters/printer.js'
import { type Functions, userFunctions } from './functions.js'
import { AT_SOURCES } from './options.js'
import { inputsOf, type PlanNode, typeRead } from './plan/node.js'
import { inputFilters } from './plan/pushdown.js'
import { checkPlacement, slotText, splitOf } from './plan/split.js'
import { type Plan, planScript, querySource } from './plan/statement.js'

/** For each statement: its steps, results first, and the filters with which it would subscribe to its inputs. */
export function explainQuery(sql: string, options: { readonly functions?: Functions } = {}): string {
  const plans = planScript(sql, userFunctions(options.functions))
  for (const plan of plans) checkPlacement(plan, querySource(sql))
  return plans.map(explainPlan).join('\n\n')
}

export function explainPlan(plan: Plan): string {
  const { statement, result } = plan
  const subscriptions = [...inputFilters(result.node)].map(
    ([type, filter]) => `Subscribes to ${type}${filter ? ` where ${printExpression(filter)}` : ', unfiltered'}`,
  )
  const title = `${result.isTable ? 'Table' : 'Query'} ${statement.name?.text ?? ''}`.trim()
  return [title, ...linesOf(result.node, '  '), ...subscriptions, ...placementOf(plan)].join('\n')
}

function placementOf(plan: Plan): string[] {
  const { at, parallelism = 1 } = plan.options
  if (at !== undefined)
    return [at === AT_SOURCES ? "Runs at each origin, over that origin's own events" : `Runs at ${at}`]
  const split = parallelism > 1 && splitOf(plan)
  if (typeof split !== 'object') return []
  return [
    `Runs in ${parallelism} parts`,
    ...[...split.keys].map(([type, key]) => `  Each takes its share of ${type}, by ${slotText(key)}`),
    ...split.wholeTables.map((table) => `  Each takes all of ${table}`),
  ]
}

function linesOf(node: PlanNode, indent: string): string[] {
  const type = typeRead(node)
  if (type !== undefined) return [`${indent}Read ${type}`]
  const label = 'label' in node ? node.label : 'Union'
  return [indent + label, ...inputsOf(node).flatMap((input) => linesOf(input, `${indent}  `))]
}
