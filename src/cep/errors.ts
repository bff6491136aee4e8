import { CovercastError } from '../protocol/errors.js'
import { byteSize } from '../protocol/size.js'
import type { Row } from './row.js'

/** The query needs more than a stated limit. It pauses in a broker, and stops `run`. */
export class QueryLimitError extends CovercastError {
  constructor(message: string) {
    super('query_limit', message)
  }
}

/** What the SQL standard makes a run-time error. It stops `run`; a live query rejects the row and goes on. */
export class QueryRunError extends CovercastError {
  constructor(message: string) {
    super('query_run', message)
  }
}

/** With no row, the fault is put down to the one in hand. */
export type RowFault = readonly [row: Row | undefined, problem: unknown]

/** Thrown by an operator that has gone on past faults, which may lie in rows that it was given earlier. */
export class RowFaults extends CovercastError {
  constructor(readonly faults: readonly RowFault[]) {
    super('row_faults', 'Some rows could not be used')
  }
}

/** Each row that `problem` is about, with what is wrong with it. */
export function faultsIn(row: Row, problem: unknown): (readonly [Row, unknown])[] {
  if (!(problem instanceof RowFaults)) return [[row, problem]]
  return problem.faults.flatMap(([own, cause]) => faultsIn(own ?? row, cause))
}

export function stateLimitError(bytes: number, limitBytes: number, keys: number): QueryLimitError {
  const size = `${byteSize(bytes)} for ${keys} ${keys === 1 ? 'key' : 'keys'}`
  return new QueryLimitError(
    `the query's state has reached ${size}, past its max_state of ${byteSize(limitBytes)}; ` +
      'raise max_state, or keep less, with fewer keys or a shorter window',
  )
}
