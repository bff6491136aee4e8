import { formatTime, readTime } from '../protocol/time.js'
import type { EnvelopeField, Expression, Path } from './ast.js'
import { errorAt, type Source } from './source.js'
import type { Value } from './values.js'

export type Evaluator<Row> = (row: Row) => Value

/** How an expression finds its values in a row. A filter's row is an event's data; a query brings its own. */
export interface Scope<Row> {
  readonly source: Source
  /** For times written with no zone, and for `hour`, `date_trunc` and the like. UTC by default. */
  readonly timeZone?: string
  path(node: Path): Evaluator<Row>
  /** `$time` is in epoch milliseconds. */
  envelope(node: EnvelopeField): Evaluator<Row>
  /** Asked first, and once, about every node. This is where aggregates, PREV and users' functions come in. */
  resolve?(node: Expression, compile: CompileChild<Row>): Evaluator<Row> | undefined
  /** What `resolve` adds, to suggest in place of a misspelt function. */
  readonly functionNames?: readonly string[]
}

/** Compiles an argument, keeping the parameters of the lambdas around it. */
export type CompileChild<Row> = <Other = Row>(node: Expression, scope?: Scope<Other>) => Evaluator<Other>

/** What is known of a value before any event is seen. Fields are `any`; every type includes NULL. */
export type Type = 'any' | 'boolean' | 'number' | 'text' | 'time' | 'duration' | 'array'

export interface Compiled<Row> {
  readonly node: Expression
  readonly type: Type
  /** Times and durations are milliseconds here; a time becomes text only when it leaves, in `asValue`. */
  readonly evaluate: Evaluator<Row>
  /** For `a - b`, just after `evaluate`: the milliseconds between them as times, its meaning beside a duration. */
  readonly elapsed?: () => number | null
}

/** Holds a value while an expression over it is evaluated. Evaluation never yields, so one cell serves every row. */
export interface Cell {
  value: Value
}

export interface Compiler<Row> {
  readonly scope: Scope<Row>
  readonly zone: string
  compile(node: Expression): Compiled<Row>
  /** Set inside a lambda. */
  readonly budget?: Budget
  /** The compiler for the body of a lambda. */
  withParameter(name: string, cell: Cell, budget: Budget): Compiler<Row>
}

/** How many more elements the loops inside a lambda may visit for this row. Loops in loops multiply without end. */
export interface Budget {
  elements: number
}

export const MAX_INNER_ELEMENTS = 1_000_000

/** An array to loop over. NULL for any other value, and inside a lambda whose budget is spent. */
export function asArray<Row>({ evaluate }: Compiled<Row>, { budget }: Compiler<Row>): (row: Row) => Value[] | null {
  return (row) => {
    const array = evaluate(row)
    if (!Array.isArray(array)) return null
    if (budget === undefined) return array
    budget.elements -= array.length
    return budget.elements < 0 ? null : array
  }
}

export const TYPE_NAMES: Readonly<Record<Type, string>> = {
  any: 'a value',
  boolean: 'a condition',
  number: 'a number',
  text: 'text',
  time: 'a time',
  duration: 'a duration',
  array: 'an array',
}

export function asValue<Row>({ type, evaluate }: Compiled<Row>): Evaluator<Row> {
  if (type !== 'time') return evaluate
  return (row) => {
    const ms = evaluate(row)
    return ms === null ? null : formatTime(ms as number)
  }
}

export function asTime<Row>(operand: Compiled<Row>, { scope, zone }: Compiler<Row>): (row: Row) => number | null {
  const { node, type, evaluate } = operand
  if (type === 'time') return evaluate as (row: Row) => number | null
  if (node.kind !== 'literal' || node.value === null) return (row) => readTime(evaluate(row), zone)
  const ms = timeWritten(node.value, node, scope, zone)
  return () => ms
}

export function asDuration<Row>({ evaluate, elapsed }: Compiled<Row>): Evaluator<Row> {
  if (!elapsed) return evaluate
  return (row) => {
    evaluate(row)
    return elapsed()
  }
}

export function timeWritten<Row>(value: Value, node: Expression, scope: Scope<Row>, zone: string): number {
  const ms = readTime(value, zone)
  if (ms !== null) return ms
  throw errorAt(scope.source, node.start, "this is not a time; write one as '2013-10-07T13:30:00Z' or '2013-10-07'")
}

/** Gives true, false or null: a value that is not a boolean is NULL as a condition. */
export function asCondition<Row>({ node, type, evaluate }: Compiled<Row>, { scope }: Compiler<Row>): Evaluator<Row> {
  if (type === 'boolean') return evaluate
  if (type !== 'any') {
    const reason = `expected a condition, but this is ${TYPE_NAMES[type]}; compare it with something, as in price > 10`
    throw errorAt(scope.source, node.start, reason)
  }
  return (row) => {
    const value = evaluate(row)
    return typeof value === 'boolean' ? value : null
  }
}

/** Lets `build` use an operand many times, while it is computed once a row. */
export function sharing<Row>(operand: Compiled<Row>, build: (shared: Compiled<Row>) => Evaluator<Row>): Evaluator<Row> {
  const { node, evaluate } = operand
  if (node.kind === 'literal' || node.kind === 'path') return build(operand)
  const cell: Cell = { value: null }
  const body = build({ ...operand, evaluate: () => cell.value })
  return (row) => {
    cell.value = evaluate(row)
    return body(row)
  }
}
