import { compileCondition } from '../../filters/evaluator.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import type { Relation } from '../plan/relation.js'
import { scopeOf } from '../plan/scope.js'
import type { Row } from '../row.js'
import type { TableStatement } from '../sql/ast.js'
import { bareName } from '../windows/clauses.js'
import { applyChange, bySubject, changeOf, isDeletion, type Members, regrouped, subjectOf, untimed } from './changes.js'

/** One row of a table. `data` is undefined while there is none. */
interface Entry {
  subject: string
  data: unknown
}

function haveSameData(a: unknown, b: unknown): boolean {
  if (a === b) return true
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false
  const fields = Object.keys(a)
  return (
    Array.isArray(a) === Array.isArray(b) &&
    fields.length === Object.keys(b).length &&
    fields.every((field) => Object.hasOwn(b, field) && haveSameData(Reflect.get(a, field), Reflect.get(b, field)))
  )
}

/** Keeps the latest row of each key, and emits only what changes it. A deletion shows the row as it last was. */
function latestRow(
  subjectFor: (key: readonly unknown[]) => string,
  deletes: (row: Row) => boolean,
): KeyedOperator<Entry> {
  return {
    ...untimed,
    takesRevisions: true,
    create: (key) => ({ subject: subjectFor(key), data: undefined }),
    row(entry, row, _timeMs, _input, emit) {
      const before = entry.data
      const after = isDeletion(row) || deletes(row) ? undefined : row.data
      if (haveSameData(before, after)) return
      entry.data = after
      emit(changeOf(after === undefined ? before : after, entry.subject, row, after === undefined))
    },
    isIdle: (entry) => entry.data === undefined,
  }
}

/** Where several rows of a table share a new key, the latest to change stands, and another returns if it is deleted. */
const latestMember: KeyedOperator<Members> = {
  ...untimed,
  create: () => new Map(),
  row(members, row, _timeMs, _input, emit) {
    applyChange(members, row)
    const standing = isDeletion(row) ? [...members.values()].at(-1) : undefined
    emit(standing ? changeOf(standing.data, standing.subject!, row, false) : row)
  },
  isIdle: (members) => members.size === 0,
}

function rekeyed(table: Relation, { key }: TableStatement, context: PlanContext): Relation {
  const input = keyedInput(regrouped(table, key, context), key, 'arrival', context)
  return { ...table, node: { kind: 'keyed', label: 'Change key', inputs: [input], operator: latestMember } }
}

export function planTable(statement: TableStatement, result: Relation, context: PlanContext): Relation {
  const { name, key, deleteWhen } = statement
  const deletes = deleteWhen ? compileCondition(deleteWhen, scopeOf(result, context)) : () => false
  if (key.length === 0) {
    if (!result.isTable) {
      const wayOut = `write CREATE TABLE ${name.text} KEY (column, …) AS …`
      throw errorAt(context.source, name.start, `a table keeps the latest row of each key; ${wayOut}`)
    }
    const operator = latestRow(([subject]) => subject as string, deletes)
    return { ...result, node: { kind: 'keyed', label: 'Table', inputs: [bySubject(result)], operator } }
  }
  const input = keyedInput(result.isTable ? rekeyed(result, statement, context) : result, key, 'arrival', context)
  const label = `Table by ${key.map(printExpression).join(', ')}`
  const names = key.map(bareName)
  return {
    node: { kind: 'keyed', label, inputs: [input], operator: latestRow(subjectOf, deletes) },
    parts: result.parts,
    isTable: true,
    keyColumns: names.every((column) => typeof column === 'string') ? names : undefined,
  }
}
