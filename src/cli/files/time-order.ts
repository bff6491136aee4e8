import { appendFileSync, createReadStream } from 'node:fs'
import { scratchFile } from '../scratch/scratch-file.js'
import { linesOf } from './lines.js'

export interface Timed {
  /** In milliseconds. Every row must have one. */
  readonly time?: number
  readonly line: number
  readonly json: string
}

const byTime = (a: Timed, b: Timed) => a.time! - b.time! || a.line - b.line
const BATCH_ROWS = 1000
/** Roughly what a row costs in memory beside its text. */
const ROW_OVERHEAD = 100

/** Sorts rows by time, ties in file order. Past `memoryBytes`, sorted runs go to disk and are merged. */
export async function* inTimeOrder<Row extends Timed>(
  batches: AsyncIterable<Row[]>,
  memoryBytes = 64 * 1024 * 1024,
): AsyncGenerator<Row[]> {
  const runs: AsyncGenerator<Row[]>[] = []
  let held: Row[] = []
  let heldBytes = 0
  for await (const batch of batches) {
    for (const row of batch) {
      held.push(row)
      heldBytes += row.json.length + ROW_OVERHEAD
    }
    if (heldBytes < memoryBytes) continue
    runs.push(await spill(held.sort(byTime)))
    held = []
    heldBytes = 0
  }
  yield* merge([...runs, inBatches(held.sort(byTime))])
}

async function* inBatches<Row>(rows: Row[]): AsyncGenerator<Row[]> {
  for (let at = 0; at < rows.length; at += BATCH_ROWS) yield rows.slice(at, at + BATCH_ROWS)
}

async function spill<Row>(rows: Row[]): Promise<AsyncGenerator<Row[]>> {
  const file = scratchFile()
  for await (const batch of inBatches(rows))
    appendFileSync(file, batch.map((row) => `${JSON.stringify(row)}\n`).join(''))
  return readRun(file)
}

async function* readRun<Row>(fd: number): AsyncGenerator<Row[]> {
  const text = createReadStream('', { fd, start: 0, encoding: 'utf8' })
  for await (const { lines } of linesOf(text, Number.POSITIVE_INFINITY)) {
    yield lines.map((line) => JSON.parse(line))
  }
}

async function* merge<Row extends Timed>(runs: AsyncGenerator<Row[]>[]): AsyncGenerator<Row[]> {
  let heads = runs.map((run) => ({ run, rows: [] as Row[] }))
  while (true) {
    for (const head of heads) if (head.rows.length === 0) head.rows = (await head.run.next()).value ?? []
    heads = heads.filter(({ rows }) => rows.length > 0)
    if (heads.length === 0) return
    // No row still on disk comes before the earliest of the batches' last rows.
    const limit = heads.map(({ rows }) => rows.at(-1)!).sort(byTime)[0]!
    yield heads
      .flatMap(({ rows }) => rows.splice(0, rows.findLastIndex((row) => byTime(row, limit) <= 0) + 1))
      .sort(byTime)
  }
}
