import { JsonWriter } from '../../protocol/quick-json/writer.js'

const LINE_FEED = 0x0a

export interface OutputOptions {
  readonly format?: 'jsonl' | 'csv' | 'table'
  readonly fields?: readonly string[]
}

/** Turns one batch of rows after another into text. It puts any header before the first. */
export type Printer = (rows: readonly unknown[]) => string

export async function printers(options: OutputOptions): Promise<() => Printer> {
  if (options.format === 'csv' || options.format === 'table') {
    const { csvPrinter, tablePrinter } = await import('./tabular.js')
    return () => (options.format === 'csv' ? csvPrinter : tablePrinter)(options.fields)
  }
  const { fields } = options
  const shown = (row: unknown) => (fields ? Object.fromEntries(fields.map((name) => [name, fieldOf(row, name)])) : row)
  const writer = new JsonWriter()
  return () => (rows) => {
    for (const row of rows) {
      writer.value(shown(row))
      writer.byte(LINE_FEED)
    }
    return writer.take().toString()
  }
}

const isObject = (row: unknown): row is Record<string, unknown> =>
  typeof row === 'object' && row !== null && !Array.isArray(row)

/** Data that is not an object has the one field `value`. */
export function fieldNames(row: unknown): string[] {
  return isObject(row) ? Object.keys(row) : ['value']
}

export function fieldOf(row: unknown, name: string): unknown {
  if (isObject(row)) return Object.hasOwn(row, name) ? row[name] : null
  return name === 'value' ? row : null
}
