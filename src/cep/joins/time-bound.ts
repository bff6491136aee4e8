import type { Compare, Expression } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { justAfter } from '../operator.js'
import { boundNamed } from '../windows/clauses.js'
import { durationOf } from '../windows/shape.js'
import { NEVER } from '../windows/window.js'
import { LEFT, RIGHT } from './pair.js'

/** Which side of the join an expression reads: undefined for both, or neither. */
export type SideOf = (node: Expression) => number | undefined

/** The right row's time is from `leastMs` to `mostMs` after the left row's, both included. Either may be infinite. */
export interface TimeBound {
  readonly times: readonly [left: Expression, right: Expression]
  readonly leastMs: number
  readonly mostMs: number
  /** It adds a duration or names a time outright, so it is no comparison of prices, say. */
  readonly isSurelyTime: boolean
  /** The conditions that say so. */
  readonly conditions: readonly Expression[]
}

/** A sum of expressions, each from one side, and of durations. */
interface Sum {
  terms: { node: Expression; side: number | undefined; sign: number }[]
  ms: number
  hasDuration: boolean
}

function addTo(sum: Sum, node: Expression, sign: number, sideOf: SideOf): void {
  const ms = durationOf(node)
  if (ms !== undefined) {
    sum.ms += sign * ms
    sum.hasDuration = true
  } else if (node.kind === 'arithmetic' && '+-'.includes(node.operator) && isSplit(node, sideOf)) {
    addTo(sum, node.left, sign, sideOf)
    addTo(sum, node.right, node.operator === '+' ? sign : -sign, sideOf)
  } else sum.terms.push({ node, side: sideOf(node), sign })
}

/** A time may itself be a sum, as in `TIMESTAMP '…' + ts * INTERVAL '1' MILLISECOND`, and is then kept whole. */
function isSplit(node: Expression & { left: Expression; right: Expression }, sideOf: SideOf): boolean {
  return sideOf(node) === undefined || durationOf(node.left) !== undefined || durationOf(node.right) !== undefined
}

const namesTime = (node: Expression) =>
  boundNamed(node) !== undefined || (node.kind === 'envelope' && node.name === 'time')

function boundOf(condition: Compare, sideOf: SideOf): TimeBound | undefined {
  const sum: Sum = { terms: [], ms: 0, hasDuration: false }
  addTo(sum, condition.left, 1, sideOf)
  addTo(sum, condition.right, -1, sideOf)
  const left = sum.terms.find(({ side }) => side === LEFT)
  const right = sum.terms.find(({ side }) => side === RIGHT)
  const { operator } = condition
  if (!left || !right || sum.terms.length > 2 || left.sign === right.sign || operator === '<>') return undefined
  const isSurelyTime = sum.hasDuration || (namesTime(left.node) && namesTime(right.node))
  if (operator === '=' && !isSurelyTime) return undefined
  // The condition is now `right.sign * (right - left) + ms  operator  0`.
  const edgeMs = -sum.ms * right.sign
  const isUpper = operator.startsWith('<') === right.sign > 0
  const isStrict = !operator.endsWith('=')
  return {
    times: [left.node, right.node],
    leastMs: operator !== '=' && isUpper ? -NEVER : isStrict ? justAfter(edgeMs) : edgeMs,
    mostMs: operator !== '=' && !isUpper ? NEVER : isStrict ? -justAfter(-edgeMs) : edgeMs,
    isSurelyTime,
    conditions: [condition],
  }
}

/** What `conditions` say of each pair of expressions that could be the two sides' times. */
export function timeBoundsIn(conditions: readonly Expression[], sideOf: SideOf): TimeBound[] {
  const bounds = new Map<string, TimeBound>()
  for (const condition of conditions) {
    const bound = condition.kind === 'compare' && boundOf(condition, sideOf)
    if (!bound) continue
    const pair = JSON.stringify(bound.times.map(printExpression))
    const known = bounds.get(pair)
    bounds.set(pair, known ? narrowed(known, bound) : bound)
  }
  return [...bounds.values()]
}

function narrowed(a: TimeBound, b: TimeBound): TimeBound {
  return {
    times: a.times,
    leastMs: Math.max(a.leastMs, b.leastMs),
    mostMs: Math.min(a.mostMs, b.mostMs),
    isSurelyTime: a.isSurelyTime || b.isSurelyTime,
    conditions: [...a.conditions, ...b.conditions],
  }
}

/** `x BETWEEN a AND b` as its two comparisons. */
export function withoutBetween(condition: Expression): Expression[] {
  if (condition.kind !== 'between') return [condition]
  const { operand: left, low, high, start, end } = condition
  return [
    { kind: 'compare', operator: '>=', left, right: low, start, end },
    { kind: 'compare', operator: '<=', left, right: high, start, end },
  ]
}
