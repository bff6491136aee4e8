import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { at, iso, T0 } from './analytics/twins.js'
import { expectRows, live, run } from './harness.js'

const rises = (pattern) => `SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
  MEASURES FIRST(ts) AS began, LAST(ts) AS ended PATTERN ${pattern} DEFINE A AS v = 0, B AS v = 1)`
const counts = (time, pattern = '(A B+)') =>
  `SELECT window_start, count(*) AS n FROM TUMBLE((${rises(pattern)}), ${time}, 10 SECONDS) GROUP BY window_start`
const send = (query, second, k, v) => query.at(second * 1000).push('t', { ts: at(second), k, v })
const count = (second, n, marks = {}) => ({ window_start: iso(at(second)), n, ...marks })

describe.each(['$time', 'began', 'ended'])('a window by %s over the matches of many keys', (time) => {
  const withSlowKey = () => {
    const query = live(counts(time), { start: T0, restoring: true })
    send(query, 1, 'slow', 0)
    send(query, 2, 'slow', 1)
    for (const from of [3, 13, 23]) for (const v of [0, 1, 2]) send(query, from + v, 'busy', v)
    return query
  }

  test('waits for a match that is slow to end', () => {
    const query = withSlowKey()
    expect(query.at(40_000).take()).toEqual([])
    send(query, 40, 'slow', 2)
    expect(query.at(50_000).take()).toEqual([count(0, 2), count(10, 1), count(20, 1)])
    expect(query.rejected).toEqual([])
  })

  test('goes on after max_wait without a key that has died, and marks the window that lacks its match', () => {
    const query = withSlowKey()
    expect(query.at(75_000).take()).toEqual([count(0, 1, { _partial: true }), count(10, 1), count(20, 1)])
    for (const v of [0, 1, 2]) send(query, 83 + v, 'busy', v)
    expect(query.at(95_000).take()).toEqual([count(80, 1)])
  })

  test('gives live what a file gives', async () => {
    const rows = fc.array(fc.tuple(fc.nat(3), fc.nat(2)), { minLength: 20, maxLength: 40 })
    const patterns = fc.constantFrom('(A B+)', '(A+ B*)', '(A B* A?)', '(A -> B)', '(A B+) WITHIN 20 SECONDS')
    const isSame = async (picks, pattern) => {
      const sql = counts(time, pattern)
      const t = picks.map(([k, v], place) => ({ ts: at(place * 1.5), k, v }))
      const query = live(sql, { start: T0 })
      for (const [place, row] of t.entries()) query.at(place * 1500).push('t', row)
      query.finish()
      expect(query.rejected).toEqual([])
      expectRows(query.take(), await run(sql, { t }))
    }
    await fc.assert(fc.asyncProperty(rows, patterns, isSame), { seed: 5, numRuns: 100 })
  })
})

test('in a top N, a device whose clock is ahead closes no window of the others', () => {
  const query = live(
    'SELECT k, sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY k, window_start ORDER BY total DESC LIMIT 1',
    { start: T0, restoring: true },
  )
  send(query, 1, 'a', 4)
  for (const second of [2, 14]) query.push('t', { ts: at(1800 + second), k: 'ahead', v: 100 })
  send(query, 3, 'a', 6)
  send(query, 12, 'b', 1)
  expect(query.at(30_000).take()).toEqual([
    { k: 'a', total: 10 },
    { k: 'b', total: 1 },
  ])
  expect(query.rejected).toEqual([])
})

describe('a window by the starts of sessions', () => {
  const starts = `SELECT window_start, count(*) AS n FROM TUMBLE(
    (SELECT window_start AS began FROM SESSION(t, ts, 5 SECONDS) GROUP BY k, window_start), began, 10 SECONDS)
    GROUP BY window_start`

  test('waits for a long session', () => {
    const query = live(starts, { start: T0, restoring: true })
    for (let second = 1; second < 40; second += 2) {
      send(query, second, 'long')
      if (second % 10 === 3) send(query, second, 'short')
    }
    expect(query.at(90_000).take()).toEqual([count(0, 2), count(10, 1), count(20, 1), count(30, 1)])
    expect(query.rejected).toEqual([])
  })
})

describe('a window over the windows of many keys', () => {
  const totals = `SELECT window_start, sum(n) AS n FROM TUMBLE(
    (SELECT window_start AS began, count(*) AS n FROM TUMBLE(t, ts, 5 SECONDS) GROUP BY k, window_start), began, 10 SECONDS)
    GROUP BY window_start`

  test('counts a rare key when history is replayed at once', () => {
    const query = live(totals, { start: T0, restoring: true }).at(86_400_000)
    for (let second = 0; second < 60; second++) {
      query.push('t', { ts: at(second), k: 'busy' })
      if (second % 40 === 0) query.push('t', { ts: at(second), k: 'rare' })
    }
    const counted = query.at(86_500_000).take()
    expect(counted).toEqual([11, 10, 10, 10, 11, 10].map((n, place) => count(place * 10, n)))
  })

  test('is held up only once by a device whose clock is an hour behind', () => {
    const query = live(totals, { start: T0 })
    for (let second = 0; second < 200; second++) {
      send(query, second, 'right')
      query.push('t', { ts: at(second - 3600), k: 'behind' })
    }
    expect(query.take().slice(-10)).toEqual(Array.from({ length: 10 }, (_, place) => count(90 + place * 10, 10)))
  })
})
