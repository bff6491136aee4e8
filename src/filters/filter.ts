import type { Envelope } from '../protocol/envelope.js'
import type { EnvelopeField, Expression, Path } from './ast.js'
import { compileCondition, compileExpression, type Evaluator, type Scope, typeOf } from './evaluator.js'
import { startsValue } from './operand-syntax.js'
import { parseExpression } from './parser.js'
import { pathReader } from './paths.js'
import { errorAt, type Source } from './source.js'
import { Tokens } from './tokens.js'
import type { Value } from './values.js'

export interface Filter {
  /** As it was written. */
  readonly text: string
  readonly expression: Expression
  /** True only where the expression is TRUE for this event: FALSE and NULL both fail to match. */
  matches(data: unknown, envelope?: Envelope): boolean
}

/**
 * Empty text matches everything. Throws SourceError, which points at the place, if the text is not a filter.
 *
 * @example
 * compileFilter("symbol = 'IBM' AND price > 180").matches({ symbol: 'IBM', price: 182 }) // true
 */
export function compileFilter(text: string): Filter {
  const source: Source = { text, label: 'Filter' }
  const expression = parseWhole(source)
  return { text, expression, matches: overEvents(compileCondition, expression, source) }
}

/** Stands in for the text of a filter that has compiled once, and so has no error to point at. */
const CHECKED_SOURCE: Source = { text: '', label: 'Filter' }

export type EventReader<Result> = (data: unknown, envelope?: Envelope) => Result

/** Evaluates any part of a valid filter on an event. */
export function compileValue(expression: Expression): EventReader<Value> {
  return overEvents(compileExpression, expression, CHECKED_SOURCE)
}

/** Compiles an expression of any type over an event. Throws as `compileFilter` does. */
export function compileFormula(text: string): EventReader<Value> {
  const source: Source = { text, label: 'Filter' }
  return overEvents(compileExpression, parseWhole(source), source)
}

/** Whether a comparison with this part of a valid filter reads its sides as times or durations, and not as they are. */
export function isTimeValued(node: Expression): boolean {
  if (node.kind === 'path' || node.kind === 'literal') return false
  const type = typeOf(node, new EventScope(CHECKED_SOURCE))
  return type === 'time' || type === 'duration'
}

function parseWhole(source: Source): Expression {
  const tokens = new Tokens(source)
  if (tokens.atEnd) return { kind: 'literal', value: true, start: 0, end: 0 }
  if (tokens.at('WHERE') && startsValue(tokens.peek(1)))
    throw tokens.error('leave out WHERE; a filter is the condition alone')
  const expression = parseExpression(tokens)
  if (tokens.atEnd) return expression
  if (tokens.at(')')) throw tokens.error('this ")" has no "(" before it')
  if (tokens.at('|')) throw tokens.error('write OR to join conditions')
  if (tokens.at('^')) throw tokens.error('write power(a, b) to raise to a power')
  const followsName = tokens.atName() && tokens.peek(-1).kind === 'word'
  const quoting = followsName ? ' (text goes in single quotes, and a field name with spaces in double quotes)' : ''
  throw tokens.expected(`an operator such as AND${quoting}`)
}

/** A filter's row is the event's data. The few filters that read the envelope find it here. */
class EventScope implements Scope<unknown> {
  readonly source: Source
  readsEnvelope = false
  current: Envelope | undefined

  constructor(source: Source) {
    this.source = source
  }

  path({ steps, dataAt, start }: Path): Evaluator<unknown> {
    if (dataAt === 1) throw errorAt(this.source, start, 'a filter sees one event; write $data with no name before it')
    return pathReader(steps)
  }

  envelope({ name, qualifier, start }: EnvelopeField): Evaluator<unknown> {
    if (qualifier !== undefined) {
      throw errorAt(this.source, start, `write $${name} with no name before it, or "$${name}" for a field of the data`)
    }
    this.readsEnvelope = true
    const field = name === 'time' ? 'timeMs' : name
    return () => this.current?.[field] ?? null
  }
}

function overEvents<Result>(
  compile: (node: Expression, scope: Scope<unknown>) => (data: unknown) => Result,
  expression: Expression,
  source: Source,
): EventReader<Result> {
  const scope = new EventScope(source)
  const evaluate = compile(expression, scope)
  if (!scope.readsEnvelope) return evaluate
  return (data, envelope) => {
    scope.current = envelope
    const result = evaluate(data)
    scope.current = undefined
    return result
  }
}
