import { CsvError, parse } from 'csv-parse/sync'
import type { Lines } from './lines.js'
import { MAX_ROW_CHARACTERS, TOO_LONG } from './row.js'

/** A row of a CSV file, as its cells without their padding. If it cannot be read it has a fault, and no cells. */
export interface CsvRecord {
  readonly line: number
  readonly cells: string[]
  readonly fault?: string
}

const MAX_LINES_IN_CELL = 1000

/** The records that have anything in them. A stray quote costs its own line only. */
export async function* csvRecords(batches: AsyncIterable<Lines>, delimiter: string): AsyncGenerator<CsvRecord[]> {
  let rest: Lines = { first: 1, lines: [] }
  const read = (ended: boolean): CsvRecord[] => {
    const { records, used } = readTogether(rest, delimiter) ?? readOneByOne(rest, delimiter, ended)
    rest = { first: rest.first + used, lines: rest.lines.slice(used) }
    return records.filter(({ cells, fault }) => fault || cells.some(Boolean))
  }
  for await (const { lines } of batches) {
    rest = { first: rest.first, lines: rest.lines.concat(lines) }
    yield read(false)
  }
  yield read(true)
}

interface Progress {
  readonly records: CsvRecord[]
  /** How many lines they took. */
  readonly used: number
}

/** The quick way, for lines that are all sound records. */
function readTogether({ first, lines }: Lines, delimiter: string): Progress | undefined {
  if (lines.some((line) => line.length > MAX_ROW_CHARACTERS)) return
  const records: CsvRecord[] = []
  const others: string[] = []
  const placesOfOthers: number[] = []
  for (let at = 0; at < lines.length; ) {
    let cells = simpleCells(lines[at]!, delimiter)
    const span = cells ? 1 : linesUntilPaired(lines, at)
    if (span > 1) cells = simpleCells(lines.slice(at, at + span).join('\n'), delimiter)
    if (!cells) {
      others.push(lines[at]!)
      placesOfOthers.push(records.length)
    }
    records.push(recordOf(first + at, cells ?? []))
    at += cells ? span : 1
  }
  const parsed = others.length > 0 ? parseLines(others, delimiter) : []
  if (parsed instanceof CsvError || parsed.length !== others.length) return
  for (const [at, place] of placesOfOthers.entries()) records[place] = recordOf(records[place]!.line, parsed[at]!)
  return { records, used: lines.length }
}

/** How many lines it takes from here for the quotes to pair up, or 1 if they do not. */
function linesUntilPaired(lines: string[], from: number): number {
  if (hasPairedQuotes(lines[from]!)) return 1
  const end = Math.min(lines.length, from + MAX_LINES_IN_CELL)
  for (let at = from + 1; at < end; at++) if (!hasPairedQuotes(lines[at]!)) return at + 1 - from
  return 1
}

/** Undefined unless each quoted cell is closed and has no padding. Such lines are cut ten times as fast as they are parsed. */
function simpleCells(line: string, delimiter: string): string[] | undefined {
  if (!line.includes('"')) return line.split(delimiter)
  const cells: string[] = []
  for (let start = 0, end = 0; end < line.length; start = end + delimiter.length) {
    const isQuoted = line[start] === '"'
    if (isQuoted) {
      end = line.indexOf('"', start + 1) + 1
      while (end > 0 && line[end] === '"') end = line.indexOf('"', end + 1) + 1
      if (end === 0 || (end < line.length && !line.startsWith(delimiter, end))) return
    } else {
      end = line.indexOf(delimiter, start)
      if (end < 0) end = line.length
    }
    const cell = isQuoted ? line.slice(start + 1, end - 1) : line.slice(start, end)
    if (!cell.includes('"')) cells.push(cell)
    else if (isQuoted) cells.push(cell.replaceAll('""', '"'))
    else return
  }
  return cells
}

function readOneByOne({ first, lines }: Lines, delimiter: string, ended: boolean): Progress {
  const records: CsvRecord[] = []
  let used = 0
  let triedTo = 0
  while (used < lines.length) {
    const line = first + used
    if (used >= triedTo) {
      // The lines between cells of several lines can still be read together.
      for (triedTo = used; triedTo < lines.length && hasPairedQuotes(lines[triedTo]!); ) triedTo++
      const run = triedTo > used + 1 && readTogether({ first: line, lines: lines.slice(used, triedTo) }, delimiter)
      if (run) {
        for (const record of run.records) records.push(record)
        used = triedTo
        continue
      }
    }
    const text = lines[used]!
    let span = 1
    let rows = text.includes('"') ? parseLines([text], delimiter) : [text.split(delimiter)]
    // A quote inside a bare cell, as in `5" pipe`, is just a character.
    if (failedWith(rows, 'INVALID_OPENING_QUOTE')) rows = parseLines([text], delimiter, true)
    while (failedWith(rows, 'CSV_QUOTE_NOT_CLOSED') && span < MAX_LINES_IN_CELL) {
      if (used + span === lines.length) {
        if (ended) break
        return { records, used }
      }
      if (lines[used + span++]!.includes('"')) rows = parseLines(lines.slice(used, used + span), delimiter)
    }
    if (text.length > MAX_ROW_CHARACTERS) records.push({ line, cells: [], fault: TOO_LONG })
    else if (rows instanceof CsvError) records.push({ line, cells: [], fault: 'a quoted cell is not properly closed' })
    else records.push(recordOf(line, rows[0] ?? []))
    used += rows instanceof CsvError ? 1 : span
  }
  return { records, used }
}

function hasPairedQuotes(line: string): boolean {
  let isPaired = true
  for (let at = line.indexOf('"'); at >= 0; at = line.indexOf('"', at + 1)) isPaired = !isPaired
  return isPaired
}

function parseLines(lines: string[], delimiter: string, relaxQuotes = false): string[][] | CsvError {
  try {
    return parse(`${lines.join('\n')}\n`, {
      delimiter,
      trim: true,
      relax_column_count: true,
      relax_quotes: relaxQuotes,
    })
  } catch (error) {
    if (error instanceof CsvError) return error
    throw error
  }
}

const failedWith = (rows: string[][] | CsvError, code: string) => rows instanceof CsvError && rows.code === code

function recordOf(line: number, cells: string[]): CsvRecord {
  for (let at = 0; at < cells.length; at++) cells[at] = cells[at]!.trim()
  return { line, cells }
}
