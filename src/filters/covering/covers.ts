import type { Filter } from '../filter.js'
import { type Condition, condition, isField } from '../normal-form/conditions.js'
import { encloses, isPoint, pointInterval, unite } from '../normal-form/intervals.js'
import { conjoinAll, type Term, termsOf } from '../normal-form/terms.js'
import { toNumeric } from '../values.js'

/**
 * True only if every event that `narrow` matches, `broad` matches too.
 * A wrong "yes" loses events and a wrong "no" only costs traffic, so doubt answers no.
 * There is no doubt between conjunctions of ranges, sets and prefixes.
 */
export function covers(broad: Filter, narrow: Filter): boolean {
  return termsCover(termsOf(broad.expression), spelledOut(termsOf(narrow.expression)))
}

/** As `covers`. The narrow terms must have been spelled out. */
export function termsCover(broad: readonly Term[], narrow: readonly Term[]): boolean {
  // Two long filters often list their alternatives in the same order, so each search starts where the last one ended.
  let at = 0
  for (const term of narrow) {
    let tried = 0
    for (; tried < broad.length && !termCovers(broad[at]!, term); tried++) at = (at + 1) % broad.length
    if (tried === broad.length) return false
  }
  return true
}

function termCovers(broad: Term, narrow: Term): boolean {
  let at = 0
  for (const { id, intervals } of broad) {
    while (at < narrow.length && narrow[at]!.id !== id) at++
    if (!narrow[at]?.intervals.every((inner) => encloses(intervals, inner))) return false
  }
  return true
}

/** The same terms, with what follows from their conditions stated too, so that they compare id by id. */
export function spelledOut(terms: readonly Term[]): Term[] {
  const spelled: Term[] = []
  for (const term of terms) {
    const parts = [term]
    for (const stated of term) {
      const { view, operand, name } = stated
      if (view !== 'absent' && isField(operand)) parts.push([condition('present', operand, undefined, name)])
      const numbers = view === 'text' && asNumbers(stated)
      if (numbers) parts.push([numbers])
    }
    const whole = conjoinAll(parts)
    if (whole) spelled.push(whole)
  }
  return spelled
}

/** `id = '7'` implies `id = 7`. The reverse does not hold: "007" meets only the second. */
function asNumbers({ operand, name, intervals }: Condition): Condition | undefined {
  const points = []
  for (const text of intervals) {
    const number = isPoint(text) && typeof text.low === 'string' ? toNumeric(text.low) : null
    if (number === null) return undefined
    points.push(pointInterval(number))
  }
  return condition('number', operand, unite(points), name)
}
