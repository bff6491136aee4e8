import { decode, encode } from './encoding.js'
import { type PackedRow, packRow, unpackRow } from './packing.js'
import type { TimedRow } from './reordering.js'

/** Puts bytes out of memory, and returns how to get them back. */
export type Shelve = (bytes: Buffer) => () => Uint8Array

const MEMORY_BYTES = 100 * 1024 * 1024
/** A merge holds this share of each sorted run. */
const PAGES_PER_RUN = 512
const ROWS_PER_SAMPLE = 61
/** Roughly what a row takes in memory beside its encoded data. */
const ROW_OVERHEAD_BYTES = 200

type Pages = Iterator<TimedRow[], undefined>

const byTime = (a: TimedRow, b: TimedRow) => a.timeMs - b.timeMs

/** Sorts a whole input by time, ties in order of arrival. With a shelf, it holds only so much in memory. */
export class WholeSort {
  private rows: TimedRow[] = []
  private heldBytes = 0
  private readonly runs: Pages[] = []

  constructor(
    private readonly shelve: Shelve | undefined,
    private readonly memoryBytes = MEMORY_BYTES,
  ) {}

  add(row: TimedRow): void {
    const { shelve } = this
    if (this.rows.push(row) % ROWS_PER_SAMPLE !== 0 || !shelve) return
    this.heldBytes += (encode(row.row.data).length + ROW_OVERHEAD_BYTES) * ROWS_PER_SAMPLE
    if (this.heldBytes < this.memoryBytes) return
    const pack = ({ row, timeMs }: TimedRow) => [timeMs, packRow(row)]
    this.runs.push(fetched(this.takePages().map((page) => shelve(encode(page.map(pack))))))
  }

  /** All the rows, some at a time. */
  *sorted(): Pages {
    let heads = [...this.runs, this.takePages().values()].map((pages) => ({ pages, rows: [] as TimedRow[] }))
    for (;;) {
      for (const head of heads) if (head.rows.length === 0) head.rows = head.pages.next().value ?? []
      heads = heads.filter(({ rows }) => rows.length > 0)
      if (heads.length === 0) return
      // No row on a later page comes before the end of the page that ends first, and a tie goes to the earlier run.
      const endsMs = heads.map(({ rows }) => rows.at(-1)!.timeMs)
      const limitMs = Math.min(...endsMs)
      const first = endsMs.indexOf(limitMs)
      const sure = heads.map(({ rows }, run) => {
        const later = rows.findIndex(({ timeMs }) => timeMs > limitMs || (timeMs === limitMs && run > first))
        return rows.splice(0, later < 0 ? rows.length : later)
      })
      yield sure.flat().sort(byTime)
    }
  }

  private takePages(): TimedRow[][] {
    const rows = this.rows.sort(byTime)
    const size = Math.ceil(rows.length / PAGES_PER_RUN)
    const pages: TimedRow[][] = []
    for (let at = 0; at < rows.length; at += size) pages.push(rows.slice(at, at + size))
    this.rows = []
    this.heldBytes = 0
    return pages
  }
}

function* fetched(pages: readonly ReturnType<Shelve>[]): Pages {
  for (const fetch of pages) {
    yield decode<[number, PackedRow][]>(fetch()).map(([timeMs, row]) => ({ row: unpackRow(row), timeMs }))
  }
}
