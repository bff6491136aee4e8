import { say } from '../terminal.js'

const SHOWN_IN_FULL = 5
const LONGEST_HOLD_MS = 1000
/** The part of a reason that differs from row to row: a value in quotes, or a number. */
const PARTICULARS = /"(?:[^"\\]|\\.)*(?:"|…)|\d+/g

interface Stretch {
  readonly file: string
  readonly kind: string
  rows: number
  lastLine: number
  /** How many of its last rows are yet to be reported. */
  held: number
}

/**
 * Reports bad rows, each by its line. One wrong flag spoils every row of a file, so where line after line is bad in the
 * same way, the first few are given in full and the rest as a range.
 */
export class BadRows {
  count = 0
  private stretch?: Stretch
  private timer?: NodeJS.Timeout

  constructor(private readonly report: (message: string) => void = say) {}

  add(file: string, line: number, reason: string): void {
    this.count++
    const kind = reason.replace(PARTICULARS, '')
    if (this.stretch?.file !== file || this.stretch.kind !== kind || this.stretch.lastLine !== line - 1) {
      this.flush()
      this.stretch = { file, kind, rows: 0, lastLine: line, held: 0 }
    }
    this.stretch.lastLine = line
    if (++this.stretch.rows <= SHOWN_IN_FULL) this.report(`${file}: line ${line}: ${reason}`)
    // A live stream may never end the stretch.
    else if (this.stretch.held++ === 0) this.timer = setTimeout(() => this.flush(), LONGEST_HOLD_MS).unref()
  }

  /** For a row that has no line, such as one that a query derived. */
  addUnplaced(place: string, reason: string): void {
    this.count++
    this.flush()
    this.stretch = undefined
    this.report(`${place}: ${reason}`)
  }

  flush(): void {
    clearTimeout(this.timer)
    if (!this.stretch?.held) return
    const { file, lastLine, held } = this.stretch
    this.stretch.held = 0
    this.report(`${file}: ${held > 1 ? `lines ${lastLine - held + 1} to` : 'line'} ${lastLine}: likewise`)
  }
}
