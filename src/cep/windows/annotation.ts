import type { Expression, Span } from '../../filters/ast.js'
import type { PlanNode } from '../plan/node.js'
import { type Relation, within } from '../plan/relation.js'
import { makeRow, type Row } from '../row.js'

/** An annotated row's data: the values worked out for a row, and then the row itself. */
type Annotation = unknown[]

/** Takes over `values`. */
export function annotated(row: Row, values: unknown[], timeMs: number): Row {
  values.push(row)
  const { type, subject, source, id } = row
  return makeRow(values, { type, subject, source, id, timeMs }, row.marks)
}

/** `input` with the values that `node` annotates its rows with. `*` leaves them out, and `valueAt` reads them. */
export function annotatedRelation(input: Relation, node: PlanNode) {
  const alias = `OVER ${input.parts.length}`
  const inner = within(input.parts, (row) => (row.data as Annotation).at(-1) as Row)
  const relation: Relation = { node, parts: [...inner, { alias, columns: [] }], isTable: false }
  const valueAt = (index: number, { start, end }: Span): Expression => ({
    kind: 'subscript',
    operand: { kind: 'path', steps: [alias], dataAt: 1, start, end },
    index: { kind: 'literal', value: index, start, end },
    start,
    end,
  })
  return { relation, valueAt }
}
