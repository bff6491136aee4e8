import { expect, test } from 'vitest'
import { live, run } from './harness.js'

const SUMS = 'SELECT k, sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY k, window_start'
const SLIDING = 'SELECT sum(v) OVER (ORDER BY ts ROWS 4999 PRECEDING) AS total FROM t'

test('a commit writes only the keys that changed', () => {
  const query = live(SUMS)
  for (let k = 0; k < 1000; k++) query.push('t', { k, ts: 1, v: 1 })
  const all = query.save()
  expect(query.push('t', { k: 7, ts: 2, v: 1 }).save()).toBeLessThan(all / 200)
})

test('a key with a long buffer costs little at each commit, and is restored whole', () => {
  const query = live(`CREATE QUERY q WITH (lateness = '0s') AS ${SLIDING}`)
  const send = (ts) => query.at(ts).push('t', { ts, v: ts })
  for (let ts = 0; ts < 5000; ts++) send(ts)
  expect(query.save()).toBeGreaterThan(30_000)
  let written = 0
  for (let ts = 5000; ts < 7000; ts++) written += send(ts).save()
  expect(written / 2000).toBeLessThan(1000)
  query.restart()
  send(7000)
  expect(query.take().at(-1)).toEqual({ total: (5000 * (2001 + 7000)) / 2 })
})

test('the state empties after 50,000 one-off keys have passed through a window', () => {
  const query = live(SUMS)
  for (let k = 0; k < 50_000; k++) query.push('t', { k, ts: 1, v: 1 })
  expect(query.at(11_000).take()).toHaveLength(50_000)
  expect(query.size).toEqual({ keys: 0, bytes: 0 })
})

test('a key is remembered for a while, and then leaves nothing in the store', () => {
  const query = live(`CREATE QUERY q WITH (remember = '1m') AS ${SUMS}`)
  query.push('t', { k: 'a', ts: 1, v: 1 }).at(20_000).restart()
  const remembering = query.records.size
  query.at(80_000).restart()
  expect(query.records.size).toBe(remembering - 1)
})

test('past max_state a query stops and says why', async () => {
  const sql = `CREATE QUERY q WITH (max_state = '10KB') AS ${SUMS}`
  const rows = Array.from({ length: 2000 }, (_, k) => ({ k, ts: 1, v: 1 }))
  const query = live(sql)
  for (const row of rows) query.push('t', row)
  expect(() => query.save()).toThrow(/2000 keys, past its max_state of 10 kB/)
  await expect(run(sql, { t: rows })).rejects.toThrow(/max_state/)
})
