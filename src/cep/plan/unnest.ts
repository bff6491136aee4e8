import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { makeRow, type Row, withData } from '../row.js'
import type { UnnestFrom } from '../sql/ast.js'
import type { PlanContext } from './context.js'
import type { StepNode } from './node.js'
import { type Relation, within } from './relation.js'
import { compileOver } from './scope.js'

type Unnested = readonly [input: Row, element: Row]

const NO_ELEMENTS = [null]

/** One row for each element of an array. Elements are numbered from 1, as in the standard. */
export function planUnnest(from: UnnestFrom, input: Relation, context: PlanContext): Relation {
  if (input.isTable) throw errorAt(context.source, from.start, 'UNNEST takes a stream, and its input here is a table')
  const { element, ordinal, keepEmpty } = from
  const readArray = compileOver(from.array, input, context)
  const node: StepNode = {
    kind: 'step',
    label: `Unnest ${printExpression(from.array)}`,
    input: input.node,
    apply(row, emit) {
      const array = readArray(row)
      const hasElements = Array.isArray(array) && array.length > 0
      if (!hasElements && !keepEmpty) return
      for (const [at, value] of (hasElements ? array : NO_ELEMENTS).entries()) {
        const data = ordinal ? { [element]: value, [ordinal]: hasElements ? at + 1 : null } : { [element]: value }
        emit(withData(row, [row, makeRow(data, row, 0)] satisfies Unnested))
      }
    },
  }
  const added = {
    alias: from.alias,
    columns: ordinal ? [element, ordinal] : [element],
    pick: (row: Row) => (row.data as Unnested)[1],
  }
  return { node, parts: [...within(input.parts, (row) => (row.data as Unnested)[0]), added], isTable: false }
}
