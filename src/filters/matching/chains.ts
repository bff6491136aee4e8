import { type Condition, isMembership } from '../normal-form/conditions.js'
import type { Axes } from './axes.js'
import { BoxCheck, CircleCheck, Evaluation, KeyCheck, MemberCheck, PrefixCheck } from './checks.js'
import type { Plan, RangeStep, Step } from './plan.js'
import type { Slot } from './probe.js'

/** Trees prune little beyond this many coordinates, so further ranges make another box. */
const MAX_BOX_COORDINATES = 4

/** The checks that carry out `plan`, and then lead to `end`. */
export function chainOf(plan: Plan, axes: Axes, end: Slot): Slot {
  const evaluated = plan.filter((step) => step.kind === 'evaluate').map(({ reading }) => reading)
  const ranges = plan.filter((step) => step.kind === 'range')
  let chain = evaluated.length > 0 ? evaluation(evaluated, axes, end) : end
  for (const step of plan.toReversed()) {
    if (step.kind === 'evaluate') continue
    if (step.kind !== 'range') chain = checkFor(step, axes, chain)
    else if (ranges.indexOf(step) % MAX_BOX_COORDINATES === 0) {
      chain = boxCheck(ranges.splice(ranges.indexOf(step)), axes, chain)
    }
  }
  return chain
}

function evaluation(conditions: readonly Condition[], axes: Axes, next: Slot): Slot {
  const tests = conditions.map((condition) => ({
    axis: axes.of(condition),
    intervals: condition.intervals,
    isMembership: isMembership(condition),
  }))
  return new Evaluation(tests, next)
}

function boxCheck(ranges: readonly RangeStep[], axes: Axes, next: Slot): Slot {
  const box = new Array<number>(2 * ranges.length)
  for (const [at, { least, greatest }] of ranges.entries()) {
    box[2 * at] = least
    box[2 * at + 1] = greatest
  }
  return new BoxCheck(axes.position(ranges.map(({ reading }) => reading)), box, next)
}

function checkFor(step: Exclude<Step, { kind: 'range' | 'evaluate' }>, axes: Axes, next: Slot): Slot {
  switch (step.kind) {
    case 'key':
      return new KeyCheck(axes.of(step.reading), step.keys.length === 1 ? step.keys[0]! : new Set(step.keys), next)
    case 'prefix':
      return new PrefixCheck(axes.of(step.reading), step.prefix, next)
    case 'member':
      return new MemberCheck(axes.of(step.reading), step.member, next)
    case 'circle':
      return new CircleCheck(axes.position(step.place), step.circle, next)
  }
}
