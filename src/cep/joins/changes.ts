import type { Expression } from '../../filters/ast.js'
import { groupKey, type Value, valueKey } from '../../filters/values.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Emit, KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { ownFields } from '../plan/lineage.js'
import type { KeyedInput } from '../plan/node.js'
import type { Relation } from '../plan/relation.js'
import { compileOver } from '../plan/scope.js'
import { DELETED, makeRow, PARTIAL, type Row } from '../row.js'
import { bareName } from '../windows/clauses.js'
import { NEVER } from '../windows/window.js'

export const isDeletion = (row: Row): boolean => (row.marks & DELETED) !== 0

/** A table's key as text: a lone value as it is, and several as a JSON array. */
export function subjectOf(key: readonly unknown[]): string {
  const texts = key.map((value) => (value === null ? null : valueKey(value as Value)))
  const [only] = texts
  return texts.length === 1 && only && only[0] !== '[' ? only : JSON.stringify(texts)
}

/** A change to a table, brought about by `cause`. */
export function changeOf(data: unknown, subject: string, cause: Row, deletes: boolean): Row {
  return makeRow(data, { subject, timeMs: cause.timeMs }, (cause.marks & PARTIAL) | (deletes ? DELETED : 0))
}

/** A table as other queries read it in a broker: its changes are events, and anyone can publish under its name. */
export function publishedTable(type: string, keyColumns: readonly string[] | undefined): Relation {
  const apply = (row: Row, emit: Emit) => {
    if (row.subject !== undefined) return emit(row)
    throw new CovercastError('bad_row', `"${type}" is a table; to change it, publish to the type that it is made from`)
  }
  const node = {
    kind: 'step',
    label: `Table ${type}`,
    input: { kind: 'source', type },
    apply,
    readsTable: true,
  } as const
  return { node, parts: [{ trace: ownFields(type) }], isTable: true, keyColumns }
}

/** For operators that answer each row at once and never wait on the clock. */
export const untimed = { deadline: () => NEVER, advance() {}, finish() {} }

/** A table's changes, for an operator that keeps one state for each of its rows. */
export const bySubject = ({ node }: Relation): KeyedInput => ({
  node,
  key: [(row) => row.subject ?? null],
  time: 'arrival',
})

/** Whether `keys` are among the table's key columns (`all` false), or include all of them (`all` true). */
export function usesKeyColumns(table: Relation, keys: readonly Expression[], all: boolean): boolean {
  const { keyColumns, parts } = table
  if (!keyColumns || parts.length !== 1) return false
  const names = keys.map((key) =>
    key.kind === 'path' && key.steps.length === 2 && key.steps[0] === parts[0]!.alias ? key.steps[1] : bareName(key),
  )
  return all
    ? keyColumns.every((name) => names.includes(name))
    : names.every((name) => keyColumns.includes(name as string))
}

/**
 * Prepares a table's changes for an operator keyed by `keys`. A row whose `keys` change is first deleted under its
 * old ones, and a deletion carries the row as it last was.
 */
export function regrouped(table: Relation, keys: readonly Expression[], context: PlanContext): Relation {
  if (keys.length === 0 || usesKeyColumns(table, keys, false)) return table
  const readers = keys.map((key) => compileOver(key, table, context))
  const operator: KeyedOperator<{ key: string | undefined; data: unknown }> = {
    ...untimed,
    create: () => ({ key: undefined, data: undefined }),
    row(state, row, _timeMs, _input, emit) {
      const key = isDeletion(row) ? undefined : groupKey(readers.map((read) => read(row)))
      if (state.key !== undefined && state.key !== key) emit(changeOf(state.data, row.subject!, row, true))
      state.key = key
      state.data = row.data
      if (key !== undefined) emit(row)
    },
    isIdle: (state) => state.key === undefined,
  }
  return { ...table, node: { kind: 'keyed', label: 'Follow changes of key', inputs: [bySubject(table)], operator } }
}

/** The rows of a table that share a key, by subject. The latest to change is last. */
export type Members = Map<string, Row>

export function applyChange(members: Members, change: Row): void {
  members.delete(change.subject!)
  if (!isDeletion(change)) members.set(change.subject!, change)
}
