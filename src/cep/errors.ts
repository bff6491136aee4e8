import { CovercastError } from '../protocol/errors.js'

/** The query needs more than a stated limit. It pauses in a broker, and stops `run`. */
export class QueryLimitError extends CovercastError {
  constructor(message: string) {
    super('query-limit', message)
  }
}

/** What the SQL standard makes a run-time error. It stops `run`; a live query rejects the row and goes on. */
export class QueryRunError extends CovercastError {
  constructor(message: string) {
    super('query-run', message)
  }
}
