import type { Row } from '../row.js'

/** One key's recent rows, found by position: the key's first row ever is at 0. */
export class RowBuffer {
  /** The positions held are from `start` up to, but not including, `end`. */
  start: number
  end: number
  /** The input has ended. */
  isComplete = false
  /** Rings, whose size is a power of two. */
  private rows: (Row | undefined)[] = [undefined, undefined, undefined, undefined]
  private times = [Number.NaN, Number.NaN, Number.NaN, Number.NaN]
  private mask = 3

  constructor(start: number) {
    this.start = start
    this.end = start
  }

  rowAt(position: number): Row {
    return this.rows[position & this.mask]!
  }

  timeAt(position: number): number {
    return this.times[position & this.mask]!
  }

  push(row: Row, timeMs: number): void {
    if (this.end - this.start > this.mask) this.resize(this.rows.length * 2)
    const slot = this.end++ & this.mask
    this.rows[slot] = row
    this.times[slot] = timeMs
  }

  releaseBefore(position: number): void {
    while (this.start < position) this.rows[this.start++ & this.mask] = undefined
    if (this.end - this.start < this.mask >> 5) this.resize(this.rows.length / 8)
  }

  private resize(size: number): void {
    const rows = new Array<Row | undefined>(size).fill(undefined)
    const times = new Array<number>(size).fill(Number.NaN)
    for (let position = this.start; position < this.end; position++) {
      rows[position & (size - 1)] = this.rowAt(position)
      times[position & (size - 1)] = this.timeAt(position)
    }
    this.rows = rows
    this.times = times
    this.mask = size - 1
  }
}
