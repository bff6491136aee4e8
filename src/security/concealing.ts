import type { Expression, LiteralValue } from '../filters/ast.js'
import { compileFilter } from '../filters/filter.js'
import { printExpression } from '../filters/printer.js'
import { errorAt, SourceError } from '../filters/source.js'
import { mapChildren, nodesOf } from '../filters/tree.js'

/** A sealed field. */
export interface Field {
  readonly path: string
  readonly steps: string[]
  readonly matchable: boolean
}

/**
 * The filter with tokens in place of the values of matchable fields. Any other use of a sealed field is refused, since
 * it would match nothing and show the brokers a value. `byType` has the sealed fields of each type subscribed to.
 */
export function concealed(
  filter: string,
  byType: readonly Field[][],
  tokenOf: (field: Field, value: LiteralValue) => string,
): string {
  const fields = byType.flat()
  if (fields.length === 0 || filter.trim() === '') return filter
  const conceal = (node: Expression): Expression => {
    if (node.kind === 'is' && node.value === null && node.operand.kind === 'path') return node
    const path = pathTested(node)
    const [first, ...others] = byType.map((each) => each.find((field) => field.matchable && field.path === path))
    if (first && others.every(Boolean)) {
      return mapChildren(node, (child) => {
        if (child.kind === 'path') return { ...child, steps: [...child.steps, 'token'] }
        return child.kind === 'literal' && child.value !== null
          ? { ...child, value: tokenOf(first, child.value) }
          : child
      })
    }
    const names = namesOf(node)
    const touched = names && fieldAt(fields, names.join('.'))
    if (!touched) return mapChildren(node, conceal)
    const uses = 'IS NULL or, if it is matchable in each of these types, with =, <> or IN'
    throw errorAt({ text: filter, label: 'Filter' }, node.start, `"${touched.path}" is sealed; test it with ${uses}`)
  }
  return printExpression(conceal(compileFilter(filter).expression))
}

/** The sealed field that a path is, leads into or holds. What holds one counts, as a lambda could reach the field through it. */
function fieldAt(fields: readonly Field[], path: string): Field | undefined {
  if (path === '') return fields[0]
  return fields.find((field) => `${field.path}.`.startsWith(`${path}.`) || path.startsWith(`${field.path}.`))
}

/** A sealed field that the text reads, whether that is a column's name as it stands or an expression. */
export function fieldReadBy(text: string, fields: readonly Field[]): Field | undefined {
  try {
    const paths = nodesOf(compileFilter(text).expression).flatMap((node) => namesOf(node)?.join('.') ?? [])
    return [text, ...paths].map((path) => fieldAt(fields, path)).find(Boolean)
  } catch (error) {
    if (!(error instanceof SourceError)) throw error
    return fieldAt(fields, text)
  }
}

function namesOf(node: Expression | undefined): string[] | undefined {
  return node?.kind === 'path' ? node.steps.filter((step) => typeof step === 'string') : undefined
}

/** The field that a node tests for equality with literals, if it does. */
function pathTested(node: Expression): string | undefined {
  const isEquality = node.kind === 'compare' && (node.operator === '=' || node.operator === '<>')
  const operands = node.kind === 'in' ? [node.operand, ...node.list] : isEquality ? [node.left, node.right] : []
  const [tested, ...others] = operands.filter(({ kind }) => kind !== 'literal')
  return others.length === 0 ? namesOf(tested)?.join('.') : undefined
}
