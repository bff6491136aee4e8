import { type CellWriter, Column, writersFor } from './csv-columns.js'
import { findHeader, type Header } from './csv-header.js'
import { type CsvRecord, csvRecords } from './csv-records.js'
import { linesOf } from './lines.js'
import type { Note, ReadOptions, Row } from './row.js'

type Chunks = AsyncIterable<string> | Iterable<string>

interface Field {
  readonly at: number
  /** `"name":`, after a comma unless it is the first. */
  readonly prefix: string
  readonly write: CellWriter
}

const TOTAL = /^(?:grand )?(?:totals?|sum):?$/i

/**
 * Studies a CSV file, and returns what reads it as rows of JSON.
 * `surveyed` is the text from which the columns' kinds are judged: all of it, unless it is a live stream.
 */
export async function csvReader(
  sample: string,
  surveyed: { text: Chunks; whole: boolean },
  options: ReadOptions,
  note: Note,
): Promise<(text: Chunks) => AsyncGenerator<Row[]>> {
  const header = await findHeader(sample, options, note)
  const nulls = new Set(options.null)
  const isNull = (cell: string | undefined) => !cell || (nulls.size > 0 && nulls.has(cell))
  const columns = distinctNames(header.names).map((name) => new Column(name))
  const see = ({ cells, line }: CsvRecord) => {
    for (let at = 0; at < columns.length; at++) if (!isNull(cells[at])) columns[at]!.see(cells[at]!, line)
  }

  let last: CsvRecord | undefined
  for await (const records of dataRecords(surveyed.text, header)) {
    for (const record of records) {
      if (record.fault) continue
      if (last) see(last)
      last = record
    }
  }
  const totalLine = last && surveyed.whole && isTotal(last, columns) ? last.line : undefined
  if (totalLine) note(`line ${totalLine} gives totals, and was skipped`)
  else if (last) see(last)

  const writers = writersFor(columns, options, note)
  const fields: Field[] = columns
    .map(({ name, cells }, at) => ({ name, at, used: header.names[at] || cells > 0 }))
    .filter(({ used }) => used)
    .map(({ name, at }, place) => ({ at, prefix: `${place ? ',' : ''}${JSON.stringify(name)}:`, write: writers[at]! }))

  const rowOf = ({ line, cells, fault }: CsvRecord): Row => {
    if (fault) return { line, fault }
    let json = '{'
    for (const { at, prefix, write } of fields) json += prefix + (isNull(cells[at]) ? 'null' : write(cells[at]!))
    return { line, json: `${json}}` }
  }
  return async function* (text) {
    for await (const records of dataRecords(text, header)) {
      yield records.filter(({ line }) => line !== totalLine).map(rowOf)
    }
  }
}

/** The records below the header, less its repeats in files that were joined. One of the wrong width has a fault. */
async function* dataRecords(text: Chunks, { delimiter, names, endLine }: Header): AsyncGenerator<CsvRecord[]> {
  const width = names.findLastIndex(Boolean) + 1
  const isHeader = ({ cells }: CsvRecord) => width > 1 && names.every((name, at) => name === (cells[at] ?? ''))
  const checked = (record: CsvRecord): CsvRecord => {
    const { cells, line, fault } = record
    if (fault || cells.length === names.length) return record
    if (cells.length >= width && cells.findLastIndex(Boolean) < names.length) return record
    return { line, cells, fault: `the row has ${cells.length} cell${cells.length > 1 ? 's' : ''}, not ${width}` }
  }
  for await (const records of csvRecords(linesOf(text), delimiter)) {
    yield records.filter((record) => record.line > endLine && !isHeader(record)).map(checked)
  }
}

/** "Total" under dates or numbers, or with cells left empty, is no row of data. */
function isTotal({ cells }: CsvRecord, columns: Column[]): boolean {
  const at = cells.findIndex(Boolean)
  const { numbers, dates, cells: seen } = columns[at]!
  return TOTAL.test(cells[at]!) && seen > 0 && (numbers + dates === seen || cells.includes(''))
}

/** A column with no name is `column3`, and a second `price` is `price_2`. */
function distinctNames(names: readonly string[]): string[] {
  const written = new Set(names)
  const copies = new Map<string, number>()
  return names.map((given, at) => {
    const name = given || `column${at + 1}`
    let copy = (copies.get(name) ?? (given || !written.has(name) ? 0 : 1)) + 1
    while (copy > 1 && written.has(`${name}_${copy}`)) copy++
    copies.set(name, copy)
    return copy > 1 ? `${name}_${copy}` : name
  })
}
