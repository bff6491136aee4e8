import { counted } from '../terminal.js'
import { type CsvRecord, csvRecords } from './csv-records.js'
import { looksLikeDate } from './dates.js'
import { linesOf, splitLines } from './lines.js'
import { isNumber } from './numbers.js'
import { FileError, type Note, type ReadOptions } from './row.js'

/** Where the table lies in a CSV file. */
export interface Header {
  readonly delimiter: string
  /** As written: some may be empty or repeated. */
  readonly names: readonly string[]
  /** The last line before the data. */
  readonly endLine: number
}

/** In order of preference, where two fit equally: commas also turn up in numbers and text. */
const DELIMITERS = ['\t', ';', ',', '|']
const SAMPLE_LINES = 200
const UNIT =
  /^(?:[([].*[)\]]|[^\p{L}\d]{1,2}|°.|[kmµnc]?(?:[gmsAVWlL]|Wh|Hz|Pa|bar)(?:\/\w+)?|hPa|dBm?|ppm|EUR|USD|GBP|pcs)$/u

/** Finds the delimiter and the header, below any title, in the first lines of a file. */
export async function findHeader(sample: string, options: ReadOptions, note: Note): Promise<Header> {
  const lines = splitLines(sample).slice(0, (options.headerLine ?? 0) + SAMPLE_LINES)
  const declared = /^"?sep=(.)"?$/i.exec(lines[0]!)?.[1]
  const given = options.delimiter ?? declared
  const firstLine = options.headerLine ?? (declared ? 2 : 1)
  const readings = await Promise.all((given ? [given] : DELIMITERS).map((mark) => readWith(mark, lines, firstLine)))
  const { delimiter, records, width } = readings.reduce((best, next) => (next.fit > best.fit ? next : best))
  if (records.length === 0) return { delimiter, names: options.columns ?? [], endLine: firstLine - 1 }

  const at = options.headerLine ? 0 : headerAt(records, width, options.columns)
  const header = records[at]
  if (!header) return { delimiter, names: options.columns!, endLine: firstLine - 1 }
  if (at > 0) note(`took line ${header.line} as the header and skipped what is above it; --header-line names another`)
  const below = records[at + 1]
  const units = below && isUnits(below, records[at + 2])
  if (units) note(`line ${below.line} gives units, and was skipped`)
  return { delimiter, names: options.columns ?? header.cells, endLine: (units ? below : header).line }
}

/** The sample as one delimiter splits it. `fit` counts the records that have its usual number of cells. */
async function readWith(delimiter: string, lines: string[], firstLine: number) {
  const records: CsvRecord[] = []
  for await (const batch of csvRecords(linesOf([lines.join('\n')]), delimiter)) {
    records.push(...batch.filter(({ line, fault }) => line >= firstLine && !fault))
  }
  const counts = new Map<number, number>()
  for (const { cells } of records) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1)
  const [width = 0, count = 0] = [...counts].sort((a, b) => b[1] - a[1] || +(a[0] === 1) - +(b[0] === 1))[0] ?? []
  const split = records.length - (counts.get(1) ?? 0)
  // With one column no delimiter splits anything, so the one that splits least does no harm.
  return { delimiter, records, width, fit: width > 1 ? count + split : -split }
}

const isValue = (cell: string) => isNumber(cell) || looksLikeDate(cell)
const filled = ({ cells }: CsvRecord) => cells.filter(Boolean).length
/** Years head columns, and so do 0, 1, 2 in a table that was saved without names. */
const isLabels = ({ cells }: CsvRecord) =>
  !cells.some(isValue) ||
  (cells.length > 2 && cells.slice(1).every((cell, at) => /^(19|20)\d\d$/.test(cell) && +cell === +cells[1]! + at))

/** The header's place among the records, or -1 where `columns` names the columns of a file that has none. */
function headerAt(records: CsvRecord[], width: number, columns: readonly string[] | undefined): number {
  const usual = records.map(filled).sort((a, b) => a - b)[records.length >> 1]!
  // A table's index column is often left unnamed.
  const named = (record: CsvRecord) => filled(record) + (record.cells[0] ? 0 : 1)
  const isDetail = ({ cells }: CsvRecord) => width > 1 && /^#.*:|:$/.test(cells[0]!)
  const isWide = (record: CsvRecord) => !isDetail(record) && named(record) >= Math.min(usual, (width + 1) / 2)
  const mayBeHeader = (record: CsvRecord) => isWide(record) && isLabels(record)
  const data = records.findIndex((record) => isWide(record) && record.cells.length >= width && !isLabels(record))
  const above = records.slice(0, data < 0 ? undefined : data).filter(mayBeHeader)
  const header = above.find((record) => named(record) >= usual) ?? above[0] ?? afterGap(records).find(mayBeHeader)

  if (columns) {
    const repeats = header?.cells.join().toLowerCase() === columns.join().toLowerCase()
    const renamed = header && filled(header) === columns.length && records.indexOf(header) === data - 1
    return repeats || renamed ? records.indexOf(header!) : -1
  }
  if (header) return records.indexOf(header)
  if (isLabels(records[0]!) && filled(records[0]!) > 1) return 0
  const { line, cells } = records[Math.max(data, 0)]!
  throw new FileError(
    `found no header: line ${line} holds values (${cells.slice(0, 3).join(', ')}), not names. ` +
      `Name the ${counted(cells.length, 'column')} with --columns, or pass --header-line ${line} if these are the names.`,
  )
}

/** Export details such as `Date,2024-01-31` look like data. Then the header is what follows the first gap. */
function afterGap(records: CsvRecord[]): CsvRecord[] {
  const next = records.slice(0, 20).find(({ line }, at) => at > 0 && line > records[at - 1]!.line + 1)
  return next ? [next] : []
}

function isUnits(record: CsvRecord, next: CsvRecord | undefined): boolean {
  const overValue = (cell: string, at: number) => !cell || (UNIT.test(cell) && isValue(next?.cells[at] ?? ''))
  return record.cells.every(overValue) && record.cells.some((cell) => cell.length > 0 && cell !== '-')
}
