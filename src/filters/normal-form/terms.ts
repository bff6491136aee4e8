import type { CompareOperator, Expression } from '../ast.js'
import { isTimeValued } from '../filter.js'
import { type Condition, conditionsOf, listCondition, truthOf } from './conditions.js'
import { intersect, unite } from './intervals.js'

/** Conditions that must all hold, in order of id, with no id twice. */
export type Term = readonly Condition[]

/** Multiplying out ANDs of ORs stops here. The ORs that are left over each stand as one condition. */
const MAX_PRODUCT = 32
/** A term with no more intervals than this may be repeated in every alternative of an OR, however long. */
const MAX_REPEATED = 16

const ALWAYS: readonly Term[] = [[]]
const NEVER: readonly Term[] = []

/**
 * A filter as alternatives: an event matches it just when it meets one of the terms. NOT is pushed inwards, which
 * three-valued logic allows, so `negated` asks when `node` is false, not when it fails to be true.
 */
export function termsOf(node: Expression, negated = false): readonly Term[] {
  switch (node.kind) {
    case 'not':
      return termsOf(node.operand, !negated)
    case 'and':
      return negated ? anyOf(node.operands, negated) : allOf(node.operands, negated)
    case 'or':
      return negated ? allOf(node.operands, negated) : anyOf(node.operands, negated)
    case 'between': {
      // One end that is a time makes a time of the other, which two separate comparisons would not.
      const areTimestamps = node.low.kind === 'timestamp' && node.high.kind === 'timestamp'
      if (!areTimestamps && (isTimeValued(node.low) || isTimeValued(node.high))) return [[truthOf(node, negated)]]
      const bounds = [compare(node.operand, '>=', node.low), compare(node.operand, '<=', node.high)]
      return negated ? anyOf(bounds, negated) : allOf(bounds, negated)
    }
    case 'in': {
      const list = listCondition(node, negated)
      if (list) return termOf([list])
      const equalities = node.list.map((item) => compare(node.operand, '=', item))
      return negated ? allOf(equalities, negated) : anyOf(equalities, negated)
    }
    case 'literal':
      return node.value === !negated ? ALWAYS : NEVER
    default:
      return termOf(conditionsOf(node, negated))
  }
}

function compare(left: Expression, operator: CompareOperator, right: Expression): Expression {
  return { kind: 'compare', operator, left, right, start: left.start, end: right.end }
}

function termOf(conditions: Condition[]): readonly Term[] {
  if (conditions.length === 1) return conditions[0]!.intervals.length > 0 ? [conditions] : NEVER
  const term = conjoinAll(conditions.map((only) => [only]))
  return term ? [term] : NEVER
}

const withIntervals = ({ id, view, operand, name }: Condition, intervals: Condition['intervals']): Condition => ({
  id,
  view,
  operand,
  name,
  intervals,
})

/** Both terms as one, or undefined if they contradict each other. */
function conjoin(a: Term, b: Term): Term | undefined {
  const both: Condition[] = []
  for (let inA = 0, inB = 0; inA < a.length || inB < b.length; ) {
    if (inB === b.length || (inA < a.length && a[inA]!.id < b[inB]!.id)) both.push(a[inA++]!)
    else if (inA === a.length || a[inA]!.id !== b[inB]!.id) both.push(b[inB++]!)
    else {
      const shared = intersect(a[inA]!.intervals, b[inB++]!.intervals)
      if (shared.length === 0) return undefined
      both.push(withIntervals(a[inA++]!, shared))
    }
  }
  return both
}

/** By halves, so that thousands of terms cost n log n. */
export function conjoinAll(terms: readonly Term[], from = 0, to = terms.length): Term | undefined {
  if (to - from <= 1) return terms[from] ?? []
  const middle = (from + to) >>> 1
  const first = conjoinAll(terms, from, middle)
  const second = first && conjoinAll(terms, middle, to)
  return second && conjoin(first, second)
}

function allOf(nodes: readonly Expression[], negated: boolean): readonly Term[] {
  const plain: Term[] = []
  const choices: { node: Expression; terms: readonly Term[] }[] = []
  for (const node of nodes) {
    const terms = termsOf(node, negated)
    if (terms.length === 0) return NEVER
    if (terms.length === 1) plain.push(terms[0]!)
    else choices.push({ node, terms })
  }
  const shared = conjoinAll(plain)
  if (!shared) return NEVER
  let product: readonly Term[] = [shared]
  const leftOver: Term[] = []
  for (const { node, terms } of choices) {
    if (mayMultiply(product, terms)) product = multiply(product, terms)
    else leftOver.push([truthOf(node, negated)])
  }
  if (leftOver.length === 0) return product
  return product.length <= MAX_PRODUCT || leftOver.length <= MAX_REPEATED
    ? multiply(product, termOf(leftOver.flat()))
    : termOf([...shared, ...choices.map(({ node }) => truthOf(node, negated))])
}

function mayMultiply(product: readonly Term[], terms: readonly Term[]): boolean {
  if (product.length * terms.length <= MAX_PRODUCT) return true
  if (product.length > 1 || terms.some((term) => term.length > MAX_REPEATED)) return false
  return product[0]!.reduce((count, { intervals }) => count + intervals.length, 0) <= MAX_REPEATED
}

function multiply(left: readonly Term[], right: readonly Term[]): readonly Term[] {
  return left.flatMap((a) => right.map((b) => conjoin(a, b))).filter((term) => term !== undefined)
}

/** Alternatives that test one and the same operand become one condition: `x = 1 OR x = 2` is `x IN (1, 2)`. */
function anyOf(nodes: readonly Expression[], negated: boolean): readonly Term[] {
  const terms: Term[] = []
  const singles = new Map<string, Condition[]>()
  for (const term of nodes.flatMap((node) => termsOf(node, negated))) {
    const [first] = term
    if (!first) return ALWAYS
    if (term.length > 1) terms.push(term)
    else if (singles.has(first.id)) singles.get(first.id)!.push(first)
    else singles.set(first.id, [first])
  }
  for (const alike of singles.values()) {
    terms.push([withIntervals(alike[0]!, unite(alike.flatMap(({ intervals }) => intervals)))])
  }
  return terms
}
