import type { Row } from '../row.js'

/** This many rows are always kept back, which absorbs disorder for which no bound is known, such as a pattern's. */
const KEPT_ROWS = 4096

export interface TimedRow {
  readonly row: Row
  readonly timeMs: number
}

/** Sorts rows that are out of order by at most `slackMs`, in memory to match. Ties keep their order. */
export class Reordering {
  private readonly rows: TimedRow[] = []
  private sortAtRows = 2 * KEPT_ROWS

  constructor(
    private readonly slackMs: number,
    /** No row yet to come is expected before this, however far back that is. */
    private readonly owedMs: () => number = () => Infinity,
  ) {}

  /** Now and then returns the rows that no later one should come before. */
  add(row: TimedRow): TimedRow[] | undefined {
    const { rows } = this
    if (rows.push(row) < this.sortAtRows) return undefined
    this.sort()
    const sureMs = Math.min(rows.at(-1)!.timeMs - this.slackMs, this.owedMs())
    const sure = rows.splice(
      0,
      Math.min(rows.findLastIndex(({ timeMs }) => timeMs <= sureMs) + 1, rows.length - KEPT_ROWS),
    )
    this.sortAtRows = 2 * rows.length
    return sure
  }

  rest(): TimedRow[] {
    this.sort()
    return this.rows.splice(0)
  }

  private sort(): void {
    this.rows.sort((a, b) => a.timeMs - b.timeMs)
  }
}
