import { readTime, validTime } from '../protocol/time.js'
import type { Arithmetic, ArithmeticOperator, Expression } from './ast.js'
import { asDuration, asTime, type Compiled, type Compiler, type Evaluator, TYPE_NAMES, type Type } from './compiled.js'
import { errorAt } from './source.js'
import { toNumber, type Value } from './values.js'

/** Division by zero and overflow are NULL: JSON has no way to write what they would give. */
export function finite(result: number): number | null {
  return Number.isFinite(result) ? result : null
}

function apply(operator: ArithmeticOperator, a: number, b: number): number {
  switch (operator) {
    case '*':
      return a * b
    case '+':
      return a + b
    case '-':
      return a - b
    case '/':
      return a / b
    default:
      return a % b
  }
}

function calculate<Row>(operator: ArithmeticOperator, left: Evaluator<Row>, right: Evaluator<Row>) {
  return (row: Row) => {
    const a = toNumber(left(row))
    if (a === null) return null
    const b = toNumber(right(row))
    // Adding 0 turns -0 into 0.
    return b === null ? null : finite(apply(operator, a, b) + 0)
  }
}

export function compileArithmetic<Row>(node: Arithmetic, compiler: Compiler<Row>): Compiled<Row> {
  const left = compiler.compile(node.left)
  const right = compiler.compile(node.right)
  const { operator } = node
  if (left.type === 'time' || right.type === 'time') return withTime(node, left, right, compiler)
  if (left.type === 'duration' || right.type === 'duration') return withDuration(node, left, right, compiler)
  if (operator !== '-' || left.type === 'number' || right.type === 'number') {
    return { node, type: 'number', evaluate: calculate(operator, left.evaluate, right.evaluate) }
  }
  const { zone } = compiler
  let later: Value = null
  let earlier: Value = null
  const evaluate = (row: Row) => {
    later = left.evaluate(row)
    earlier = right.evaluate(row)
    return subtract(later, earlier, zone)
  }
  return { node, type: 'number', evaluate, elapsed: () => timeBetween(later, earlier, zone) }
}

/** Two numbers give their difference, and two times written as text give the milliseconds between them. */
function subtract(left: Value, right: Value, zone: string): number | null {
  const a = toNumber(left)
  const b = toNumber(right)
  if (a !== null && b !== null) return finite(a - b)
  return a === null && b === null ? timeBetween(left, right, zone) : null
}

function timeBetween(later: Value, earlier: Value, zone: string): number | null {
  const a = readTime(later, zone)
  const b = readTime(earlier, zone)
  return a === null || b === null ? null : a - b
}

function withTime<Row>(node: Arithmetic, left: Compiled<Row>, right: Compiled<Row>, compiler: Compiler<Row>) {
  const { operator } = node
  if (operator === '+' && isSpan(left)) return shift(node, right, left, compiler)
  if ((operator === '+' || operator === '-') && isSpan(right)) return shift(node, left, right, compiler)
  if (operator === '-' && ![left, right].some(({ type }) => type === 'number' || type === 'duration')) {
    return typed(node, 'duration', calculate('-', asTime(left, compiler), asTime(right, compiler)))
  }
  const way = 'use a duration such as 5 SECONDS or n * 1 MILLISECOND, or to_unixtime(…) for a number'
  throw mismatch(node, left, right, compiler, way)
}

function withDuration<Row>(node: Arithmetic, left: Compiled<Row>, right: Compiled<Row>, compiler: Compiler<Row>) {
  const { operator } = node
  if (operator === '*' && left.type !== right.type) {
    return typed(node, 'duration', calculate('*', left.evaluate, right.evaluate))
  }
  if (operator !== '*' && isSpan(left) && isSpan(right)) {
    const evaluate = calculate(operator, asDuration(left), asDuration(right))
    return typed(node, operator === '/' ? 'number' : 'duration', evaluate)
  }
  if (operator === '/') {
    return typed(node, left.type === 'duration' ? 'duration' : 'number', calculate('/', left.evaluate, right.evaluate))
  }
  if (operator === '+' && isSpan(left)) return shift(node, right, left, compiler)
  if ((operator === '+' || operator === '-') && isSpan(right)) return shift(node, left, right, compiler)
  throw mismatch(node, left, right, compiler, 'a duration is added to a time, or multiplied by a number')
}

function isSpan<Row>({ type, elapsed }: Compiled<Row>): boolean {
  return type === 'duration' || elapsed !== undefined
}

function shift<Row>(node: Arithmetic, time: Compiled<Row>, span: Compiled<Row>, compiler: Compiler<Row>) {
  const shifted = calculate(node.operator, asTime(time, compiler), asDuration(span))
  return typed<Row>(node, 'time', (row) => {
    const ms = shifted(row)
    return ms === null ? null : validTime(ms)
  })
}

function typed<Row>(node: Expression, type: Type, evaluate: Evaluator<Row>): Compiled<Row> {
  return { node, type, evaluate }
}

function mismatch<Row>(node: Arithmetic, left: Compiled<Row>, right: Compiled<Row>, at: Compiler<Row>, way: string) {
  const what = `${TYPE_NAMES[left.type]} ${node.operator} ${TYPE_NAMES[right.type]}`
  return errorAt(at.scope.source, node.start, `${what} has no meaning; ${way}`)
}

/** A change of sign or `abs`. A duration stays one, and so does the time between two fields. */
export function mapSigned<Row>(node: Expression, operand: Compiled<Row>, change: (x: number) => number): Compiled<Row> {
  const { evaluate, elapsed } = operand
  const changed = (value: Value) => {
    const number = toNumber(value)
    return number === null ? null : finite(change(number))
  }
  const type = operand.type === 'duration' ? 'duration' : 'number'
  return { node, type, evaluate: (row) => changed(evaluate(row)), elapsed: elapsed && (() => changed(elapsed())) }
}
