import type { Expression } from '../ast.js'
import { EARTH_RADIUS_METRES } from '../geo.js'
import { type Condition, pointOf } from '../normal-form/conditions.js'
import { nextDown } from '../normal-form/dividers.js'
import { printExpression } from '../printer.js'
import { type AxisView, type Reading, wrapLongitude } from './axes.js'
import type { Circle } from './checks.js'
import type { Plan, Step } from './plan.js'

const DEGREES = 180 / Math.PI
/** Boxes are widened by this much, about a metre, to stay clear of rounding in the distance. */
const SLACK_DEGREES = 1e-5

const reading = (operand: Expression, view: AxisView): Reading => ({ operand, name: printExpression(operand), view })

/** Ways to meet a limit on the distance from a fixed place: a box around the circle, then the distance itself. */
export function circleSteps(condition: Condition): Plan[] | undefined {
  const { operand, view, intervals } = condition
  if (view !== 'number' || operand.kind !== 'call' || operand.name !== 'geo_distance') return undefined
  const { low, high, highOpen } = intervals.at(-1)!
  const centreFirst = operand.args[0]!.kind === 'literal'
  const [latitude, longitude] = (centreFirst ? operand.args.slice(0, 2) : operand.args.slice(2)).map(pointOf)
  const [north, east] = centreFirst ? operand.args.slice(2) : operand.args
  if (typeof latitude !== 'number' || typeof longitude !== 'number') return undefined
  if (typeof high !== 'number' || high === Infinity) return undefined

  const circle = { latitude, longitude, metres: highOpen ? nextDown(high) : high, centreFirst }
  const place = [reading(north!, 'coordinate'), reading(east!, 'coordinate')]
  const exact: Step =
    low === -Infinity ? { kind: 'circle', reading: condition, place, circle } : { kind: 'evaluate', reading: condition }
  const reach = (Math.max(high, 0) / EARTH_RADIUS_METRES) * DEGREES + SLACK_DEGREES
  return longitudesOf(circle, reach).map(([least, greatest]) => [
    { kind: 'range', reading: place[0]!, least: latitude - reach, greatest: latitude + reach },
    { kind: 'range', reading: { ...place[1]!, view: 'longitude' }, least, greatest },
    exact,
  ])
}

/** Two ranges if the circle crosses the 180th meridian, and every longitude if it comes near a pole. */
function longitudesOf({ latitude, longitude }: Circle, reach: number): [number, number][] {
  if (Math.abs(latitude) + reach >= 90 - SLACK_DEGREES) return [[-180, 180]]
  const sideways = Math.asin(Math.sin(reach / DEGREES) / Math.cos(latitude / DEGREES)) * DEGREES
  const west = wrapLongitude(longitude - sideways)
  const east = wrapLongitude(longitude + sideways)
  if (west <= east) return [[west, east]]
  return [
    [west, 180],
    [-180, east],
  ]
}
