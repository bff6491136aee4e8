import { messageOf } from '../../protocol/errors.js'
import { faultsIn, QueryLimitError, QueryRunError, stateLimitError } from '../errors.js'
import { withFinalRowsOnly } from '../joins/final-rows.js'
import type { Plan } from '../plan/statement.js'
import { resultData } from '../results.js'
import { DELETED, type Row } from '../row.js'
import { FileStage, OutOfOrder } from './file-stage.js'
import { type Batches, type RunInput, type RunInputs, type RunListener, rejection, runRow } from './run-input.js'
import { wire } from './wiring.js'

/** Yielded when a run starts again: the results so far no longer count. */
export const RESTART = Symbol('restart')

/**
 * Runs a plan over whole inputs. It takes rows as they come, in flat memory, for as long as they are in time order;
 * when some stage finds that they are not, it reads the inputs again and that stage sorts.
 */
export async function* runOverFiles(
  plan: Plan,
  inputs: RunInputs,
  listener: RunListener,
): AsyncGenerator<unknown[] | typeof RESTART> {
  const sorting = new Set<number>()
  for (;;) {
    const pass = new Pass(plan, sorting, listener)
    try {
      return yield* pass.run(inputs)
    } catch (error) {
      if (!(error instanceof OutOfOrder)) throw error
      sorting.add(pass.stages.indexOf(error.stage))
      yield RESTART
    }
  }
}

interface Reader {
  readonly type: string
  readonly input: RunInput
  readonly batches: AsyncIterator<readonly unknown[]>
  count: number
}

async function* reading(batches: Batches): AsyncGenerator<readonly unknown[]> {
  yield* batches
}

class Pass {
  readonly stages: FileStage[]
  private readonly entries: Map<string, (row: Row) => void>
  private readonly table = new Map<string | undefined, Row>()
  private results: unknown[] = []
  private lastRejected: Row | undefined
  private rowsUntilMeasure = 0

  constructor(
    private readonly plan: Plan,
    sorting: ReadonlySet<number>,
    { onReject, shelve }: RunListener,
  ) {
    const reject = (inHand: Row, thrown: unknown) => {
      for (const [row, problem] of faultsIn(inHand, thrown)) {
        if (problem instanceof OutOfOrder || problem instanceof QueryLimitError || problem instanceof QueryRunError) {
          throw problem
        }
        if (row !== this.lastRejected) onReject?.(...rejection(row, messageOf(problem)))
        this.lastRejected = row
      }
    }
    const output = (row: Row) => this.collect(row)
    const wiring = wire(
      withFinalRowsOnly(plan.result.node),
      plan.options,
      output,
      reject,
      (node, _, emit) => new FileStage(node, emit, reject),
    )
    this.entries = wiring.entries
    this.stages = wiring.stages
    for (const stage of this.stages) stage.awaitSlowResults(this.stages)
    for (const at of sorting) this.stages[at]!.sortAll(shelve)
  }

  async *run(inputs: RunInputs): AsyncGenerator<unknown[]> {
    const readers = [...this.entries.keys()].map((type): Reader => {
      return { type, input: inputs[type]!, batches: reading(inputs[type]!.open()), count: 0 }
    })
    const ended = new Set<string>()
    try {
      while (readers.length > 0) {
        const reader = this.nextToRead(readers)
        const { done, value } = await reader.batches.next()
        if (done) {
          ended.add(readers.pop()!.type)
          for (const stage of this.stages) while (stage.typesEnded(ended)) yield* this.takeResults()
        } else this.push(reader, value)
        yield* this.takeResults()
      }
      if (this.table.size > 0) yield [...this.table.values()].map(resultData)
    } finally {
      for (const { batches } of readers) await batches.return?.()
    }
  }

  private takeResults(): unknown[][] {
    const { results } = this
    this.results = []
    return results.length > 0 ? [results] : []
  }

  /** Prefers the type that a join has awaited longest, so that its other side does not pile up. Moves it to the end. */
  private nextToRead(readers: Reader[]): Reader {
    const awaited = this.stages.flatMap((stage) => stage.awaited())
    const at = readers.findIndex(({ type }) => awaited.includes(type))
    // With nothing awaited, one input is read to its end before the next, whatever the sizes of their batches.
    if (at >= 0) readers.push(...readers.splice(at, 1))
    return readers.at(-1)!
  }

  private push(reader: Reader, batch: readonly unknown[]): void {
    const { type, input } = reader
    const entry = this.entries.get(type)!
    for (const data of batch) entry(runRow(data, type, reader.count++, input))
    this.checkSize(batch.length)
  }

  /** A table is shown as it stands at the end. */
  private collect(row: Row): void {
    if (!this.plan.result.isTable) this.results.push(resultData(row))
    else if (row.marks & DELETED) this.table.delete(row.subject)
    else this.table.set(row.subject, row)
  }

  private checkSize(rows: number): void {
    const { maxStateBytes } = this.plan.options
    this.rowsUntilMeasure -= rows
    if (maxStateBytes === undefined || this.rowsUntilMeasure > 0) return
    const bytes = this.stages.reduce((sum, stage) => sum + stage.measureBytes(), 0)
    const keys = this.stages.reduce((sum, stage) => sum + stage.keyCount, 0)
    if (bytes > maxStateBytes) throw stateLimitError(bytes, maxStateBytes, keys)
    // Measuring takes time in step with the state, so a larger one is measured less often.
    this.rowsUntilMeasure = bytes / 100
  }
}
