import { readTime } from '../../protocol/time.js'
import type { Call, Compare, CompareOperator, Expression, In, InArray, Like, LiteralValue } from '../ast.js'
import { MIRRORED } from '../comparison.js'
import { isTimeValued } from '../filter.js'
import { likePrefix } from '../like.js'
import { printExpression } from '../printer.js'
import { toNumeric } from '../values.js'
import { wordsOf } from '../words.js'
import {
  complement,
  EVERY_NUMBER,
  EVERY_TEXT,
  type Interval,
  type Intervals,
  interval,
  type Point,
  pointInterval,
  prefixInterval,
  unite,
} from './intervals.js'

/**
 * How a condition reads its operand. A 'time' is in epoch milliseconds, and a 'boolean' is 0 or 1.
 * 'present' and 'absent' are 1 where they hold. The last three read a collection, which must hold the one point.
 */
export type View =
  'number' | 'text' | 'time' | 'boolean' | 'present' | 'absent' | 'word' | 'numberElement' | 'textElement'

/** True for an event whose `operand`, read as `view`, lies in `intervals`. A NULL lies in none. */
export interface Condition {
  /** Conditions with the same id differ only in their intervals, so they can be compared and combined. */
  readonly id: string
  readonly view: View
  readonly operand: Expression
  /** The operand as text. */
  readonly name: string
  readonly intervals: Intervals
}

const TRUE: Intervals = [pointInterval(1)]
const FALSE: Intervals = [pointInterval(0)]

export function condition(
  view: View,
  operand: Expression,
  intervals = TRUE,
  name = printExpression(operand),
): Condition {
  return { id: `${view} ${name}`, view, operand, name, intervals }
}

function membership(view: View, operand: Expression, member: Point): Condition {
  const name = printExpression(operand)
  return { id: `${view} ${name}\n${member}`, view, operand, name, intervals: [pointInterval(member)] }
}

export const isMembership = ({ view }: Condition): boolean =>
  view === 'word' || view === 'numberElement' || view === 'textElement'

/** Whether the operand is read from the event as it is, and not computed. */
export const isField = (operand: Expression): boolean => operand.kind === 'path' || operand.kind === 'envelope'

/** Any test at all can stand as a condition on its own truth. Only the same test then compares with it. */
export const truthOf = (node: Expression, negated: boolean): Condition =>
  condition('boolean', node, negated ? FALSE : TRUE)

/** Conditions that all hold just when `node` is true (or false, if `negated`). `node` is no AND, OR or NOT. */
export function conditionsOf(node: Expression, negated: boolean): Condition[] {
  return understood(node, negated) ?? [truthOf(node, negated)]
}

function understood(node: Expression, negated: boolean): Condition[] | undefined {
  switch (node.kind) {
    case 'compare':
      return comparison(node, negated)
    case 'like':
      return like(node, negated)
    case 'is':
      if (node.value === null) return [condition(negated ? 'present' : 'absent', node.operand)]
      return negated ? undefined : [truthOf(node.operand, !node.value)]
    case 'inArray':
      return negated ? undefined : element(node)
    case 'call':
      return negated ? undefined : words(node)
    default:
      return undefined
  }
}

/** The number or text that `node` spells, if it is such a literal. Minus zero is zero. */
export function pointOf(node: Expression): Point | undefined {
  if (node.kind !== 'literal') return undefined
  if (typeof node.value === 'string') return node.value
  const number = toNumeric(node.value)
  return number === 0 ? 0 : (number ?? undefined)
}

const literalOf = (node: Expression): LiteralValue | undefined => (node.kind === 'literal' ? node.value : undefined)

/** Literals and times follow other rules of comparison than the views do. */
const isComparable = (operand: Expression) => operand.kind !== 'literal' && !isTimeValued(operand)

type OrderedView = 'number' | 'text' | 'time'

const wholeOf = (view: OrderedView) => (view === 'text' ? EVERY_TEXT : EVERY_NUMBER)

function ranged(view: OrderedView, operand: Expression, set: Intervals, negated: boolean): Condition {
  return condition(view, operand, negated ? complement(set, wholeOf(view)) : set)
}

function comparison({ left, operator, right }: Compare, negated: boolean): Condition[] | undefined {
  const mirrored = left.kind === 'literal' || left.kind === 'timestamp'
  const operand = mirrored ? right : left
  const literal = mirrored ? left : right
  const within = (point: Point, view: OrderedView) => {
    const set = unite([satisfying(mirrored ? MIRRORED[operator] : operator, point, wholeOf(view))])
    return [ranged(view, operand, set, negated !== (operator === '<>'))]
  }
  const time = timeBeside(operand, literal)
  if (time !== null) return within(time, 'time')
  if (!isComparable(operand)) return undefined
  const value = literalOf(literal)
  if (value === null) return [condition('boolean', operand, [])]
  if (typeof value === 'boolean' && (operator === '=' || operator === '<>')) {
    return [truthOf(operand, (value === (operator === '=')) === negated)]
  }
  const point = pointOf(literal)
  return point === undefined ? undefined : within(point, typeof point === 'string' ? 'text' : 'number')
}

/** The time that `literal` stands for, if it is one that a field is compared with. */
function timeBeside(operand: Expression, literal: Expression): number | null {
  if (literal.kind === 'timestamp') return isField(operand) ? readTime(literal.text) : null
  const isEventTime = operand.kind === 'envelope' && operand.name === 'time'
  return isEventTime && literal.kind === 'literal' ? readTime(literal.value) : null
}

function satisfying(operator: CompareOperator, point: Point, whole: Interval): Interval {
  if (operator === '<' || operator === '<=') return interval(whole.low, point, false, operator === '<')
  if (operator === '>' || operator === '>=') return interval(point, whole.high, operator === '>', whole.highOpen)
  return pointInterval(point)
}

/** An IN list as one condition, if it holds only numbers or only texts. */
export function listCondition({ operand, list }: In, negated: boolean): Condition | undefined {
  const points = list.map(pointOf)
  const isText = typeof points[0] === 'string'
  const isUniform = points.every((point) => point !== undefined && (typeof point === 'string') === isText)
  if (!isUniform || !isComparable(operand)) return undefined
  return ranged(isText ? 'text' : 'number', operand, unite((points as Point[]).map(pointInterval)), negated)
}

function like(node: Like, negated: boolean): Condition[] | undefined {
  const pattern = literalOf(node.pattern)
  if (typeof pattern !== 'string' || node.ignoreCase || !isComparable(node.operand)) return undefined
  const { prefix, rest } = likePrefix(pattern, node.escape)
  if (!prefix.isWellFormed() || (rest === 'pattern' && negated)) return undefined
  const texts = rest === 'nothing' ? pointInterval(prefix) : prefixInterval(prefix)
  const start = ranged('text', node.operand, [texts], negated)
  return rest === 'pattern' ? [start, truthOf(node, false)] : [start]
}

function element({ operand, array }: InArray): Condition[] | undefined {
  const point = pointOf(operand)
  if (point === undefined) return undefined
  return [membership(typeof point === 'string' ? 'textElement' : 'numberElement', array, point)]
}

function words({ name, args }: Call): Condition[] | undefined {
  const wanted = name === 'contains_words' ? literalOf(args[1]!) : undefined
  if (typeof wanted !== 'string') return undefined
  const conditions = wordsOf(wanted).map((word) => membership('word', args[0]!, word))
  return conditions.length > 0 ? conditions : undefined
}
