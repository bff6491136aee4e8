import { type DateOrder, DateReader, dateOfSerial, looksLikeDate } from './dates.js'
import { type DecimalMark, isPlainNumber, numberIn } from './numbers.js'
import { FileError, type Note, type ReadOptions } from './row.js'

/** Turns a cell that is not empty into JSON. */
export type CellWriter = (cell: string) => string

interface Example {
  readonly line: number
  readonly cell: string
}

const WITH_UNIT = /^(?:\p{Sc} ?[-−]?\d[\d.,]*|[-−]?\d[\d.,]*(?: ?[%\p{Sc}]| ?°.?| [\p{L}/]{1,4}))$/u
const readers = { dmy: new DateReader('dmy'), mdy: new DateReader('mdy') }

/** What the cells of one column have shown about it. A column has one kind, so that `007` and `100` stay alike. */
export class Column {
  cells = 0
  numbers = 0
  dates = 0
  withUnit = 0
  /** Whether all its numbers are in the range of spreadsheets' day numbers for recent dates. */
  dayNumbers = true
  /** The first cell that is no number under either decimal mark. */
  text?: Example
  /** The first cell that is a number under only this mark, or a date in only this order. */
  readonly only: { [Reading in DecimalMark | DateOrder]?: Example } = {}
  /** The first cells whose value depends on the mark, or on the order. */
  unclearNumber?: Example
  unclearDate?: Example

  constructor(readonly name: string) {}

  see(cell: string, line: number): void {
    this.cells++
    if (this.dayNumbers) this.dayNumbers = /^[345]\d,?\d{3}([.,]\d+)?$/.test(cell)
    if (isPlainNumber(cell) && (this.only.point || !cell.includes('.'))) this.numbers++
    else if (this.only.comma && numberIn(cell, 'comma')) this.numbers++
    else if (!/\d|[０-９]/.test(cell)) this.text ??= { line, cell }
    else if (looksLikeDate(cell)) this.seeDate({ line, cell })
    else this.seeNumber({ line, cell })
  }

  private seeNumber(example: Example): void {
    const point = numberIn(example.cell, 'point')
    const comma = numberIn(example.cell, 'comma')
    if (!point && !comma) {
      this.text ??= example
      if (WITH_UNIT.test(example.cell)) this.withUnit++
      return
    }
    this.numbers++
    if (!point || !comma) this.only[point ? 'point' : 'comma'] ??= example
    else if (point !== comma && !this.unclearNumber?.cell.includes(',')) this.unclearNumber = example
  }

  private seeDate(example: Example): void {
    this.text ??= example
    const dayFirst = readers.dmy.read(example.cell)
    const monthFirst = readers.mdy.read(example.cell)
    if (!dayFirst && !monthFirst) return
    this.dates++
    if (!dayFirst || !monthFirst) this.only[dayFirst ? 'dmy' : 'mdy'] ??= example
    else if (dayFirst !== monthFirst) this.unclearDate ??= example
  }
}

/** Settles how each column is read. Where its own cells leave that open, the other columns' decide. */
export function writersFor(columns: Column[], options: ReadOptions, note: Note): CellWriter[] {
  return columns.map((column) => {
    if (column.dates * 2 > column.cells && options.dates !== 'text') {
      const reader = readers[dateOrderOf(column, columns, options)]
      return (cell) => JSON.stringify(reader.read(cell) ?? cell)
    }
    const mark = column.text ? undefined : decimalMarkOf(column, columns, options)
    const misfit = column.text ?? column.only[mark === 'point' ? 'comma' : 'point']
    if (misfit) {
      noteText(column, misfit, note)
      return JSON.stringify
    }
    const number = (cell: string) => numberIn(cell, mark!)
    if (column.cells > 0 && column.dayNumbers && /date|day|time|^ts$/i.test(column.name)) {
      if (options.dates === 'serial')
        return (cell) => JSON.stringify(number(cell) ? dateOfSerial(+number(cell)!) : cell)
      if (/date|day/i.test(column.name) || column.only.point) {
        if (column.name === options.time && options.dates === undefined) {
          const choice = "pass --dates serial if they are a spreadsheet's dates, or --dates text for milliseconds"
          throw new FileError(`the times in column "${column.name}" are small numbers; ${choice}`)
        }
        note(`column "${column.name}" was read as numbers; if they are a spreadsheet's dates, pass --dates serial`)
      }
    }
    // A live stream's later cells have not been seen, and may be text.
    return (cell) => number(cell) ?? JSON.stringify(cell)
  })
}

function noteText(column: Column, { line, cell }: Example, note: Note): void {
  const reason = `column "${column.name}" was read as text, because line ${line} has ${JSON.stringify(cell)}`
  if (column.withUnit * 2 > column.cells) note(`${reason}; for numbers, take the unit out of the cells`)
  else if (column.numbers * 2 < column.cells || /^[\da-f]*\d[\da-f]*$/i.test(cell)) return
  else if (!column.text) note(`${reason}, with the other decimal mark`)
  else note(`${reason}; if that means "no value", pass --null ${JSON.stringify(cell)}`)
}

/** Which of two readings the columns bear out, if just one. */
function shown<Reading extends DecimalMark | DateOrder>(columns: Column[], ...pair: Reading[]): Reading | undefined {
  const seen = pair.filter((reading) => columns.some(({ only }) => only[reading]))
  return seen.length === 1 ? seen[0] : undefined
}

function decimalMarkOf(column: Column, columns: Column[], options: ReadOptions): DecimalMark {
  if (options.decimal) return options.decimal
  if (column.only.point) return 'point'
  if (column.only.comma) return 'comma'
  const numeric = columns.filter(({ text }) => !text)
  const mark = shown(numeric, 'point', 'comma')
  if (mark || !column.unclearNumber?.cell.includes(',')) return mark ?? 'point'
  const { line, cell } = column.unclearNumber
  throw new FileError(
    `line ${line}: "${cell}" in column "${column.name}" could be ${numberIn(cell, 'point')} or ` +
      `${numberIn(cell, 'comma')}. Name the decimal mark with --decimal point or --decimal comma.`,
  )
}

function dateOrderOf(column: Column, columns: Column[], options: ReadOptions): DateOrder {
  if (options.dates === 'dmy' || options.dates === 'mdy') return options.dates
  const { dmy, mdy } = column.only
  const choose = 'Pass --dates dmy (day first), --dates mdy (month first) or --dates text.'
  if (dmy && mdy) {
    throw new FileError(
      `column "${column.name}" has the day first on line ${dmy.line} ("${dmy.cell}") ` +
        `and the month first on line ${mdy.line} ("${mdy.cell}"). ${choose}`,
    )
  }
  const dated = columns.filter(({ dates, cells }) => dates * 2 > cells)
  const order = shown([column], 'dmy', 'mdy') ?? shown(dated, 'dmy', 'mdy')
  // Dates with dots are written day first.
  if (order || !column.unclearDate || /^\d+\./.test(column.unclearDate.cell)) return order ?? 'dmy'
  const { line, cell } = column.unclearDate
  throw new FileError(
    `line ${line}: "${cell}" in column "${column.name}" could have the day or the month first. ${choose}`,
  )
}
