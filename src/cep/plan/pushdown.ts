import type { Expression } from '../../filters/ast.js'
import { mapChildren } from '../../filters/tree.js'
import { joinedBy } from './inputs.js'
import { type PlanNode, typeRead } from './node.js'

/**
 * For each event type that a plan reads, a filter that passes every event that could change its results, or undefined
 * if any could. Only those events need cross the network.
 */
export function inputFilters(root: PlanNode): Map<string, Expression | undefined> {
  const uses = new Map<string, (Expression | undefined)[]>()
  const visit = (node: PlanNode, needed: readonly Expression[]): void => {
    const type = typeRead(node)
    if (type !== undefined)
      uses.set(type, [
        ...(uses.get(type) ?? []),
        joinedBy(
          'and',
          needed.map((filter) => unshadowed(filter)),
        ),
      ])
    else if (node.kind === 'union') for (const input of node.inputs) visit(input, needed)
    else if (node.kind === 'filter') visit(node.input, node.pushable ? [node.pushable, ...needed] : needed)
    else if (node.kind === 'step') {
      visit(
        node.input,
        needed.flatMap((filter) => node.pushThrough?.(filter) ?? []),
      )
    }
    // What is asked of an operator's results says nothing of its input.
    else if (node.kind === 'keyed')
      for (const input of node.inputs) visit(input.node, input.relevant ? [input.relevant] : [])
  }
  visit(root, [])
  return new Map(
    [...uses].map(([type, filters]) => [
      type,
      filters.every((filter) => filter !== undefined) ? joinedBy('or', filters) : undefined,
    ]),
  )
}

/** With its alias gone, `t.x` inside `x -> …` would be read as the parameter, so it becomes `$data.x`. */
function unshadowed(node: Expression, parameters: readonly unknown[] = []): Expression {
  if (node.kind === 'path') return parameters.includes(node.steps[0]) ? { ...node, dataAt: 0 } : node
  const inner = node.kind === 'lambda' ? [...parameters, node.parameter] : parameters
  return mapChildren(node, (child) => unshadowed(child, inner))
}
