import { describe, expect, test } from 'vitest'
import { live, run } from '../harness.js'

const ROWS = 4000

/** Runs over a long stretch of rows and then a last one, and counts how often DEFINE tries a row as A. */
async function triesPerRow(clauses, { last = true } = {}) {
  let tries = 0
  const functions = { counted: () => ++tries > 0 }
  const t = Array.from({ length: ROWS }, (_, n) => ({ n, ts: n, last: last && n === ROWS - 1 }))
  const sql = `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES count(*) AS size, sum(n) AS total ${clauses})`
  const results = await run(sql, { t }, { functions })
  return { results, tries: tries / ROWS }
}

describe.each(['(A | B)* C', '(A+)+ C', 'A+ C', '(A | A A)+ C', '(A* B*)* C'])(
  '%s over a long run of rows',
  (pattern) => {
    const define = `DEFINE A AS counted() AND NOT last, C AS last${pattern.includes('B') ? ', B AS NOT last' : ''}`
    const skips = ['PAST LAST ROW', 'TO NEXT ROW', 'TO LAST A']

    test.each(skips.flatMap((skip) => [Infinity, 1000].map((within) => [skip, within])))(
      'is linear under SKIP %s within %d',
      async (skip, within) => {
        const bound = within < Infinity ? `WITHIN ${within} MILLISECONDS` : ''
        const clauses = `AFTER MATCH SKIP ${skip} PATTERN (${pattern}) ${bound} ${define}`
        const failing = await triesPerRow(clauses, { last: false })
        expect(failing.results).toEqual([])
        expect(failing.tries).toBeLessThan(25)
        // After a match, SKIP TO LAST A would find one that starts at its only A, which is an error.
        if (skip === 'TO LAST A') return

        const { results, tries } = await triesPerRow(clauses)
        const size = Math.min(within, ROWS)
        expect(results[0]).toEqual({ size, total: (size * (2 * ROWS - size - 1)) / 2 })
        expect(results.length).toBeGreaterThanOrEqual(skip === 'TO NEXT ROW' ? size - 1 : 1)
        expect(tries).toBeLessThan(25)
      },
    )
  },
)

test('attempts that have seen the same distinct values are merged', async () => {
  const define = 'DEFINE A AS counted() AND count(DISTINCT n % 2) < 3, C AS last'
  expect((await triesPerRow(`PATTERN ((A | A A)+ C) ${define}`, { last: false })).tries).toBeLessThan(25)
})

test('overlapping matches share the work on their measures', async () => {
  const { results, tries } = await triesPerRow(
    ', count(counted()) AS c AFTER MATCH SKIP TO NEXT ROW PATTERN (A+) WITHIN 1 SECOND',
  )
  expect(results[500]).toEqual({ size: 1000, total: 999_500, c: 1000 })
  expect(tries).toBeLessThan(3)
})

test('a long match is linear even where no two attempts are alike', async () => {
  const { results, tries } = await triesPerRow(
    'PATTERN (S A+ C) DEFINE A AS counted() AND n > S.n AND NOT last, C AS last',
  )
  expect(results).toMatchObject([{ size: ROWS }])
  expect(tries).toBeLessThan(5)
})

test.each([
  ['A+ B', ''],
  ['(A | B)* -> B', ''],
  ['A{3,} B', ''],
  ['A+ B', 'WITHIN 50 MILLISECONDS'],
  ['A+ B?', 'WITHIN 1 HOUR'],
  ['^ A -> NOT B', 'WITHIN 1 HOUR'],
])('the state of %s %s does not grow with a long run', (pattern, within) => {
  const query = live(`SELECT * FROM t MATCH_RECOGNIZE (MEASURES FIRST(A.n) AS began, avg(n) AS mean
    PATTERN (${pattern}) ${within} DEFINE B AS n < PREV(n))`)
  const bytesAfter = (from, to) => {
    for (let n = from; n < to; n++) query.at(n).push('t', { n })
    return query.size.bytes
  }
  const early = bytesAfter(0, 200)
  expect(bytesAfter(200, 3000)).toBeLessThan(early * 1.5)
})

test('a pattern that needs too many partial matches stops, and says why', async () => {
  const t = Array.from({ length: 30 }, (_, n) => ({ ts: n, v: 2 ** n }))
  const sql = 'SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts PATTERN ((A | B)+ C) DEFINE C AS sum(A.v) < 0)'
  await expect(run(sql, { t })).rejects.toThrow(/over 10000 partial matches.*WITHIN/)
})

test('a long match that keeps its rows is saved and restored whole', () => {
  const query = live(
    'SELECT * FROM t MATCH_RECOGNIZE (MEASURES array_agg(n) AS ns PATTERN (A+ B) DEFINE A AS n >= 0, B AS n < 0)',
  )
  const ns = [...Array(20_000).keys(), -1]
  for (const n of ns) (n < 0 ? query.restart() : query).push('t', { n })
  expect(query.take()).toEqual([{ ns }])
})

test('a long run that fails, and cannot be tried again in reasonable time, stops and says why', async () => {
  const t = Array.from({ length: 50_000 }, (_, ts) => ({ ts }))
  const sql = `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.ts AS began
    PATTERN (A B+ C) DEFINE B AS ts > A.ts, C AS ts < 0)`
  await expect(run(sql, { t })).rejects.toThrow(/steps at once.*WITHIN/)
})
