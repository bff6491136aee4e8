import { type RowFault, RowFaults } from '../errors.js'
import type { Row } from '../row.js'
import { RowBuffer } from './row-buffer.js'

export type Cells = readonly unknown[]

/** What DEFINE and MEASURES are evaluated on. A query has one, which is moved from row to row and key to key. */
export class Cursor {
  rows = new RowBuffer(0)
  position = 0
  row!: Row
  /** The variable that the row is being tried as. */
  variable = 0
  /** The row is being taken inside `{- -}`. */
  isExcluded = false
  /** The registers for the rows of the match before this one in DEFINE, and up to this one in MEASURES. */
  cells: Cells = []
  /** The registers for the whole match, in MEASURES. */
  finalCells: Cells = []
  matchNumber = 0
  /** NEXT has asked for a row that is yet to come, so whatever was worked out must be done again later. */
  isStarved = false
  /** Errors are kept until the matcher is in a state to go on from. */
  private readonly faults: RowFault[] = []
  /** A row may be tried many times, and is reported once. */
  private readonly reported = new WeakSet<Row>()

  moveTo(rows: RowBuffer, position: number): void {
    this.rows = rows
    this.position = position
    this.row = rows.rowAt(position)
  }

  /** The row `offset` places after this one, if there is one. */
  peek(offset: number): Row | undefined {
    const { rows } = this
    const position = this.position + offset
    if (position < rows.end) return position < rows.start ? undefined : rows.rowAt(position)
    if (!rows.isComplete) this.isStarved = true
    return undefined
  }

  failRow(error: unknown): void {
    if (this.isStarved || this.reported.has(this.row)) return
    this.reported.add(this.row)
    this.faults.push([this.row, error])
  }

  failMatch(error: unknown): void {
    this.faults.push([undefined, error])
  }

  throwFaults(): void {
    if (this.faults.length > 0) throw new RowFaults(this.faults.splice(0))
  }
}
