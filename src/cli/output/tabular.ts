import { stringify } from 'csv-stringify/sync'
import stringWidth from 'string-width'
import { stringifyJson } from '../../protocol/json.js'
import { harmless, say } from '../terminal.js'
import { fieldNames, fieldOf, type Printer } from './printer.js'

const MAX_COLUMNS = 1000

const namesIn = (rows: readonly unknown[]) => [...new Set(rows.flatMap(fieldNames))]

/** Text that a spreadsheet would take for a formula gets an apostrophe before it. */
export function csvPrinter(given: readonly string[] | undefined): Printer {
  const options = { escape_formulas: true, cast: { boolean: String, object: stringifyJson } }
  let names = given
  let header = true
  let warned = given !== undefined
  return (rows) => {
    if (!names && rows.length === 0) return ''
    names ??= namesIn(rows)
    const missed = warned ? undefined : namesIn(rows).find((name) => !names!.includes(name))
    if (missed !== undefined)
      say(`The field "${missed}" came after the header and is left out: list all with --fields.`)
    warned ||= missed !== undefined
    const cells = rows.map((row) => names!.map((name) => fieldOf(row, name)))
    const text = stringify(header ? [names, ...cells] : cells, options)
    header = false
    return text
  }
}

/** Columns widen as wider values come. A new field brings a new header. */
export function tablePrinter(given: readonly string[] | undefined): Printer {
  let names: readonly string[] = []
  const widths: number[] = []
  return (rows) => {
    const wanted = given ?? [...new Set([...names, ...namesIn(rows)])].slice(0, MAX_COLUMNS)
    const values = rows.map((row) => wanted.map((name) => fieldOf(row, name)))
    const numeric = wanted.map((_, at) => values.some((row) => ['number', 'bigint'].includes(typeof row[at])))
    const lines = (wanted.length > names.length ? [wanted, ...values] : values).map((row) => row.map(cellText))
    names = wanted
    for (const line of lines) {
      for (const [at, cell] of line.entries()) widths[at] = Math.max(widths[at] ?? 0, stringWidth(cell))
    }
    const padded = (cell: string, at: number) => {
      const padding = ' '.repeat(widths[at]! - stringWidth(cell))
      return numeric[at] ? padding + cell : cell + padding
    }
    return lines.map((line) => `${line.map(padded).join('  ').trimEnd()}\n`).join('')
  }
}

function cellText(value: unknown): string {
  if (value === null || value === undefined) return ''
  return harmless(typeof value === 'string' ? value.replaceAll('\n', '\\n') : stringifyJson(value))
}

/** A whole table at once. */
export function tableOf(rows: readonly object[]): string {
  return tablePrinter(undefined)(rows)
}
