import { isTimed, type PlanNode } from '../plan/node.js'

/**
 * The plan for a run over files, in which only a table's final rows are seen, so that working out each change would be
 * wasted. The exception is a pattern or an alert over a table's changes: all that feeds one stays as it is.
 */
export function withFinalRowsOnly(node: PlanNode, isWatched = false): PlanNode {
  if (node.kind === 'source') return node
  if (node.kind === 'union') return { ...node, inputs: node.inputs.map((input) => withFinalRowsOnly(input, isWatched)) }
  if (node.kind !== 'keyed') return { ...node, input: withFinalRowsOnly(node.input, isWatched) }
  const inputs = node.inputs.map((input) => ({
    ...input,
    node: withFinalRowsOnly(input.node, input.time !== 'table' && (isWatched || isTimed(node))),
  }))
  return { ...node, inputs, operator: (!isWatched && node.finalOperator) || node.operator }
}
