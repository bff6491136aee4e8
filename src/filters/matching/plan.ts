import { type Condition, isField, isMembership } from '../normal-form/conditions.js'
import { nextDown, nextUp } from '../normal-form/dividers.js'
import { type Interval, isPoint, isPrefix, type Point } from '../normal-form/intervals.js'
import type { Term } from '../normal-form/terms.js'
import { compareText } from '../values.js'
import { ordinalOf, type Reading } from './axes.js'
import type { Circle } from './checks.js'
import { circleSteps } from './circles.js'

/** One thing to ask of an event. The index looks up the first four kinds, and evaluates the last two. */
export type Step =
  | { readonly kind: 'key'; readonly reading: Reading; readonly keys: readonly Point[] }
  | { readonly kind: 'prefix'; readonly reading: Reading; readonly prefix: string }
  | { readonly kind: 'member'; readonly reading: Reading; readonly member: Point }
  | RangeStep
  | { readonly kind: 'circle'; readonly reading: Reading; readonly place: readonly Reading[]; readonly circle: Circle }
  | { readonly kind: 'evaluate'; readonly reading: Condition }

export interface RangeStep {
  readonly kind: 'range'
  readonly reading: Reading
  readonly least: number
  readonly greatest: number
}

/** Steps that an event must all pass, in the order in which the index takes them. */
export type Plan = readonly Step[]

/** A term is filed once for each combination of its values. Conditions that would take it past this are evaluated. */
const MAX_PLACES = 64
/** The first such condition may have any number of values, or ranges until its plans have this many steps in all. */
const MAX_STEPS = 100_000
/** Look-ups nest, so this bounds the depth of the index and the size of its boxes. */
const MAX_LOOKUPS = 16

/** Plans of which an event passes at least one just when it meets the term. */
export function plansOf(term: Term): Plan[] {
  let plans: Step[][] = [[]]
  let places = 1
  let lookups = 0
  const choices = term.map((condition) => ({ condition, ways: waysToMeet(condition) }))
  for (const { condition, ways } of choices.sort((a, b) => placesFor(a.ways) - placesFor(b.ways))) {
    const needed = placesFor(ways)
    const fits =
      needed === 1 || places * needed <= MAX_PLACES || (places === 1 && ways.length * term.length <= MAX_STEPS)
    const taken = fits && lookups < MAX_LOOKUPS ? ways : [[evaluate(condition)]]
    if (taken === ways && ways[0]![0]!.kind !== 'evaluate') {
      places *= needed
      lookups++
    }
    if (taken.length === 1) for (const plan of plans) plan.push(...taken[0]!)
    else plans = plans.flatMap((plan) => taken.map((way) => [...plan, ...way]))
  }
  return plans.map((plan) => plan.sort((a, b) => rankOf(a) - rankOf(b) || compareText(a.reading.name, b.reading.name)))
}

function placesFor(ways: readonly Plan[]): number {
  let places = 0
  for (const [step] of ways) places += step!.kind === 'key' ? step!.keys.length : 1
  return places
}

const RANKS = { key: 0, prefix: 1, member: 3, range: 4, circle: 5, evaluate: 6 }

/** Cheap and telling steps come first. The order is fixed, so that filters alike in all but spelling share branches. */
function rankOf(step: Step): number {
  const { view } = step.reading
  return step.kind === 'key' && (view === 'boolean' || view === 'present' || view === 'absent') ? 2 : RANKS[step.kind]
}

const evaluate = (condition: Condition): Step => ({ kind: 'evaluate', reading: condition })

function waysToMeet(condition: Condition): Plan[] {
  const { view, operand, intervals } = condition
  if (isMembership(condition)) return [[{ kind: 'member', reading: condition, member: intervals[0]!.low }]]
  if ((view === 'boolean' && !isField(operand)) || excludesOnlyPoints(condition)) return [[evaluate(condition)]]
  const circles = circleSteps(condition)
  if (circles) return circles
  const keys = intervals.filter(isPoint).map(({ low }) => low)
  const ranges = intervals.filter((range) => !isPoint(range))
  const ways = ranges.map((range) => (view === 'text' ? textSteps(condition, range) : numberSteps(condition, range)))
  if (keys.length > 0) ways.push([{ kind: 'key', reading: condition, keys }])
  return ways
}

/** As in `<>` and NOT IN, which nearly every event meets: there is nothing to gain by looking them up. */
function excludesOnlyPoints({ intervals }: Condition): boolean {
  const isUnbroken = intervals.every((range, at) => at === 0 || range.low === intervals[at - 1]!.high)
  const { low } = intervals[0]!
  return isUnbroken && (low === -Infinity || low === '') && intervals.at(-1)!.high === Infinity
}

function rangeStep(reading: Reading, least: number, greatest: number): RangeStep {
  return { kind: 'range', reading, least, greatest }
}

/** Doubles cannot tell big integers apart, so a range that ends at one is looked up roughly and then evaluated. */
function numberSteps(condition: Condition, { low, high, lowOpen, highOpen }: Interval): Plan {
  const range = rangeStep(
    { operand: condition.operand, name: condition.name, view: condition.view === 'time' ? 'time' : 'coordinate' },
    lowOpen && typeof low === 'number' ? nextUp(low) : Number(low),
    highOpen && typeof high === 'number' ? nextDown(high) : Number(high),
  )
  return typeof low === 'number' && typeof high === 'number' ? [range] : [range, evaluate(condition)]
}

function sharedPrefixLength(a: string, b: string): number {
  let length = 0
  while (length < a.length && a.charCodeAt(length) === b.charCodeAt(length)) length++
  return length
}

/** A range of text is looked up by what its ends have in common and by the next few characters, and then evaluated. */
function textSteps(condition: Condition, range: Interval): Plan {
  const { operand, name } = condition
  const low = range.low as string
  const prefixStep = (prefix: string): Step => ({ kind: 'prefix', reading: { operand, name, view: 'prefix' }, prefix })
  if (isPrefix(range)) return [prefixStep(low)]
  const offset = typeof range.high === 'string' ? sharedPrefixLength(low, range.high) : 0
  const greatest = typeof range.high === 'string' ? ordinalOf(range.high, offset) : Infinity
  const steps = [
    rangeStep({ operand, name, view: 'ordinal', offset }, low === '' ? -Infinity : ordinalOf(low, offset), greatest),
    evaluate(condition),
  ]
  return offset > 0 ? [prefixStep(low.slice(0, offset)), ...steps] : steps
}
