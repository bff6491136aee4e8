import type { Expression } from '../../filters/ast.js'
import { pathReader } from '../../filters/paths.js'
import { errorAt } from '../../filters/source.js'
import { mapChildren, nodesOf } from '../../filters/tree.js'
import { type Row, withData } from '../row.js'
import type { Column, SelectItem, Star } from '../sql/ast.js'
import type { PlanContext } from './context.js'
import { throughSelect } from './lineage.js'
import type { Part, Relation, Selection } from './relation.js'
import { asFilter, compileOver } from './scope.js'

type Fields = Record<string, unknown>

interface Projector {
  /** Unknown if a star passes on the fields of raw events. */
  readonly columns: string[] | undefined
  project(row: Row): Fields
}

/** One result column, or all the fields of a raw event. */
type Output = { readonly name: string; readonly read: (row: Row) => unknown } | { readonly spread: Part }

export function setField(fields: Fields, name: string, value: unknown): void {
  if (name !== '__proto__') fields[name] = value
  else Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true })
}

/** Where a star brings a name that is taken, as `ts` from both sides of a join, the later one is `alias.ts`. */
const nameBeside = (part: Part, name: string): string | undefined =>
  part.alias === undefined ? undefined : `${part.alias}.${name}`

function starParts(star: Star, relation: Relation, context: PlanContext): readonly Part[] {
  const parts = relation.parts.filter((part) => star.of === undefined || part.alias === star.of)
  if (parts.length === 0) throw errorAt(context.source, star.start, `nothing in FROM is called "${star.of}"`)
  if (parts.some((part) => !part.columns)) context.readsWholeRows()
  return parts
}

function starOutputs(part: Part, taken: Set<string>, written: ReadonlySet<string>): Output[] {
  const { columns, pick = (row: Row) => row } = part
  if (!columns) return [{ spread: part }]
  return columns.flatMap((column) => {
    const name = taken.has(column) ? nameBeside(part, column) : column
    if (name === undefined || written.has(column)) return []
    taken.add(name)
    const read = pathReader([column])
    return [{ name, read: (row: Row) => read(pick(row)?.data) }]
  })
}

function writtenNames(items: readonly SelectItem[], context: PlanContext): Set<string> {
  const names = new Set<string>()
  for (const item of items) {
    if (item.kind === 'star') continue
    if (names.has(item.name)) {
      throw errorAt(context.source, item.start, `two columns are called "${item.name}"; rename one with AS`)
    }
    names.add(item.name)
  }
  return names
}

/** The columns of USING come ahead of a bare star's others, once, from whichever side has a row. */
function withSharedColumns(items: readonly SelectItem[], { parts }: Relation): SelectItem[] {
  const isWritten = (name: string) => items.some((item) => item.kind === 'column' && item.name === name)
  const names = [...new Set(parts.flatMap(({ shared = [] }) => shared))].filter((name) => !isWritten(name))
  return items.flatMap((item) => {
    if (item.kind === 'column' || item.of !== undefined) return item
    const { start } = item
    const columnOf = (name: string): Column => {
      return { kind: 'column', start, name, expression: { kind: 'path', steps: [name], start, end: start } }
    }
    return [...names.map(columnOf), item]
  })
}

/** Builds result data from `items`. A column that is written out replaces one of the same name from a star. */
export function projector(selected: readonly SelectItem[], relation: Relation, context: PlanContext): Projector {
  const items = withSharedColumns(selected, relation)
  const written = writtenNames(items, context)
  const taken = new Set<string>()
  const outputs = items.flatMap((item): Output[] =>
    item.kind === 'column'
      ? [{ name: item.name, read: compileOver(item.expression, relation, context) }]
      : starParts(item, relation, context).flatMap((part) => starOutputs(part, taken, written)),
  )
  const fixed = outputs.filter((output) => 'name' in output)
  if (fixed.length < outputs.length) return { columns: undefined, project: openProjection(outputs, taken, written) }
  const columns = fixed.map(({ name }) => name)
  const readers = fixed.map(({ read }) => read)
  // Copying a template is quicker than growing an object, and makes `__proto__` an ordinary field.
  const template: Fields = Object.fromEntries(columns.map((name) => [name, null]))
  return {
    columns,
    project(row) {
      const fields = { ...template }
      for (let at = 0; at < readers.length; at++) fields[columns[at]!] = readers[at]!(row)
      return fields
    },
  }
}

function openProjection(outputs: readonly Output[], taken: ReadonlySet<string>, written: ReadonlySet<string>) {
  const spread = (fields: Fields, part: Part, data: unknown) => {
    if (data === undefined) return
    const isObject = typeof data === 'object' && data !== null && !Array.isArray(data)
    for (const [field, value] of isObject ? Object.entries(data) : [['$data', data] as const]) {
      const name = taken.has(field) || Object.hasOwn(fields, field) ? nameBeside(part, field) : field
      if (name !== undefined && !written.has(field)) setField(fields, name, value)
    }
  }
  return (row: Row): Fields => {
    const fields: Fields = {}
    for (const output of outputs) {
      if ('name' in output) setField(fields, output.name, output.read(row))
      else spread(fields, output.spread, output.spread.pick ? output.spread.pick(row)?.data : row.data)
    }
    return fields
  }
}

/** The result of a SELECT, as a relation with one unnamed part. */
export function projected({ relation, items }: Selection, context: PlanContext): Relation {
  const [first] = items
  if (items.length === 1 && first?.kind === 'star' && relation.parts.length === 1) {
    const { columns, pick, trace } = starParts(first, relation, context)[0]!
    if (!pick) return { ...relation, parts: [{ columns, trace }] }
  }
  const { columns, project } = projector(items, relation, context)
  const written = items.filter((item) => item.kind === 'column')
  const starred = items.flatMap((item) => (item.kind === 'star' ? starParts(item, relation, context) : []))
  const origins = new Map(written.map(({ name, expression }) => [name, asFilter(expression, relation, context)]))
  return {
    node: {
      kind: 'step',
      label: `Select ${columns?.join(', ') ?? '*'}`,
      input: relation.node,
      apply: (row, emit) => emit(withData(row, project(row))),
      pushThrough: (filter) => overInput(filter, origins),
    },
    parts: [{ columns, trace: throughSelect(items, starred, relation, context) }],
    isTable: relation.isTable,
    keyColumns: renamedKey(relation, items, written),
  }
}

/** Only columns that are plain copies are followed: a computed time, say, compares otherwise than its text. */
function overInput(filter: Expression, origins: Map<string, Expression | undefined>): Expression | undefined {
  const originOf = (step: unknown) => origins.get(step as string)
  if (nodesOf(filter).some((node) => node.kind === 'path' && originOf(node.steps[0])?.kind !== 'path')) return undefined
  const rewrite = (node: Expression): Expression => {
    const origin = node.kind === 'path' ? originOf(node.steps[0]) : undefined
    if (node.kind !== 'path' || origin?.kind !== 'path') return mapChildren(node, rewrite)
    return { ...origin, steps: [...origin.steps, ...node.steps.slice(1)] }
  }
  return rewrite(filter)
}

function renamedKey(relation: Relation, items: readonly SelectItem[], written: readonly Column[]) {
  const hasStar = items.some((item) => item.kind === 'star' && item.of === undefined)
  const isCopyOf = ({ expression }: Column, key: string) =>
    expression.kind === 'path' &&
    expression.steps.at(-1) === key &&
    (expression.steps.length === 1 ||
      (expression.steps.length === 2 &&
        relation.parts.length === 1 &&
        relation.parts[0]!.alias === expression.steps[0]))
  const names = relation.keyColumns?.map(
    (key) =>
      written.find((column) => isCopyOf(column, key))?.name ??
      (hasStar && !written.some(({ name }) => name === key) ? key : undefined),
  )
  return names?.every((name) => name !== undefined) ? names : undefined
}
