import { timeCommand, type Usage } from '../harness/command.js'
import { ticks } from '../harness/data.js'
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
export async function timeRun(sql: string, inputs: Record<string, string>, events: number): Promise<Timing & Usage> {
  const flags = Object.entries(inputs).flatMap(([type, file]) => ['--input', `${type}=${file}`])
  return { name: 'covercast run, with start-up', events, ...(await timeCommand(['run', sql, ...flags])) }
}
