import type { Call, Expression, SortKey } from './ast.js'

type Change = (child: Expression) => Expression

/** A copy of `node` with each direct child replaced by `change(child)`, in source order. */
export function mapChildren(node: Expression, change: Change): Expression {
  switch (node.kind) {
    case 'and':
    case 'or':
      return { ...node, operands: node.operands.map((operand) => change(operand)) }
    case 'not':
    case 'is':
    case 'negate':
    case 'cast':
      return { ...node, operand: change(node.operand) }
    case 'compare':
    case 'distinct':
    case 'arithmetic':
      return { ...node, left: change(node.left), right: change(node.right) }
    case 'subscript':
      return { ...node, operand: change(node.operand), index: change(node.index) }
    case 'between':
      return { ...node, operand: change(node.operand), low: change(node.low), high: change(node.high) }
    case 'in':
      return { ...node, operand: change(node.operand), list: node.list.map((item) => change(item)) }
    case 'inArray':
      return { ...node, operand: change(node.operand), array: change(node.array) }
    case 'like':
      return { ...node, operand: change(node.operand), pattern: change(node.pattern) }
    case 'case':
      return {
        ...node,
        operand: node.operand && change(node.operand),
        branches: node.branches.map(({ when, result }) => ({ when: change(when), result: change(result) })),
        otherwise: node.otherwise && change(node.otherwise),
      }
    case 'call':
      return mapCall(node, change)
    case 'lambda':
      return { ...node, body: change(node.body) }
    default:
      return node
  }
}

function mapCall(call: Call, change: Change): Call {
  const changeKey = (key: SortKey) => ({ ...key, expression: change(key.expression) })
  return {
    ...call,
    args: call.args.map((arg) => change(arg)),
    orderBy: call.orderBy?.map(changeKey),
    filter: call.filter && change(call.filter),
    over: call.over && {
      ...call.over,
      partitionBy: call.over.partitionBy.map((key) => change(key)),
      orderBy: call.over.orderBy.map(changeKey),
    },
  }
}

export function childrenOf(node: Expression): Expression[] {
  const children: Expression[] = []
  mapChildren(node, (child) => {
    children.push(child)
    return child
  })
  return children
}

/** `root` and every node under it, parents first. */
export function nodesOf(root: Expression): Expression[] {
  const nodes: Expression[] = []
  const visit = (node: Expression) => {
    nodes.push(node)
    childrenOf(node).forEach(visit)
  }
  visit(root)
  return nodes
}

/** The top-level fields that `root` reads, or undefined if it needs the data whole (`$data`, `$data[0]`). */
export function fieldsRead(root: Expression): string[] | undefined {
  const fields = new Set<string>()
  for (const node of nodesOf(root)) {
    if (node.kind !== 'path') continue
    const [first] = node.steps
    if (typeof first !== 'string') return undefined
    fields.add(first)
  }
  return [...fields]
}
