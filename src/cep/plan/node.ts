import type { Expression } from '../../filters/ast.js'
import type { Evaluator } from '../../filters/evaluator.js'
import type { Emit, KeyedOperator } from '../operator.js'
import type { QueryOptions } from '../options.js'
import type { Row } from '../row.js'
import type { Lineage } from './lineage.js'

/** A plan is a tree of these, with the event types at its leaves. Each `label` is a line of `explain`. */
export type PlanNode = SourceNode | FilterNode | StepNode | UnionNode | KeyedNode

interface SourceNode {
  readonly kind: 'source'
  readonly type: string
}

interface FilterNode {
  readonly kind: 'filter'
  readonly label: string
  readonly input: PlanNode
  readonly test: (row: Row) => boolean
  /** True of every row that passes `test`, and written as a filter on the input's rows, so that it can be pushed down. */
  readonly pushable?: Expression
}

/** Turns each row into any number of rows, with no state. */
export interface StepNode {
  readonly kind: 'step'
  readonly label: string
  readonly input: PlanNode
  readonly apply: (row: Row, emit: Emit) => void
  /** Rewrites a filter on this step's results as one on its input, where that can be done. */
  readonly pushThrough?: (filter: Expression) => Expression | undefined
  /** Set where the input is an earlier statement, built into this one to run without a broker. */
  readonly statement?: { readonly name: string; readonly options: QueryOptions }
  /** Its rows are the changes of a table that another statement keeps. */
  readonly readsTable?: boolean
}

interface UnionNode {
  readonly kind: 'union'
  readonly inputs: readonly PlanNode[]
}

export interface KeyedNode {
  readonly kind: 'keyed'
  readonly label: string
  readonly inputs: readonly KeyedInput[]
  readonly operator: KeyedOperator
  /** For a table over files, where only its final rows are seen. It emits them in `finish`, and with no key, even for no input. */
  readonly finalOperator?: KeyedOperator
  /** How far behind its key's clock the times in a result may be, where that is bounded: a window's size, a join's bound. */
  readonly delayMs?: number
  /** One key's results may come out of time order, by up to `delayMs`. */
  readonly isDisordered?: boolean
  /** What its results call its keys, if not as its input does. */
  readonly keyColumns?: readonly string[]
  /** The columns of its results that hold the same time as their `$time`. Absent if that may be before a match's end. */
  readonly endColumns?: readonly string[]
  /** All its keys go by one clock, because their results are to be compared, as in the top N of each window. */
  readonly sharesClock?: boolean
}

export interface KeyedInput {
  readonly node: PlanNode
  /** Equally many for every input of a node, and compared by `groupKey`. None makes one key of all rows. */
  readonly key: readonly Evaluator<Row>[]
  /** Where the key's value at that place comes from, if that is known. */
  readonly lineageAt?: (place: number) => Lineage | undefined
  readonly keyNames?: readonly string[]
  /**
   * What orders the rows. 'arrival' takes them as they come, and none is late. So does 'table', which `run` loads
   * before the other inputs. A node's inputs are either all ordered by time or all taken as they come, and then the
   * operator's `timeMs` is the stamp (0 in `run`).
   */
  readonly time: TimeColumn | 'arrival' | 'table'
  /** A filter on the input's rows. Those that fail it cannot change the results, so they need not cross the network. */
  readonly relevant?: Expression
}

export interface TimeColumn {
  readonly label: string
  /** The column, where it is no more than one. */
  readonly name?: string
  /** True for `$time`, which is often the arrival stamp, and which rows from a file lack. */
  readonly isEnvelope: boolean
  readonly read: (row: Row) => number | null
}

export function inputsOf(node: PlanNode): readonly PlanNode[] {
  if (node.kind === 'source') return []
  if (node.kind === 'keyed') return node.inputs.map((input) => input.node)
  return node.kind === 'union' ? node.inputs : [node.input]
}

export const isTimed = (node: KeyedNode): boolean => typeof node.inputs[0]!.time !== 'string'

/** The event type that `node` reads, or would in a broker. */
export function typeRead(node: PlanNode): string | undefined {
  if (node.kind === 'source') return node.type
  return node.kind === 'step' ? node.statement?.name : undefined
}
