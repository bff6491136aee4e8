import type { CompareOperator, Expression } from '../ast.js'
import { compileFilter } from '../filter.js'
import type { Condition } from '../normal-form/conditions.js'
import { hashOf } from '../normal-form/hash.js'
import { type Interval, type Intervals, isPoint, isPrefix, type Point } from '../normal-form/intervals.js'
import { type Term, termsOf } from '../normal-form/terms.js'
import { printExpression } from '../printer.js'

/** A way for a term to be merged: with others that differ from it only in `condition`. They have the same hash. */
export interface Opening {
  readonly condition: Condition
  readonly isRange: boolean
  readonly hash: number
}

/** Half of a character cannot be written in a filter that is sent as UTF-8. */
const isWritable = (point: Point) => typeof point !== 'string' || point.isWellFormed()

/** Prefixes are left alone: they are looked up faster than the range that two of them would make. */
function mergesAs({ view, intervals }: Condition): 'values' | 'range' | undefined {
  if (view !== 'number' && view !== 'text') return undefined
  if (!intervals.every(({ low, high }) => isWritable(low) && isWritable(high))) return undefined
  if (intervals.every(isPoint)) return 'values'
  return intervals.length === 1 && !isPrefix(intervals[0]!) ? 'range' : undefined
}

/** Ranges come first, since a run of them makes one short filter. */
export function openingsOf(term: Term): Opening[] {
  const names = term.map(({ id }) => hashOf(id))
  const hashes = term.map(({ intervals }, at) =>
    intervals.reduce((hash, { low, high }) => hashOf(high, hashOf(low, hash)), names[at]!),
  )
  const whole = hashes.reduce((a, b) => a ^ b, 0)
  const openings: Opening[] = []
  for (const [at, condition] of term.entries()) {
    const kind = mergesAs(condition)
    const hash = whole ^ hashes[at]! ^ names[at]!
    if (kind === 'range') openings.unshift({ condition, isRange: true, hash })
    else if (kind) openings.push({ condition, isRange: false, hash: hash ^ 1 })
  }
  return openings
}

/** Equal just for terms that are the same but for the condition with this id. */
export function templateKey(term: Term, id: string): string {
  let key = `${id.length}:${id}`
  for (const other of term) {
    if (other.id === id) continue
    key += `${other.id.length}:${other.id}`
    for (const { low, high, lowOpen, highOpen } of other.intervals) {
      key += `${lowOpen ? '(' : '['}${spell(low)}${spell(high)}${highOpen ? ')' : ']'}`
    }
  }
  return key
}

const spell = (point: Point) => (typeof point === 'string' ? `${point.length}'${point}` : `${point},`)

const SPAN = { start: 0, end: 0 }

/**
 * The text of a filter, less its condition with this id, ready for another to be appended.
 * Undefined if the filter is so written that the condition cannot be lifted out.
 */
export function templateText(text: string, term: Term, id: string): string | undefined {
  const { expression } = compileFilter(text)
  const conjuncts = expression.kind === 'and' ? expression.operands : [expression]
  const operands = conjuncts.filter((node) => !termsOf(node).some((part) => part.some((found) => found.id === id)))
  const [rest, ...others] = termsOf({ kind: 'and', operands, ...SPAN })
  if (!rest || others.length > 0 || templateKey(rest, id) !== templateKey(term, id)) return undefined
  return operands.map((node) => `${asConjunct(node)} AND `).join('')
}

const asConjunct = (node: Expression) => (node.kind === 'or' ? `(${printExpression(node)})` : printExpression(node))

const literal = (value: Point): Expression => ({ kind: 'literal', value, ...SPAN })

/** The text of a condition that holds a list of values or one range. */
export function conditionText({ operand, view }: Condition, intervals: Intervals): string {
  if (isPoint(intervals[0]!)) {
    return printExpression({ kind: 'in', operand, list: intervals.map(({ low }) => literal(low)), ...SPAN })
  }
  return rangeText(operand, intervals[0]!, view === 'text')
}

function rangeText(operand: Expression, { low, high, lowOpen, highOpen }: Interval, isText: boolean): string {
  const compare = (operator: CompareOperator, point: Point) =>
    printExpression({ kind: 'compare', operator, left: operand, right: literal(point), ...SPAN })
  const limits: string[] = []
  if (isText ? low !== '' || lowOpen : low !== -Infinity) limits.push(compare(lowOpen ? '>' : '>=', low))
  if (high !== Infinity) limits.push(compare(highOpen ? '<' : '<=', high))
  if (limits.length > 0) return limits.join(' AND ')
  return isText ? compare('>=', '') : `(${compare('<', 0)} OR ${compare('>=', 0)})`
}
