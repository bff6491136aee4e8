import { stringifyJson } from '../../protocol/json.js'
import { harmless, say, write } from '../terminal.js'
import { tableOf } from './tabular.js'

export interface ReportOptions {
  readonly json?: boolean
}

/** Prints one thing: whole as JSON, or for people as a list of facts with any sections below. */
export function report(
  whole: object,
  { json }: ReportOptions,
  facts: Record<string, unknown>,
  sections: string[],
): Promise<void> {
  if (json) return write(`${stringifyJson(whole)}\n`)
  const width = Math.max(...Object.keys(facts).map(({ length }) => length)) + 2
  const lines = Object.entries(facts).flatMap(([name, fact]) => (fact === '' ? [] : `${name.padEnd(width)}${fact}`))
  const parts = [lines.join('\n'), ...sections].map((part) =>
    part.replace(/\r\n/g, '\n').replaceAll('\t', '  ').trimEnd(),
  )
  return write(`${harmless(parts.filter(Boolean).join('\n\n'))}\n`)
}

/** Prints several things: each whole as a line of JSON, or for people as a table of their summaries. */
export async function reportList<Item>(
  items: Item[],
  { json }: ReportOptions,
  ifNone: string,
  summaryOf: (item: Item) => object,
): Promise<void> {
  if (json) await write(items.map((item) => `${stringifyJson(item)}\n`).join(''))
  else if (items.length === 0) say(ifNone)
  else await write(tableOf(items.map(summaryOf)))
}
