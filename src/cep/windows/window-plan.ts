import type { Expression } from '../../filters/ast.js'
import { printExpression } from '../../filters/printer.js'
import { errorAt } from '../../filters/source.js'
import { nodesOf } from '../../filters/tree.js'
import type { Value } from '../../filters/values.js'
import { formatTime } from '../../protocol/time.js'
import type { BoundAggregate } from '../aggregates/call.js'
import { collecting } from '../aggregates/collecting.js'
import { AggregateGroup } from '../aggregates/group.js'
import type { KeyedOperator } from '../operator.js'
import type { PlanContext } from '../plan/context.js'
import { keyedInput } from '../plan/inputs.js'
import { throughColumns } from '../plan/lineage.js'
import type { KeyedNode, PlanNode } from '../plan/node.js'
import { type Relation, within } from '../plan/relation.js'
import { makeRow, type Row } from '../row.js'
import type { FunctionFrom, Select } from '../sql/ast.js'
import { countWindows } from './by-count.js'
import { timeWindows } from './by-time.js'
import { BOUNDS, boundNamed, type Clauses, expressionsOf, isGroupAggregate } from './clauses.js'
import { dataBuilder, type Grouping } from './grouping.js'
import { sessionWindows } from './session.js'
import type { WindowShape } from './shape.js'
import { NEVER, type WindowSpec } from './window.js'

const REMEMBERED_BOUNDS = 1024

/** A SELECT from TUMBLE, HOP or SESSION. */
export interface Windowed {
  readonly select: Select
  readonly from: FunctionFrom
  readonly shape: WindowShape
  readonly input: Relation
}

/** One result for each key and window. */
export function planWindowGroups(windowed: Windowed, grouping: Grouping, context: PlanContext): Clauses {
  refuseBoundsOfRows(windowed, grouping.keys, context)
  const columns = [...grouping.keyColumns, ...grouping.aggregateColumns, ...BOUNDS]
  const build = dataBuilder(columns)
  const bounds = boundsFormatter(expressionsOf(grouping.clauses).flatMap(nodesOf).map(boundNamed))
  const dataOf: WindowSpec['dataOf'] = (key, results, startMs, endMs) => build(key, results, bounds(startMs, endMs))
  const node = windowNode(windowed, grouping.keys, grouping.aggregates, dataOf, context)
  const trace = throughColumns(grouping.keyColumns, grouping.keys, windowed.input, context)
  return { ...grouping.clauses, relation: { node, parts: [{ columns, trace }], isTable: false } }
}

interface RowInWindow {
  readonly row: Row
  readonly bounds: Row
}

/** With no grouping, each window's rows themselves come at its close, with its bounds beside them. */
export function planWindowRows(windowed: Windowed, context: PlanContext): Relation {
  const { input, shape } = windowed
  const repeatsRows = shape.kind !== 'session' && shape.grid.overlaps
  const rows = { aggregate: collecting((all) => all as Value), read: (row: Row) => row }
  const build = dataBuilder(BOUNDS)
  const bounds = boundsFormatter(BOUNDS)
  const dataOf: WindowSpec['dataOf'] = (_key, [all], startMs, endMs) => [all, build(bounds(startMs, endMs))]
  const node: PlanNode = {
    kind: 'step',
    label: 'Each row of the window',
    input: { ...windowNode(windowed, [], [rows], dataOf, context), isDisordered: repeatsRows },
    apply(window, emit) {
      const [all, data] = window.data as [Row[], unknown]
      const bounds = makeRow(data, window, 0)
      for (const row of all) emit(makeRow({ row, bounds }, { ...row, timeMs: window.timeMs }, window.marks))
    },
  }
  const own = { alias: input.parts[0]!.alias, columns: BOUNDS, pick: (row: Row) => (row.data as RowInWindow).bounds }
  return { node, parts: [own, ...within(input.parts, (row) => (row.data as RowInWindow).row)], isTable: false }
}

function windowNode(
  { select, from, shape, input }: Windowed,
  keys: readonly Expression[],
  aggregates: readonly BoundAggregate<Row>[],
  dataOf: WindowSpec['dataOf'],
  context: PlanContext,
): KeyedNode {
  const group = new AggregateGroup(aggregates, shape.kind !== 'session' && shape.grid.overlaps)
  const spec = { group, dataOf, updatesEveryMs: select.emitUpdates ? (select.emitUpdates.everyMs ?? 0) : NEVER }
  const args = from.args.map(({ expression, rows }) => printExpression(expression) + (rows ? ' ROWS' : ''))
  return {
    kind: 'keyed',
    label: `${from.name}(${args.join(', ')})${keys.length > 0 ? ` by ${keys.map(printExpression).join(', ')}` : ''}`,
    inputs: [keyedInput(input, keys, shape.time, context)],
    operator: operatorOf(shape, spec, select, context),
    delayMs: delayOf(shape),
    keyColumns: keys.map((key) => {
      const text = printExpression(key)
      const item = select.items.find((each) => each.kind === 'column' && printExpression(each.expression) === text)
      return item?.kind === 'column' ? item.name : text
    }),
    endColumns: select.items.flatMap((item) =>
      item.kind === 'column' && boundNamed(item.expression) === 'window_end' ? item.name : [],
    ),
  }
}

/** How long after its start a window may close. A session with no maximum length can only say how long after its end. */
function delayOf(shape: WindowShape): number | undefined {
  if (shape.kind === 'session') return shape.maxLengthMs < NEVER ? shape.maxLengthMs : shape.gapMs
  return shape.kind === 'time' ? shape.grid.end(0) - shape.grid.start(0) : undefined
}

function operatorOf(shape: WindowShape, spec: WindowSpec, { emitEmpty }: Select, context: PlanContext): KeyedOperator {
  if (shape.kind === 'time') return timeWindows(spec, shape.grid, emitEmpty ? (emitEmpty.forMs ?? NEVER) : 0)
  if (emitEmpty) throw errorAt(context.source, emitEmpty.start, 'sessions and windows of ROWS are never empty')
  return shape.kind === 'session'
    ? sessionWindows(spec, shape.gapMs, shape.maxLengthMs)
    : countWindows(spec, shape.grid)
}

/** Writing a time costs more than closing a window, so only `wanted` bounds are written, and keys share the text. */
function boundsFormatter(wanted: readonly unknown[]): (startMs: number, endMs: number) => unknown[] {
  const texts = new Map<number, string>()
  const textOf = (ms: number) => {
    if (texts.size > REMEMBERED_BOUNDS) texts.clear()
    return texts.get(ms) ?? texts.set(ms, formatTime(ms)).get(ms)
  }
  const [hasStart, hasEnd] = BOUNDS.map((name) => wanted.includes(name))
  return (startMs, endMs) => [hasStart ? textOf(startMs) : null, hasEnd ? textOf(endMs) : null]
}

/** Rows are aggregated before they are given their windows, so these names would quietly read as NULL. */
function refuseBoundsOfRows({ select, shape, input }: Windowed, keys: readonly Expression[], context: PlanContext) {
  const inputHasBounds =
    (shape.time && boundNamed(shape.time)) ||
    input.parts.some(({ columns }) => BOUNDS.some((name) => columns?.includes(name)))
  if (inputHasBounds) return
  const calls = expressionsOf({ ...select, relation: input })
    .flatMap(nodesOf)
    .filter((node) => isGroupAggregate(node, context))
  const bound = [...keys, ...calls].flatMap(nodesOf).find(boundNamed)
  if (!bound) return
  const reason = `${printExpression(bound)} belongs to the whole window; use it by itself, outside aggregates`
  throw errorAt(context.source, bound.start, reason)
}
