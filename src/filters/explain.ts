import type { Envelope } from '../protocol/envelope.js'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { parseJson } from '../protocol/json.js'
import type { Expression } from './ast.js'
import { diagnose, type Sample, valueIn } from './diagnosis.js'
import { compileFilter } from './filter.js'
import { describeIndexing } from './matching/describe.js'
import { printExpression } from './printer.js'
import { abridged, printable } from './source.js'
import { nodesOf } from './tree.js'
import { comparedValues, isQuotedName, quotingAdvice } from './unseen-fields.js'

export interface Explanation {
  /** In canonical form. */
  readonly filter: string
  /** How the index finds it: a line for each alternative. */
  readonly indexing: readonly string[]
  /** What is valid, but is probably not what was meant. */
  readonly warnings: readonly string[]
  /** These two are there when an event was given. */
  readonly matches?: boolean
  readonly outcome?: Outcome
}

export interface Outcome {
  readonly condition: string
  readonly result: boolean | null
  /** The values that the condition saw, and the cause of any NULL. */
  readonly reasons: readonly string[]
  /** The conditions under an AND, an OR or a NOT. */
  readonly parts: readonly Outcome[]
}

/** How a filter is indexed and, given an event as JSON text, which of its conditions hold and why. */
export function explainFilter(text: string, eventJson?: string, envelope?: Envelope): Explanation {
  const filter = compileFilter(text)
  const { expression } = filter
  const explanation = {
    filter: printExpression(expression),
    indexing: describeIndexing(filter),
    warnings: [...new Set(nodesOf(expression).flatMap(warningsAbout))],
  }
  if (eventJson === undefined) return explanation
  const data = parseEvent(eventJson)
  return { ...explanation, matches: filter.matches(data, envelope), outcome: outcomeOf(expression, { data, envelope }) }
}

function parseEvent(json: string): unknown {
  try {
    return parseJson(json)
  } catch (error) {
    throw new CovercastError('invalid_event', `The event is not JSON: ${messageOf(error)}`, { cause: error })
  }
}

function warningsAbout(node: Expression): string[] {
  const values = comparedValues(node)
  if (values.some((value) => value.kind === 'literal' && value.value === null)) {
    return [`in ${abridged(printExpression(node))}, nothing is equal or unequal to NULL; write IS NULL or IS NOT NULL`]
  }
  return values
    .filter(isQuotedName)
    .map((path) => `"${abridged(String(path.steps[0]))}" is not text: ${quotingAdvice(path)}`)
}

function outcomeOf(node: Expression, sample: Sample): Outcome {
  const value = valueIn(node, sample)
  const outcome = { condition: printExpression(node), result: typeof value === 'boolean' ? value : null }
  if (node.kind === 'and' || node.kind === 'or') {
    return { ...outcome, reasons: [], parts: node.operands.map((operand) => outcomeOf(operand, sample)) }
  }
  if (node.kind !== 'not') return { ...outcome, reasons: diagnose(node, sample), parts: [] }
  const inner = outcomeOf(node.operand, sample)
  return inner.parts.length > 0 ? { ...outcome, reasons: [], parts: [inner] } : { ...inner, ...outcome }
}

/** The explanation as lines for a terminal. */
export function formatExplanation({ filter, indexing, warnings, matches, outcome }: Explanation): string {
  const lines = [
    ...labelled('Filter', [filter]),
    ...labelled('Index', indexing),
    ...labelled('Warning', warnings),
    ...(outcome
      ? [...labelled('Event', [matches ? 'matches' : 'does not match']), '', ...outcomeLines(outcome, '')]
      : []),
  ]
  return lines.map(printable).join('\n')
}

function labelled(label: string, lines: readonly string[]): string[] {
  return lines.map((line, at) => (at === 0 ? `${label}:` : '').padEnd(9) + line)
}

function outcomeLines({ condition, result, reasons, parts }: Outcome, indent: string): string[] {
  return [
    `${indent}${String(result).toUpperCase().padEnd(6)} ${abridged(condition, 100)}`,
    ...reasons.map((reason) => `${indent}         ${reason}`),
    ...parts.flatMap((part) => outcomeLines(part, `${indent}  `)),
  ]
}
