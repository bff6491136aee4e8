import type { Envelope } from '../protocol/envelope.js'
import { stringifyJson } from '../protocol/json.js'
import { readTime } from '../protocol/time.js'
import type { Call, Expression, Path } from './ast.js'
import { compileValue, isTimeValued } from './filter.js'
import { printExpression } from './printer.js'
import { abridged } from './source.js'
import { childrenOf, nodesOf } from './tree.js'
import { describeMissing, describeType, reachOf } from './unseen-fields.js'
import { isWritable, toNumber, type Value } from './values.js'

export interface Sample {
  readonly data: unknown
  readonly envelope?: Envelope
}

export function valueIn(node: Expression, { data, envelope }: Sample): Value {
  return compileValue(node)(data, envelope)
}

const isConstant = ({ kind }: Expression) => kind === 'literal' || kind === 'duration' || kind === 'timestamp'
const nameOf = (node: Expression) => abridged(printExpression(node))
const show = (value: Value) => (isWritable(value) ? abridged(stringifyJson(value)) : 'too large to show')

/** Why a condition came out as it did: the values that it saw, and where each NULL came from. */
export function diagnose(condition: Expression, sample: Sample): string[] {
  const value = valueIn(condition, sample)
  if (value !== null && typeof value !== 'boolean') return [`${nameOf(condition)} is ${show(value)}, not true or false`]
  const parts = condition.kind === 'path' ? [condition] : operandsOf(condition)
  const reasons = parts.flatMap((part) => describeValue(part, sample))
  if (condition.kind === 'call') reasons.push(...missingInElements(condition, sample))
  if (value === null && condition.kind !== 'path') reasons.push(...ownCauseOfNull(condition, sample))
  return [...new Set(reasons)]
}

/** A lambda has no value of its own, and nor has anything in it. */
function operandsOf(node: Expression): Expression[] {
  return childrenOf(node).filter(({ kind }) => kind !== 'lambda')
}

function describeValue(node: Expression, sample: Sample): string[] {
  if (isConstant(node)) return []
  const value = valueIn(node, sample)
  return value === null ? causesOfNull(node, sample) : [`${nameOf(node)} is ${show(value)}`]
}

function causesOfNull(node: Expression, sample: Sample): string[] {
  if (node.kind === 'path') return [describeNullField(node, sample)]
  if (node.kind === 'envelope') return [`the event has no ${nameOf(node)}`]
  const nulls = operandsOf(node).filter((operand) => !isConstant(operand) && valueIn(operand, sample) === null)
  if (nulls.length > 0) return nulls.flatMap((operand) => causesOfNull(operand, sample))
  return ownCauseOfNull(node, sample)
}

function describeNullField(path: Path, { data }: Sample): string {
  const reach = reachOf(path.steps, data)
  if (reach.depth === path.steps.length) return `${nameOf(path)} is null`
  return `the event has no field ${describeMissing(path, reach)}`
}

/** Why `node` is NULL, if it is not just passing on the NULL of an operand. */
function ownCauseOfNull(node: Expression, sample: Sample): string[] {
  const operands = operandsOf(node)
  if (operands.some((operand) => operand.kind === 'literal' && operand.value === null)) {
    return ['whatever is compared or combined with NULL is NULL; to test for it, write IS NULL']
  }
  const values = operands.map((operand) => valueIn(operand, sample))
  if (values.includes(null)) return []
  const typed = (at: number) => `${describeType(values[at]!)} (${show(values[at]!)})`
  if (node.kind === 'arithmetic' && '/%'.includes(node.operator) && toNumber(values[1]) === 0) {
    return [`${nameOf(node)} is a division by zero, which is NULL`]
  }
  if (node.kind !== 'call' && operands.some(isTimeValued)) {
    const unreadable = operands.findIndex((operand, at) => !isTimeValued(operand) && readTime(values[at]) === null)
    if (unreadable >= 0) return [`${typed(unreadable)} is not a time, so the result is NULL`]
  }
  const all = [...new Set(operands.map((_, at) => typed(at)))].slice(0, 4).join(' and ')
  if (node.kind === 'compare' || node.kind === 'between' || node.kind === 'in') {
    return [`mixed types: ${all} cannot be compared, so the result is NULL`]
  }
  const notNumber = values.findIndex((value) => toNumber(value) === null)
  if ((node.kind === 'arithmetic' || node.kind === 'negate') && notNumber >= 0) {
    return [`mixed types: ${typed(notNumber)} is not a number, so ${nameOf(node)} is NULL`]
  }
  return [`${nameOf(node)} is NULL${all && ` for ${all}`}`]
}

/** The paths from a lambda's parameter that no element of its array has. */
function missingInElements({ args: [array, lambda] }: Call, sample: Sample): string[] {
  const elements = lambda?.kind === 'lambda' ? valueIn(array!, sample) : null
  if (lambda?.kind !== 'lambda' || !Array.isArray(elements) || elements.length === 0) return []
  return nodesOf(lambda.body).flatMap((node) => {
    if (node.kind === 'path') return describeValue(node, sample)
    if (node.kind !== 'variable' || node.name !== lambda.parameter) return []
    const furthest = elements
      .map((element) => reachOf(node.steps, element))
      .reduce((a, b) => (b.depth > a.depth ? b : a))
    return furthest.depth === node.steps.length ? [] : `no element has the field ${describeMissing(node, furthest)}`
  })
}
