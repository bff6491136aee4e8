import type { Value } from '../../filters/values.js'
import type { Row } from '../row.js'
import type { Aggregate, Fold } from './aggregate.js'
import type { BoundAggregate } from './call.js'

/** One state for each aggregate of a SELECT. */
export type States = unknown[]

/** The aggregates of one SELECT, which take each row together. */
export class AggregateGroup {
  readonly aggregates: readonly Aggregate[]
  /** Whether rows must be added in time order. */
  readonly ordered: boolean
  private readonly folds: readonly Fold[]
  private readonly readers: readonly ((row: Row) => unknown)[]
  private readonly inputs: unknown[]

  /** `merged` says whether states will be merged, as they are where windows overlap. */
  constructor(calls: readonly BoundAggregate<Row>[], merged: boolean) {
    this.aggregates = calls.map(({ aggregate }) => aggregate)
    this.ordered = this.aggregates.some(({ ordered }) => ordered)
    this.folds = this.aggregates.map((aggregate) => (merged ? aggregate : (aggregate.unmerged ?? aggregate)))
    this.readers = calls.map(({ read }) => read)
    this.inputs = calls.map(() => undefined)
  }

  /** Evaluates all arguments and changes nothing, so that an error leaves no row half added. Good until the next call. */
  read(row: Row): readonly unknown[] {
    const { readers, inputs } = this
    for (let i = 0; i < readers.length; i++) inputs[i] = readers[i]!(row)
    return inputs
  }

  create(): States {
    return this.folds.map((fold) => fold.create())
  }

  add(states: States, inputs: readonly unknown[], timeMs?: number): States {
    const { folds } = this
    for (let i = 0; i < folds.length; i++) {
      if (inputs[i] !== undefined) states[i] = folds[i]!.add(states[i], inputs[i], timeMs)
    }
    return states
  }

  /** New states; the two given stay as they are. */
  merged(older: States, newer: States): States {
    return this.aggregates.map((aggregate, i) => aggregate.merge(aggregate.copy(older[i]), newer[i]))
  }

  results(states: States): Value[] {
    return this.folds.map((fold, i) => fold.result(states[i]))
  }
}
