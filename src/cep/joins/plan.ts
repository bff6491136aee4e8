import type { Expression } from '../../filters/ast.js'
import { compileCondition } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { nodesOf } from '../../filters/tree.js'
import type { PlanContext } from '../plan/context.js'
import { conjunctsOf, filtered, joinedBy, keyedInput } from '../plan/inputs.js'
import type { KeyedInput, KeyedNode, TimeColumn } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { partsRead, scopeOf } from '../plan/scope.js'
import type { JoinFrom } from '../sql/ast.js'
import { NEVER } from '../windows/window.js'
import { asOfJoin } from './as-of.js'
import { bandIn } from './band.js'
import { regrouped, usesKeyColumns } from './changes.js'
import { intervalJoin } from './interval.js'
import { type JoinSpec, joinedParts, LEFT, RIGHT } from './pair.js'
import { type SideOf, type TimeBound, timeBoundsIn, withoutBetween } from './time-bound.js'
import { lookupJoin, viewJoin } from './with-table.js'

const SIDES = [LEFT, RIGHT] as const

/** A join on its way to being planned. */
interface Join {
  readonly from: JoinFrom
  readonly sides: readonly Relation[]
  /** For its parts only: its node is not made yet. */
  readonly joined: Relation
  readonly keeps: JoinSpec['keeps']
  readonly sideOf: SideOf
  readonly context: PlanContext
}

type Planned = Omit<KeyedNode, 'kind' | 'label'>

export function planJoin(
  from: JoinFrom,
  left: Relation,
  right: Relation,
  where: Expression | undefined,
  context: PlanContext,
): Relation {
  const joined = { node: left.node, parts: joinedParts(left, right), isTable: left.isTable && right.isTable }
  const keeps = [from.type === 'left' || from.type === 'full', from.type === 'right' || from.type === 'full'] as const
  const sideOf: SideOf = (node) => {
    // A bare `$time` is the joined row's own.
    if (nodesOf(node).some((each) => each.kind === 'envelope' && each.qualifier === undefined)) return undefined
    const sides = new Set(
      partsRead(node, joined).map((part) => (joined.parts.indexOf(part) < left.parts.length ? LEFT : RIGHT)),
    )
    return sides.size === 1 ? [...sides][0] : undefined
  }
  const [join, conditions] = withFiltersPushed({ from, sides: [left, right], joined, keeps, sideOf, context }, where)
  const plan = left.isTable || right.isTable ? planWithTable : planStreams
  const label = `${from.asOf ? 'As-of ' : ''}${from.type} join on ${printExpression(from.on)}`
  // Where an outer join finds nothing, that side's values are NULL whatever the key.
  const parts = joined.parts.map((part, at) =>
    keeps[at < left.parts.length ? RIGHT : LEFT] ? { ...part, trace: undefined } : part,
  )
  return {
    ...joined,
    parts,
    node: { kind: 'keyed', label: label[0]!.toUpperCase() + label.slice(1), ...plan(join, conditions) },
  }
}

/** Applies to each side what can be decided there, so that it holds fewer rows. Gives the conditions that are left. */
function withFiltersPushed(join: Join, where: Expression | undefined): [Join, Expression[]] {
  const { from, keeps, sideOf, context } = join
  const on = conjunctsOf(from.on)
  const early = SIDES.map((side) => {
    const isOwn = (condition: Expression) => sideOf(condition) === side
    // WHERE must see the NULLs of an outer join, and the row that ASOF chose.
    const takesWhere = !keeps[1 - side] && !(from.asOf && side === RIGHT)
    return [...(keeps[side] ? [] : on), ...(takesWhere ? conjunctsOf(where) : [])].filter(isOwn)
  })
  const sides = join.sides.map((relation, side) => {
    const condition = joinedBy('and', early[side]!)
    return condition ? filtered(relation, condition, context) : relation
  })
  const all = from.type === 'inner' && !from.asOf ? [...on, ...conjunctsOf(where)] : on
  return [{ ...join, sides }, all.filter((condition) => !early.flat().includes(condition)).flatMap(withoutBetween)]
}

/** Splits `conditions` into each side's key expressions and the rest. */
function keysIn(conditions: readonly Expression[], sideOf: SideOf) {
  const keys: [Expression[], Expression[]] = [[], []]
  const rest: Expression[] = []
  for (const condition of conditions) {
    const operands = condition.kind === 'compare' && condition.operator === '=' ? [condition.left, condition.right] : []
    const [left, right] = SIDES.map((side) => operands.find((operand) => sideOf(operand) === side))
    if (left && right) {
      keys[LEFT].push(left)
      keys[RIGHT].push(right)
    } else rest.push(condition)
  }
  return { keys, rest }
}

function specOf({ keeps, joined, context }: Join, rest: readonly Expression[]): JoinSpec {
  const condition = joinedBy('and', rest)
  return { keeps, matches: condition ? compileCondition(condition, scopeOf(joined, context)) : () => true }
}

function planStreams(join: Join, conditions: readonly Expression[]): Planned {
  const { from, sides, sideOf, context } = join
  const bound = timeBoundOf(join, conditions)
  const { keys, rest } = keysIn(
    conditions.filter((condition) => !bound.conditions.includes(condition)),
    sideOf,
  )
  const acrossSides = from.asOf && rest.find((condition) => sideOf(condition) === undefined)
  if (acrossSides) {
    const reason = 'an ASOF join keeps only the latest row of each key, so ON can hold only keys and its time'
    throw errorAt(context.source, acrossSides.start, `${reason}; move this to WHERE`)
  }
  const inputs = SIDES.map((side) => keyedInput(sides[side]!, keys[side], bound.times[side], context))
  // An earlier outer join may have left the time NULL. Such a row matches nothing, but is no fault in the data.
  const [time] = bound.times
  if (from.left.kind === 'join') {
    inputs[LEFT] = orOwnTime(inputs[LEFT]!)
    rest.push({ ...time, kind: 'not', operand: { ...time, kind: 'is', operand: time, value: null } })
  }
  const spec = specOf(join, rest)
  const delayMs = Math.ceil(Math.max(bound.mostMs, from.asOf ? 0 : -bound.leastMs))
  if (from.asOf) return { inputs, delayMs, operator: asOfJoin(spec, bound) }
  return { inputs, delayMs, isDisordered: true, operator: intervalJoin(spec, bound) }
}

function orOwnTime(input: KeyedInput): KeyedInput {
  const time = input.time as TimeColumn
  return { ...input, time: { ...time, read: (row) => time.read(row) ?? row.timeMs ?? null } }
}

function timeBoundOf({ from, sides, sideOf, context }: Join, conditions: readonly Expression[]): TimeBound {
  const refuse = (reason: string) => errorAt(context.source, from.on.start, reason)
  const all = timeBoundsIn(conditions, sideOf).sort((a, b) => Number(b.isSurelyTime) - Number(a.isSurelyTime))
  const bound = all.find(({ leastMs, mostMs }) => mostMs < NEVER && (from.asOf || leastMs > -NEVER))
  if (bound && bound.leastMs > bound.mostMs)
    throw refuse('no two rows can meet this time bound; its ends are the wrong way round')
  if (bound) return bound
  const [a, b] = sides.map(({ parts }, side) => parts[0]!.alias ?? 'ab'[side])
  if (from.asOf)
    throw refuse(`an ASOF join looks back to the latest row, so ON needs a condition such as ${a}.ts >= ${b}.ts`)
  throw refuse(
    'joining two streams with no bound on both ends of their time difference would keep every row for ever; ' +
      `add one, such as ${b}.ts BETWEEN ${a}.ts AND ${a}.ts + 5 MINUTES, or use ASOF JOIN, or make one side a table`,
  )
}

function planWithTable(join: Join, conditions: readonly Expression[]): Planned {
  const { from, sides, keeps, joined, context } = join
  const refuse = (reason: string) => errorAt(context.source, from.start, reason)
  if (from.asOf) throw refuse('ASOF needs two streams; a plain JOIN already sees a table as it stood at each row')
  const { keys, rest } = keysIn(conditions, join.sideOf)
  const inputs = sides.map((side, at) =>
    side.isTable
      ? keyedInput(regrouped(side, keys[at]!, context), keys[at]!, 'table', context)
      : keyedInput(side, keys[at]!, 'arrival', context),
  )
  if (joined.isTable) {
    const naming = SIDES.find((side) => !keeps[1 - side] && usesKeyColumns(sides[1 - side]!, keys[1 - side]!, true))
    return { inputs, operator: viewJoin(specOf(join, rest), naming) }
  }
  const tableSide = sides.findIndex(({ isTable }) => isTable)
  if (keeps[tableSide]) {
    throw refuse("a stream never ends, so a table's row is never known to be unmatched; keep only the stream's side")
  }
  const spec = specOf(join, rest)
  return {
    inputs,
    operator: lookupJoin(spec, tableSide, bandIn(rest, tableSide, join.sideOf, scopeOf(joined, context))),
  }
}
