import type { Expression, Path } from './ast.js'
import { printExpression, printPath } from './printer.js'
import { abridged, printable } from './source.js'
import { nodesOf } from './tree.js'
import { reachOf } from './unseen-fields.js'
import { toNumeric, typeNameOf } from './values.js'

const MAX_WATCHED = 100

/** Watches events for a number that an expression orders as text: 99 passes `price > '176'`. */
export class QuotedNumberWatch {
  readonly warnings: string[] = []
  private readonly suspects = new Map<Path, Expression>()

  constructor(expression: Expression) {
    for (const operands of nodesOf(expression).map(orderedIn)) {
      const path = operands.find((node) => node.kind === 'path')
      const quoted = operands.find(isQuotedNumber)
      if (path && quoted && this.suspects.size < MAX_WATCHED) this.suspects.set(path, quoted)
    }
  }

  see(data: unknown): void {
    for (const [path, quoted] of this.suspects) {
      const { depth, holder } = reachOf(path.steps, data)
      if (depth < path.steps.length || typeNameOf(holder) !== 'number') continue
      const [field, literal] = [printPath(path), printExpression(quoted)].map((text) => abridged(text))
      this.warnings.push(
        printable(`${field} holds numbers, but beside ${literal} is ordered as text; take off the quotes`),
      )
      this.suspects.delete(path)
    }
  }
}

function orderedIn(node: Expression): Expression[] {
  if (node.kind === 'between') return [node.operand, node.low, node.high]
  return node.kind === 'compare' && node.operator !== '=' && node.operator !== '<>' ? [node.left, node.right] : []
}

function isQuotedNumber(node: Expression): boolean {
  return node.kind === 'literal' && typeof node.value === 'string' && toNumeric(node.value) !== null
}
