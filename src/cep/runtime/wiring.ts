import { groupKey, valueKey } from '../../filters/values.js'
import type { Emit } from '../operator.js'
import type { QueryOptions } from '../options.js'
import { inputsOf, type KeyedInput, type KeyedNode, type PlanNode } from '../plan/node.js'
import type { Row } from '../row.js'

/** Reports a row that the query cannot use. It throws the error again if that is one which stops the query. */
export type Reject = (row: Row, problem: unknown) => void

/** Runs one keyed node of a plan. */
export interface Stage {
  /** Opens one way into the stage, for rows of that input which stem from `types`. An input that is a union has several. */
  lane(input: number, types: readonly string[]): Emit
}

interface Wiring<S> {
  /** Where to send the rows of each event type. */
  readonly entries: Map<string, Emit>
  /** Each comes before those that it feeds. */
  readonly stages: S[]
}

type Outlet = (types: readonly string[]) => Emit

export function typesOf(node: PlanNode): string[] {
  return node.kind === 'source' ? [node.type] : [...new Set(inputsOf(node).flatMap(typesOf))]
}

/** Turns a plan into a chain of plain calls from each event type to `output`. */
export function wire<S extends Stage>(
  root: PlanNode,
  rootOptions: QueryOptions,
  output: Emit,
  reject: Reject,
  createStage: (node: KeyedNode, options: QueryOptions, emit: Emit) => S,
): Wiring<S> {
  const entries = new Map<string, Emit>()
  const stages: S[] = []
  const connect = (node: PlanNode, options: QueryOptions, outlet: Outlet): void => {
    if (node.kind === 'source') {
      entries.set(node.type, both(entries.get(node.type), guarded(outlet([node.type]), reject)))
    } else if (node.kind === 'union') {
      for (const input of node.inputs) connect(input, options, outlet)
    } else if (node.kind === 'filter') {
      connect(node.input, options, (types) => filtering(node.test, outlet(types)))
    } else if (node.kind === 'step') {
      connect(node.input, node.statement?.options ?? options, (types) => stepping(node.apply, outlet(types)))
    } else {
      const stage = createStage(node, options, guarded(outlet(typesOf(node)), reject))
      // A row that takes two ways to this stage goes the longer one first, bringing out the earlier results that wait there.
      const longestFirst = [...node.inputs.entries()].sort(([, a], [, b]) => depthOf(b.node) - depthOf(a.node))
      for (const [at, input] of longestFirst) connect(input.node, options, (types) => stage.lane(at, types))
      stages.push(stage)
    }
  }
  connect(root, rootOptions, () => output)
  return { entries, stages }
}

const depthOf = (node: PlanNode): number => Number(node.kind === 'keyed') + Math.max(0, ...inputsOf(node).map(depthOf))

function both(first: Emit | undefined, second: Emit): Emit {
  if (!first) return second
  return (row) => {
    first(row)
    second(row)
  }
}

function guarded(next: Emit, reject: Reject): Emit {
  return (row) => {
    try {
      next(row)
    } catch (error) {
      reject(row, error)
    }
  }
}

function filtering(test: (row: Row) => boolean, next: Emit): Emit {
  return (row) => {
    if (test(row)) next(row)
  }
}

function stepping(apply: (row: Row, emit: Emit) => void, next: Emit): Emit {
  return (row) => apply(row, next)
}

/** What tells an input's keys apart. */
export function keyReader({ key }: KeyedInput): (row: Row) => string {
  const [only] = key
  if (!only) return () => ''
  return key.length === 1 ? (row) => valueKey(only(row)) : (row) => groupKey(key.map((part) => part(row)))
}

export const unreadableTime = (label: string): string => `its time, ${label}, is missing or is not a time`
