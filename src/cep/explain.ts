import { printExpression } from '../filters/printer.js'
import { type Functions, userFunctions } from './functions.js'
import { inputsOf, type PlanNode, typeRead } from './plan/node.js'
import { inputFilters } from './plan/pushdown.js'
import { type Plan, planScript } from './plan/statement.js'

/** For each statement: its steps, results first, and the filters with which it would subscribe to its inputs. */
export function explainQuery(sql: string, options: { readonly functions?: Functions } = {}): string {
  return planScript(sql, userFunctions(options.functions)).map(explainPlan).join('\n\n')
}

export function explainPlan({ statement, result }: Plan): string {
  const subscriptions = [...inputFilters(result.node)].map(
    ([type, filter]) => `Subscribes to ${type}${filter ? ` where ${printExpression(filter)}` : ', unfiltered'}`,
  )
  const title = `${result.isTable ? 'Table' : 'Query'} ${statement.name?.text ?? ''}`.trim()
  return [title, ...linesOf(result.node, '  '), ...subscriptions].join('\n')
}

function linesOf(node: PlanNode, indent: string): string[] {
  const type = typeRead(node)
  if (type !== undefined) return [`${indent}Read ${type}`]
  const label = 'label' in node ? node.label : 'Union'
  return [indent + label, ...inputsOf(node).flatMap((input) => linesOf(input, `${indent}  `))]
}
