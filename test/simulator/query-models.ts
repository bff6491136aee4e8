import type { Dice } from './dice.js'
import { randomSelection, type Selection, TYPES } from './workload.js'

/** A result of a query that gives one for each event that it reads. `n` is the event's subject, and `at` its time. */
export interface Row {
  n: string
  origin: string
  at: number
  x: number
  key: string
}

/** A query over published events, which gives one row for each. */
export interface Source {
  name: string
  select: string
  selection: Selection
  /** Its rows are in order for each value of this. */
  partition: 'origin' | 'key'
  /** What its rows should be, given which events they stand for. */
  expected(rows: Row[]): object[]
}

/** A query over the results of those, and beside it the same as plain code that owes nothing to the product. */
export interface Chained {
  name: string
  select: string
  inputs: string[]
  /** Each input is in order of time. */
  expected(...inputs: Row[][]): object[]
}

const COLUMNS = "$subject AS n, $source AS origin, epoch($time, 'ms') AS at, x, key"
const WINDOW_MS = 500

export function randomSources(dice: Dice): Source[] {
  const types = [...new Set([dice.pick(TYPES), dice.pick(TYPES)])]
  const input = types.length > 1 ? `(${types})` : types[0]
  const selection = randomSelection(dice, types)
  const where = selection.filter && `WHERE ${selection.filter}`
  const partition = dice.pick(['origin', 'key'] as const)
  const kept = `SELECT ${COLUMNS} FROM ${input} ${where}`
  const running = `SELECT ${COLUMNS}, count(*) OVER w AS nth, sum(x) OVER w AS total FROM ${input} ${where}
    WINDOW w AS (PARTITION BY ${partition === 'key' ? 'key' : '$source'} ROWS UNBOUNDED PRECEDING)`
  const numbered = (rows: Row[]): object[] =>
    rows.map((row, at) => ({ ...row, nth: at + 1, total: sumOf(rows.slice(0, at + 1)) }))
  return [
    { name: 'kept', select: kept, selection, partition: 'origin', expected: (rows) => rows },
    {
      ...{ name: 'running', select: running, selection, partition },
      expected: (rows) => groupsOf(rows, (row) => row[partition]).flatMap(numbered),
    },
  ]
}

export const CHAINED: Chained[] = [
  {
    name: 'triples',
    select: `SELECT origin, first(n) AS began, sum(x) AS total FROM TUMBLE(kept, 3 ROWS) GROUP BY origin, window_start`,
    inputs: ['kept'],
    expected: (kept) =>
      byOrigin(kept)
        .flatMap((rows) => groupsOf(rows, (_, at) => Math.floor(at / 3)))
        .filter((rows) => rows.length === 3)
        .map((rows) => ({ origin: rows[0]!.origin, began: rows[0]!.n, total: sumOf(rows) })),
  },
  {
    name: 'rises',
    select: `SELECT origin, low, high FROM kept MATCH_RECOGNIZE (PARTITION BY origin MEASURES A.n AS low, B.n AS high
      PATTERN (A B) DEFINE B AS x > PREV(x))`,
    inputs: ['kept'],
    expected: (kept) => byOrigin(kept).flatMap(risesIn),
  },
  {
    name: 'windows',
    select: `SELECT origin, epoch(window_start, 'ms') AS opened, count(*) AS events, sum(x) AS total
      FROM TUMBLE(kept, ${WINDOW_MS} MILLISECONDS) GROUP BY origin, window_start`,
    inputs: ['kept'],
    expected: (kept) =>
      groupsOf(kept, (row) => `${row.origin} ${windowOf(row)}`).map((rows) => {
        return { origin: rows[0]!.origin, opened: windowOf(rows[0]!), events: rows.length, total: sumOf(rows) }
      }),
  },
  {
    name: 'paired',
    select: `SELECT a.origin, a.n, b.n AS next FROM kept a JOIN running b
      ON a.origin = b.origin AND b.$time BETWEEN a.$time AND a.$time + 100 MILLISECONDS WHERE a.x = b.x`,
    inputs: ['kept', 'running'],
    expected: (kept, running) =>
      kept.flatMap((a) =>
        running
          .filter((b) => a.origin === b.origin && a.x === b.x && b.at >= a.at && b.at <= a.at + 100)
          .map((b) => ({ origin: a.origin, n: a.n, next: b.n })),
      ),
  },
]

function risesIn(rows: Row[]): object[] {
  const rises: object[] = []
  for (let at = 1; at < rows.length; at++) {
    const [low, high] = [rows[at - 1]!, rows[at]!]
    if (high.x <= low.x) continue
    rises.push({ origin: low.origin, low: low.n, high: high.n })
    // Matches do not overlap.
    at++
  }
  return rises
}

const windowOf = ({ at }: Row): number => at - (at % WINDOW_MS)
const sumOf = (rows: Row[]): number => rows.reduce((sum, { x }) => sum + x, 0)
const byOrigin = (rows: Row[]): Row[][] => groupsOf(rows, ({ origin }) => origin)

function groupsOf(rows: Row[], keyOf: (row: Row, at: number) => unknown): Row[][] {
  const groups = new Map<unknown, Row[]>()
  for (const [at, row] of rows.entries()) groups.set(keyOf(row, at), [...(groups.get(keyOf(row, at)) ?? []), row])
  return [...groups.values()]
}
