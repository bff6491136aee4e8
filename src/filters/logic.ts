import type { Cell, Evaluator } from './compiled.js'
import type { Value } from './values.js'

/** Three-valued AND (`decisive` is false) or OR (`decisive` is true), over conditions that give true, false or null. */
export function connect<Row>(conditions: readonly Evaluator<Row>[], decisive: boolean): Evaluator<Row> {
  if (conditions.length === 1) return conditions[0]!
  if (conditions.length === 2) return connectTwo(conditions[0]!, conditions[1]!, decisive)
  return (row) => {
    let result: boolean | null = !decisive
    for (let at = 0; at < conditions.length; at++) {
      const outcome = conditions[at]!(row)
      if (outcome === decisive) return decisive
      if (outcome === null) result = null
    }
    return result
  }
}

function connectTwo<Row>(first: Evaluator<Row>, second: Evaluator<Row>, decisive: boolean): Evaluator<Row> {
  return (row) => {
    const left = first(row)
    if (left === decisive) return decisive
    const right = second(row)
    return right === decisive || left !== null ? right : null
  }
}

export function negate<Row>(condition: Evaluator<Row>): Evaluator<Row> {
  return (row) => {
    const outcome = condition(row)
    return outcome === null ? null : !outcome
  }
}

/** `connect` over the elements of an array, each put in `cell` in turn. */
export function connectElements<Row>(
  array: (row: Row) => readonly Value[] | null,
  cell: Cell,
  condition: Evaluator<Row>,
  decisive: boolean,
): Evaluator<Row> {
  return (row) => {
    const elements = array(row)
    if (elements === null) return null
    let result: boolean | null = !decisive
    for (const element of elements) {
      cell.value = element ?? null
      const outcome = condition(row)
      if (outcome === decisive) return decisive
      if (outcome === null) result = null
    }
    return result
  }
}
