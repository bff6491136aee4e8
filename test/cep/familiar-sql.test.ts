import { expect, test } from 'vitest'
import { run, runRestoring } from './harness.js'

const t = [4, 1, 'x', null, 10, 1].map((v, n) => ({ ts: n * 1000, k: 'aab'[n % 3], v }))
const names = [
  { k: 'a', name: 'first' },
  { k: 'c', name: 'third' },
]
const NAMES = 'CREATE TABLE n KEY (k) AS SELECT * FROM names;'

test.each([
  ['median(v)', 2.5],
  ['median(DISTINCT v)', 4],
  ['median(missing)', null],
  ['percentile_cont(v, 0.75)', 5.5],
  ['percentile_cont(1) WITHIN GROUP (ORDER BY v)', 10],
  ['percentile_disc(0.5) WITHIN GROUP (ORDER BY v)', 1],
  ['percentile_disc(v, 0)', 1],
  ["string_agg(v, '; ')", '4; 1; x; 10; 1'],
  ["string_agg(DISTINCT k, '' ORDER BY k DESC)", 'ba'],
  ["listagg(k, ',') WITHIN GROUP (ORDER BY k) FILTER (WHERE ts > 1000)", 'a,a,b,b'],
  ["string_agg(missing, ',')", null],
])('%s is %j', async (call, value) => {
  const sql = `SELECT ${call} AS value FROM TUMBLE(t, ts, 1 HOUR) GROUP BY window_start`
  expect(await run(sql, { t })).toEqual([{ value }])
  expect(await runRestoring(sql, { t })).toEqual([{ value }])
})

test('a median slides', async () => {
  const rows = await run('SELECT median(v) OVER (ORDER BY ts ROWS 2 PRECEDING) AS m FROM t', { t })
  expect(rows.map(({ m }) => m)).toEqual([4, 2.5, 2.5, 1, 10, 5.5])
})

test.each(['FETCH FIRST 1 ROWS ONLY', 'FETCH NEXT ROW ONLY'])('%s is a LIMIT', async (clause) => {
  expect(await run(`SELECT k, count(*) AS n FROM t GROUP BY k ORDER BY n ${clause}`, { t })).toEqual([{ k: 'b', n: 2 }])
})

test('USING gives a shared column once, from the side that has a row', async () => {
  const counts = '(SELECT k, count(*) AS total FROM t GROUP BY k) AS c'
  const rows = await run(`${NAMES} SELECT * FROM n FULL JOIN ${counts} USING (k) ORDER BY k`, { t, names })
  expect(rows).toEqual([
    { k: 'a', name: 'first', total: 4 },
    { k: 'b', total: 2 },
    { k: 'c', name: 'third', total: null },
  ])
})

test('USING chains, and in an ASOF join ends with the time', async () => {
  const marks = [
    { ts: 500, k: 'a', mark: 1 },
    { ts: 4000, k: 'a', mark: 2 },
  ]
  const sql = `${NAMES} SELECT k, v, mark, name FROM t ASOF JOIN marks USING (k, ts) JOIN n USING (k) WHERE v > 0`
  expect(await run(sql, { t, marks, names })).toEqual([
    { k: 'a', v: 1, mark: 1, name: 'first' },
    { k: 'a', v: 10, mark: 2, name: 'first' },
  ])
})

test.each([
  ['SELECT * FROM t WHERE k IN (SELECT k FROM names)', 'and JOIN it'],
  ['SELECT * FROM t WHERE EXISTS (SELECT * FROM names)', 'and JOIN it'],
  ['SELECT * FROM t WHERE v > (SELECT avg(v) FROM t)', 'and JOIN it'],
  ['SELECT k FROM t EXCEPT SELECT k FROM names', 'and JOIN it'],
  ['SELECT lead(v) OVER (ORDER BY ts) FROM t', 'use lag from the later row, or NEXT'],
  ['SELECT * FROM t NATURAL JOIN names', 'USING'],
  ['SELECT * FROM t JOIN (SELECT DISTINCT k FROM names) USING (k)', 'add one with AS'],
  ['SELECT TOP 2 * FROM t', 'LIMIT n'],
  ['SELECT * FROM t LIMIT 2', 'head'],
  ['SELECT * EXCEPT (k) FROM t', 'list those to keep'],
  ['SELECT k FROM t GROUP BY k ORDER BY k LIMIT 1 OFFSET 1', 'row_number()'],
  ['SELECT k FROM t GROUP BY k ORDER BY k FETCH FIRST 2 ROWS WITH TIES', 'rank()'],
  ['SELECT count(*) FROM t GROUP BY TUMBLE(ts, 1 HOUR)', 'a window goes in FROM'],
  ['SELECT string_agg(v, k) FROM t', 'text in quotes'],
  ['SELECT $query FROM t', 'use $type'],
])('%s is refused with the way out', async (sql, wayOut) => {
  await expect(run(sql, { t, names })).rejects.toThrow(wayOut)
})
