import type { CompareOperator } from './ast.js'
import {
  asArray,
  asDuration,
  asTime,
  type Cell,
  type Compiled,
  type Compiler,
  type Evaluator,
  sharing,
} from './compiled.js'
import { connect, connectElements } from './logic.js'
import { compareText, compareValues, equalValues, type Numeric, toNumeric, toText, type Value } from './values.js'

/** The operator that says the same with its sides swapped. */
export const MIRRORED: Readonly<Record<CompareOperator, CompareOperator>> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
}

/** An operator as its three answers: for less, for equal and for greater. One closure then serves all six. */
type Answers = readonly [boolean, boolean, boolean]
const ANSWERS: Readonly<Record<CompareOperator, Answers>> = {
  '=': [false, true, false],
  '<>': [true, false, true],
  '<': [true, false, false],
  '<=': [true, true, false],
  '>': [false, false, true],
  '>=': [false, true, true],
}

const isNumeric = (value: unknown): value is Numeric => typeof value === 'number' || typeof value === 'bigint'
const literalOf = <Row>({ node }: Compiled<Row>) => (node.kind === 'literal' ? node.value : undefined)

/** What the sides are known to be picks the rule: times, durations, a number literal, a text literal, or two values. */
export function compare<Row>(
  operator: CompareOperator,
  left: Compiled<Row>,
  right: Compiled<Row>,
  compiler: Compiler<Row>,
): Evaluator<Row> {
  const answers = ANSWERS[operator]
  if (left.type === 'time' || right.type === 'time') {
    return ordering(answers, asTime(left, compiler), asTime(right, compiler), compareValues)
  }
  if (left.type === 'duration' || right.type === 'duration') {
    return ordering(answers, asDuration(left), asDuration(right), compareValues)
  }
  const [first, second] = [literalOf(left), literalOf(right)]
  if (isNumeric(second)) return besideNumber(answers, left.evaluate, second)
  if (isNumeric(first)) return besideNumber(ANSWERS[MIRRORED[operator]], right.evaluate, first)
  if (typeof second === 'string') return besideText(answers, left.evaluate, second)
  if (typeof first === 'string') return besideText(ANSWERS[MIRRORED[operator]], right.evaluate, first)
  if (operator === '=' || operator === '<>') return equality(operator === '=', left.evaluate, right.evaluate)
  const bothText = left.type === 'text' && right.type === 'text'
  return ordering(answers, left.evaluate, right.evaluate, bothText ? compareAsText : compareValues)
}

function besideNumber<Row>([less, equal, greater]: Answers, read: Evaluator<Row>, bound: Numeric): Evaluator<Row> {
  if (typeof bound === 'bigint') return ordering([less, equal, greater], read, () => bound, compareValues)
  return (row) => {
    const value = read(row)
    if (typeof value === 'number')
      return value < bound ? less : value > bound ? greater : value === bound ? equal : null
    const numeric = toNumeric(value)
    return numeric === null ? null : numeric < bound ? less : numeric > bound ? greater : equal
  }
}

function besideText<Row>([less, equal, greater]: Answers, read: Evaluator<Row>, bound: string): Evaluator<Row> {
  if (less !== greater) return ordering([less, equal, greater], read, () => bound, compareAsText)
  return (row) => {
    const value = read(row)
    const text = typeof value === 'string' ? value : toText(value)
    return text === null ? null : text === bound ? equal : less
  }
}

function compareAsText(a: Value, b: Value): number | null {
  const left = toText(a)
  const right = toText(b)
  return left === null || right === null ? null : compareText(left, right)
}

function equality<Row>(wanted: boolean, left: Evaluator<Row>, right: Evaluator<Row>): Evaluator<Row> {
  return (row) => {
    const equal = equalValues(left(row), right(row))
    return equal === null ? null : equal === wanted
  }
}

function ordering<Row>(
  [less, equal, greater]: Answers,
  left: Evaluator<Row>,
  right: Evaluator<Row>,
  orderOf: (a: Value, b: Value) => number | null,
): Evaluator<Row> {
  return (row) => {
    const a = left(row)
    const b = right(row)
    if (typeof a === 'number' && typeof b === 'number') return a < b ? less : a > b ? greater : a === b ? equal : null
    const order = orderOf(a, b)
    return order === null ? null : order < 0 ? less : order > 0 ? greater : equal
  }
}

export function isIn<Row>(operand: Compiled<Row>, list: Compiled<Row>[], compiler: Compiler<Row>): Evaluator<Row> {
  const isPlain = operand.type !== 'time' && operand.type !== 'duration' && operand.node.kind !== 'literal'
  const texts = new Set<string>()
  const numbers = new Set<Numeric>()
  const others: Compiled<Row>[] = []
  for (const item of list) {
    const literal = isPlain ? literalOf(item) : undefined
    if (typeof literal === 'string') texts.add(literal)
    else if (isNumeric(literal)) numbers.add(literal)
    else others.push(item)
  }
  return sharing(operand, (shared) => {
    const tests = others.map((item) => compare('=', shared, item, compiler))
    if (texts.size > 0) tests.unshift(memberOf(texts, shared.evaluate, toText))
    if (numbers.size > 0) tests.unshift(memberOf(numbers, shared.evaluate, toNumeric))
    return connect(tests, true)
  })
}

function memberOf<Row, Key>(set: Set<Key>, read: Evaluator<Row>, toKey: (value: Value) => Key | null): Evaluator<Row> {
  return (row) => {
    const key = toKey(read(row))
    return key === null ? null : set.has(key)
  }
}

export function isInArray<Row>(operand: Compiled<Row>, array: Compiled<Row>, compiler: Compiler<Row>): Evaluator<Row> {
  const cell: Cell = { value: null }
  const element: Compiled<Row> = { node: array.node, type: 'any', evaluate: () => cell.value }
  return sharing(operand, (shared) => {
    return connectElements(asArray(array, compiler), cell, compare('=', element, shared, compiler), true)
  })
}

/** `<>`, except that NULL is the same as NULL, and values that cannot be compared are distinct. */
export function isDistinct<Row>(left: Compiled<Row>, right: Compiled<Row>, compiler: Compiler<Row>): Evaluator<Row> {
  return sharing(left, (first) =>
    sharing(right, (second) => {
      const differ = compare('<>', first, second, compiler)
      return (row) => differ(row) ?? (first.evaluate(row) !== null || second.evaluate(row) !== null)
    }),
  )
}
