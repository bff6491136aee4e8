import type { Step } from './ast.js'
import type { Value } from './values.js'

export type PathReader = (data: unknown) => Value

/** One step into a value. Only an object's own fields count, so `constructor` and `length` are ordinary names. */
export function readStep(value: unknown, step: Step): Value {
  if (typeof value !== 'object' || value === null || Array.isArray(value) !== (typeof step === 'number')) return null
  return Object.hasOwn(value, step) ? ((value as Record<Step, Value>)[step] ?? null) : null
}

function stepReader(step: Step): PathReader {
  if (typeof step === 'number') return (value) => (Array.isArray(value) ? (value[step] ?? null) : null)
  // Few names could be mistaken for something that arrays or objects inherit; the others need no check.
  if (step in Array.prototype || step.charCodeAt(0) <= 57) return (value) => readStep(value, step)
  return (value) =>
    typeof value === 'object' && value !== null ? ((value as Record<string, Value>)[step] ?? null) : null
}

/** Reads a path from parsed data, giving null where anything on the way is missing. */
export function pathReader(steps: readonly Step[]): PathReader {
  if (steps.length === 0) return (data) => (data as Value) ?? null
  if (steps.length === 1) return stepReader(steps[0]!)
  const readers = steps.map(stepReader)
  return (data) => {
    let value = data
    for (const read of readers) value = read(value)
    return value as Value
  }
}
