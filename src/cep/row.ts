import type { Envelope } from '../protocol/envelope.js'

/** The row replaces an earlier result for the same window. Other queries treat it as late. */
export const REVISION = 1
/** The row was emitted without waiting any longer for a log that is cut off. */
export const PARTIAL = 2
/** The row shows a window that is still open. Other queries ignore it. */
export const EARLY = 4
/** The row removes its key from a table. */
export const DELETED = 8

interface RowEnvelope extends Omit<Envelope, 'id'> {
  /** A number where it is only the row's place in its input, which costs nothing to make. */
  readonly id?: string | number
}

/**
 * An event or a result on its way through a query: plain data that is never changed, so operators keep and share it freely.
 * A change to a table has the table's key, as text, in `subject`.
 */
export interface Row extends RowEnvelope {
  readonly data: unknown
  readonly marks: number
}

/** Every row is built here, so that all have one shape and reading them stays fast. */
export function makeRow(data: unknown, envelope: RowEnvelope, marks: number): Row {
  const { timeMs, type, subject, source, id } = envelope
  return { data, marks, timeMs, type, subject, source, id }
}

/** A new result, whose `$time` is that of its last row, its window's end or its deadline. */
export const resultRow = (data: unknown, timeMs: number, marks = 0): Row => makeRow(data, { timeMs }, marks)

/** The same event with other columns. */
export const withData = (row: Row, data: unknown): Row => makeRow(data, row, row.marks)
