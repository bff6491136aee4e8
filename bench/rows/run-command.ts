import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { ticks } from '../harness/data.js'
import { adopt, covercastCommand, scratchFolder } from '../harness/processes.js'
import type { Timing } from '../harness/timing.js'

export const vShape = `SELECT symbol, began, bottom FROM ticks MATCH_RECOGNIZE (
  PARTITION BY symbol ORDER BY ts
  MEASURES A.ts AS began, LAST(B.price) AS bottom
  PATTERN (A B+ C)
  DEFINE B AS price < PREV(price), C AS price > PREV(price))`

/** How many matches `vShape` has in that many ticks, or in `only` one symbol's, worked out with no engine. */
export function countVShapes(events: number, symbols?: number, only?: string): number {
  const open = new Map<string, { price: number; falling: boolean }>()
  let matches = 0
  for (const { symbol, price } of ticks(events, symbols)) {
    if (only !== undefined && symbol !== only) continue
    const last = open.get(symbol)
    if (last?.falling && price > last.price) {
      matches++
      open.delete(symbol)
    } else open.set(symbol, { price, falling: last !== undefined && price < last.price })
  }
  return matches
}

/** Times `covercast run` from start to exit, with its results written to a file. */
export async function timeRun(
  sql: string,
  inputs: Record<string, string>,
  events: number,
): Promise<Timing & { rows: number; peakMegabytes: number }> {
  const results = join(scratchFolder(), 'results.jsonl')
  const output = openSync(results, 'w')
  const printUsage = ['--import', new URL('../harness/print-usage.js', import.meta.url).href]
  const flags = Object.entries(inputs).flatMap(([type, file]) => ['--input', `${type}=${file}`])
  const start = performance.now()
  const child = spawn(process.execPath, [...printUsage, covercastCommand, 'run', sql, ...flags], {
    stdio: ['ignore', output, 'pipe'],
  })
  adopt(child)
  const [messages, [status]] = await Promise.all([text(child.stderr!), once(child, 'exit')])
  const wallMs = performance.now() - start
  closeSync(output)
  if (status !== 0) throw new Error(`covercast run failed:\n${messages}`)
  const usage = JSON.parse(messages.trim().split('\n').at(-1)!)
  const rows = readFileSync(results, 'latin1').split('\n').length - 1
  return { name: 'covercast run, with start-up', events, wallMs, rows, ...usage }
}
