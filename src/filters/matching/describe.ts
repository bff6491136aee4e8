import type { Filter } from '../filter.js'
import { termsOf } from '../normal-form/terms.js'
import { type Plan, plansOf, type Step } from './plan.js'

/** How the index finds `filter`: a line for each of its alternatives. */
export function describeIndexing(filter: Filter): string[] {
  const lines = new Set(termsOf(filter.expression).flatMap(plansOf).map(describePlan))
  return lines.size > 0 ? [...lines] : ['no event can match, so nothing is indexed']
}

function describePlan(plan: Plan): string {
  const isEvaluated = ({ kind }: Step) => kind === 'evaluate' || kind === 'circle'
  const lookups = [...new Set(plan.filter((step) => !isEvaluated(step)).map(describeLookup))].join(', ')
  const evaluated = [...new Set(plan.filter(isEvaluated).map(({ reading }) => reading.name))].join(', ')
  if (!lookups) return evaluated ? `not indexed: checks ${evaluated} on every event` : 'matches every event'
  return evaluated ? `looked up by ${lookups}; then checks ${evaluated}` : `looked up by ${lookups}`
}

function describeLookup(step: Step): string {
  const { name, view } = step.reading
  if (view === 'present' || view === 'absent') return `whether ${name} is NULL`
  if (step.kind === 'member') return `${view === 'word' ? 'the words' : 'the elements'} of ${name}`
  return `the ${step.kind === 'key' ? 'value' : step.kind} of ${name}`
}
