import { describe, expect, test } from 'vitest'
import { live, run } from '../harness.js'
import { at, iso, T0 } from './twins.js'

const liveFromT0 = (sql) => live(sql, { start: T0, restoring: true })
/** Publishes a row at `second`, dated `second` too unless it has its own `ts`. */
const send = (query, second, row) => query.at(second * 1000).push('t', { ts: at(second), ...row })
const sums = 'SELECT k, window_start, sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY k, window_start'
const total = (second, sum, marks = {}) => ({ k: 'a', window_start: iso(at(second)), total: sum, ...marks })

describe('closing', () => {
  test('the last window closes in silence', () => {
    const query = liveFromT0(sums)
    send(query, 1, { k: 'a', v: 4 })
    send(query, 3, { k: 'a', v: 6 })
    expect(query.at(9999).take()).toEqual([])
    expect(query.at(11_000).take()).toEqual([total(0, 10)])
  })

  test('rows within the lateness take their place in time, and a later one is rejected', () => {
    const query = liveFromT0(`CREATE QUERY bars WITH (lateness = '3s') AS
      SELECT first(p) AS open, max(p) AS high, min(p) AS low, last(p) AS close
      FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY window_start`)
    const prices = { 4: 11, 1: 10, 12: 20, 9: 13, 14: 21, 8: 99 }
    for (const second of [4, 1, 12, 9, 14, 8]) send(query, 14, { ts: at(second), p: prices[second] })
    expect(query.take()).toEqual([{ open: 10, high: 13, low: 10, close: 13 }])
    expect(query.rejected).toEqual([{ data: { ts: at(8), p: 99 }, reason: expect.stringMatching(/^late/) }])
  })

  test('a row beyond the lateness still counts while its window is open', () => {
    const query = liveFromT0(sums)
    for (const second of [5, 8]) send(query, second, { k: 'a', v: 1 })
    send(query, 8, { ts: at(1), k: 'a', v: 1 })
    expect(query.at(20_000).take()).toEqual([total(0, 3)])
  })

  test('and takes its place in time, for first and last', () => {
    const query = liveFromT0(`SELECT first(v) AS open, last(v) AS close, max_by(v, 1) AS tied
      FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY window_start`)
    for (const second of [3, 5, 8]) send(query, second, { v: second })
    for (const second of [1, 4]) send(query, 8, { ts: at(second), v: second })
    expect(query.at(20_000).take()).toEqual([{ open: 1, close: 8, tied: 1 }])
  })

  test('a device that stalls and then uploads gets its open window again, whole', () => {
    const query = liveFromT0(sums)
    send(query, 2, { k: 'a', v: 1 })
    expect(query.at(600_000).take()).toEqual([total(0, 1)])
    for (const second of [6, 12, 17, 25]) send(query, 600, { ts: at(second), k: 'a', v: 1 })
    expect(query.at(700_000).take()).toEqual([total(0, 2, { _revision: true }), total(10, 2), total(20, 1)])
    expect(query.rejected).toEqual([])
  })

  test('every hopping window that silence closed comes again', () => {
    const query = liveFromT0(sums.replace('TUMBLE(t, ts,', 'HOP(t, ts, 5 SECONDS,'))
    send(query, 6, { k: 'a', v: 1 })
    expect(query.at(600_000).take()).toEqual([total(0, 1), total(5, 1)])
    for (const second of [7, 12]) send(query, 600, { ts: at(second), k: 'a', v: 1 })
    const _revision = true
    expect(query.at(700_000).take()).toEqual([total(0, 2, { _revision }), total(5, 3, { _revision }), total(10, 1)])
  })

  test('a session that silence closed goes on when its backlog comes', () => {
    const query = liveFromT0(sums.replace('TUMBLE', 'SESSION'))
    send(query, 2, { k: 'a', v: 1 })
    expect(query.at(600_000).take()).toEqual([total(2, 1)])
    for (const second of [9, 16, 40]) send(query, 600, { ts: at(second), k: 'a', v: 1 })
    expect(query.at(700_000).take()).toEqual([total(2, 3, { _revision: true }), total(40, 1)])
  })

  test('a sliding frame still holds its rows when a stalled device uploads', () => {
    const query = liveFromT0('SELECT sum(v) OVER (PARTITION BY k ORDER BY ts RANGE 10 SECONDS PRECEDING) AS s FROM t')
    send(query, 2, { k: 'a', v: 1 })
    for (const second of [6, 14]) send(query, 600, { ts: at(second), k: 'a', v: 1 })
    expect(query.at(700_000).take()).toEqual([{ s: 1 }, { s: 2 }, { s: 2 }])
  })

  test.each([0, 1000, 3000])('history from 2019, replayed %i ms apart, gives the same windows', (apartMs) => {
    const query = liveFromT0(sums)
    for (const [n, second] of ['01', '04', '07', '10', '13'].entries()) {
      query.at(n * apartMs).push('t', { ts: `2019-03-01T12:00:${second}Z`, k: 'a', v: 1 })
    }
    expect(query.at(60_000).take()).toEqual([
      { k: 'a', window_start: '2019-03-01T12:00:00.000Z', total: 3 },
      { k: 'a', window_start: '2019-03-01T12:00:10.000Z', total: 2 },
    ])
  })

  test("one device's wrong clock changes no result", () => {
    const query = liveFromT0(sums)
    send(query, 1, { k: 'a', v: 4 })
    send(query, 3, { ts: at(86_403), k: 'b', v: 100 })
    send(query, 4, { ts: 5, k: 'a', v: 100 })
    send(query, 5, { k: 'a', v: 6 })
    expect(query.at(20_000).take()).toEqual([total(0, 10)])
    expect(query.rejected.map(({ reason }) => reason.split(':')[0])).toEqual(['from the future', 'late'])
  })

  test('the top of a window waits for the key that closes last', () => {
    const query = liveFromT0(`${sums} ORDER BY total DESC LIMIT 1`)
    send(query, 100, { ts: at(1), k: 'a', v: 9 })
    send(query, 100, { ts: at(9), k: 'b', v: 1 })
    expect(query.at(200_000).take()).toEqual([total(0, 9)])
    expect(query.rejected).toEqual([])
  })
})

describe('state', () => {
  const oneOffKeys = (query, count) => {
    for (let k = 0; k < count; k++) query.push('t', { ts: at(1), k, v: 1 })
    return query
  }

  test('50,000 one-off keys leave none after their window closes', () => {
    const query = oneOffKeys(live(sums, { start: T0 }).at(1000), 50_000)
    expect(query.at(12_000).rows.length).toBe(50_000)
    expect(query.size).toEqual({ keys: 0, bytes: 0 })
  })

  test('a query at its state limit stops and says so', () => {
    const query = oneOffKeys(live(`CREATE QUERY q WITH (max_state = '50KB') AS ${sums}`, { start: T0 }), 2000)
    expect(() => query.save()).toThrow(/max_state/)
  })

  test.each([
    'SELECT count(*) FROM HOP(t, ts, 1 SECOND, 5 SECONDS) GROUP BY k, window_start',
    'SELECT count(*) FROM SESSION(t, ts, 5 SECONDS) GROUP BY k, window_start',
    'SELECT count(*) FROM TUMBLE(t, ts, 2 ROWS) GROUP BY k, window_start',
    `${sums} EMIT EMPTY WINDOWS FOR 30 SECONDS`,
    `${sums} ORDER BY total LIMIT 1`,
    'SELECT count(*) OVER (PARTITION BY k ORDER BY ts RANGE 5 SECONDS PRECEDING) FROM t',
    'SELECT * FROM DEDUPLICATE(t, ts, 5 SECONDS, k)',
    'SELECT a.v FROM t a FULL JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + 5 SECONDS',
    'SELECT a.v FROM t a ASOF JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts - 5 SECONDS AND a.ts',
  ])('%s frees its keys', (sql) => {
    const query = liveFromT0(sql)
    for (const second of [1, 2]) send(query, second, { k: 'a', v: 1 })
    expect(query.size.keys).toBeGreaterThan(0)
    expect(query.at(100_000).size.keys).toBe(0)
  })

  test('a row is added once and merged a few times, whatever the overlap', async () => {
    let steps = 0
    const step = (a, b) => ++steps && a + b
    const functions = { tally: { create: () => 0, add: step, merge: step, result: (sum) => sum } }
    const t = Array.from({ length: 3000 }, (_, n) => ({ ts: at(n), v: 1 }))
    const hopping = 'SELECT tally(v) AS n FROM HOP(t, ts, 1 SECOND, 1000 SECONDS) GROUP BY window_start'
    const sliding = 'SELECT tally(v) OVER (ORDER BY ts ROWS 999 PRECEDING) AS n FROM t'
    for (const sql of [hopping, sliding]) {
      steps = 0
      expect((await run(sql, { t }, { functions }))[2000]).toEqual({ n: 1000 })
      expect(steps / t.length).toBeLessThan(5)
    }
  })
})

describe('days', () => {
  const hourly = (from, hours) => Array.from({ length: hours }, (_, n) => ({ ts: Date.parse(from) + n * 3_600_000 }))
  const hoursIn = async (zone, window, t) => {
    const sql = `CREATE QUERY q WITH (time_zone = '${zone}') AS SELECT window_start, count(*) AS n FROM ${window}`
    return (await run(`${sql} GROUP BY window_start`, { t })).map(
      ({ window_start, n }) => `${window_start.slice(5, 16)} ${n}`,
    )
  }

  test.each([
    ['Europe/Paris', '2024-03-29T23:00Z', 71, ['03-29T23:00 24', '03-30T23:00 23', '03-31T22:00 24']],
    ['America/New_York', '2024-11-02T04:00Z', 73, ['11-02T04:00 24', '11-03T04:00 25', '11-04T05:00 24']],
    ['America/Santiago', '2024-09-07T04:00Z', 47, ['09-07T04:00 24', '09-08T04:00 23']],
    ['America/Havana', '2024-11-02T04:00Z', 49, ['11-02T04:00 24', '11-03T04:00 25']],
    ['Asia/Kolkata', '2024-01-01T18:30Z', 24, ['01-01T18:30 24']],
  ])('follow midnight in %s', async (zone, from, hours, expected) => {
    expect(await hoursIn(zone, 'TUMBLE(t, ts, 1 DAY)', hourly(from, hours))).toEqual(expected)
  })

  test('an offset is a local time of day, even in the hour that comes twice', async () => {
    const days = await hoursIn('Europe/Paris', 'TUMBLE(t, ts, 1 DAY, 150 MINUTES)', hourly('2024-10-26T01:00Z', 49))
    expect(days).toEqual(['10-26T00:30 24', '10-27T00:30 25'])
  })
})

describe('on request', () => {
  test('an open window is shown after every row, and its result is not marked', () => {
    const query = liveFromT0(`${sums} EMIT UPDATES`)
    for (const second of [1, 3]) send(query, second, { k: 'a', v: 2 })
    expect(query.at(5000).take()).toEqual([total(0, 2, { _early: true }), total(0, 4, { _early: true })])
    expect(query.at(11_000).take()).toEqual([total(0, 4)])
  })

  test.each([
    'TUMBLE(t, ts, 1 MINUTE)',
    'HOP(t, ts, 1 MINUTE, 2 MINUTES)',
    'SESSION(t, ts, 1 MINUTE)',
    'TUMBLE(t, ts, 9 ROWS)',
  ])('%s is shown at intervals, and only after a change', (window) => {
    const query = liveFromT0(`SELECT count(*) AS n FROM ${window} GROUP BY window_start EMIT UPDATES EVERY 5 SECONDS`)
    for (const second of [1, 2, 3, 21]) send(query, second, {})
    expect(query.at(40_000).take()).toEqual([3, 4].map((n) => ({ n, _early: true })))
  })

  test('a query over early updates counts each window once', async () => {
    const t = [1, 2, 11].map((second) => ({ ts: at(second), k: 'a', v: 1 }))
    const sql = `CREATE QUERY bars AS ${sums} EMIT UPDATES; SELECT sum(total) AS all_told FROM bars`
    expect(await run(sql, { t })).toEqual([{ all_told: 3 }])
  })

  test('a silent key gets empty windows for as long as was asked', () => {
    const query = liveFromT0(`${sums} EMIT EMPTY WINDOWS FOR 25 SECONDS`)
    send(query, 1, { k: 'a', v: 2 })
    expect(query.at(600_000).take()).toEqual([total(0, 2), total(10, null), total(20, null)])
  })
})

describe('names', () => {
  const t = [
    { ts: at(1), k: 'a', v: 1 },
    { ts: at(2), k: 'A', v: 2 },
  ]

  test.each([
    'SELECT upper(k) AS u, sum(v) AS s FROM TUMBLE(t, ts, 1 DAY) GROUP BY u, window_start HAVING s > 2',
    'SELECT upper(w.k) AS u, sum(v) AS s FROM TUMBLE(t, ts, 1 DAY) w GROUP BY UPPER(k), w.window_end',
    "SELECT upper(k) AS u, sum(v) AS s FROM TUMBLE(t, ts, 1 DAY) WHERE window_start > '2020' GROUP BY 1",
    'SELECT upper(k) AS u, sum(v) AS s FROM (SELECT * FROM TUMBLE(t, ts, 1 DAY)) GROUP BY u, window_start',
  ])('%s', async (sql) => {
    expect(await run(sql, { t })).toEqual([{ u: 'A', s: 3 }])
  })

  test('a key may be called __proto__', async () => {
    const rows = [JSON.parse(`{"ts":${T0},"__proto__":7}`)]
    const [row] = await run('SELECT __proto__ FROM TUMBLE(t, ts, 1 DAY) GROUP BY __proto__', { t: rows })
    expect(JSON.stringify(row)).toBe('{"__proto__":7}')
  })

  test('* beside OVER gives only the columns of the row', async () => {
    const rows = await run('SELECT *, lag(v, 1, 0) OVER (ORDER BY ts) AS was FROM t', { t })
    expect(rows).toEqual(t.map((row) => ({ ...row, was: row.v - 1 })))
  })

  test('further ORDER BY keys order rows of the same time', async () => {
    const tied = [3, 1, 2].map((v) => ({ ts: T0, v }))
    const sql = 'SELECT v, sum(v) OVER w AS s, row_number() OVER w AS n FROM t WINDOW w AS (ORDER BY ts, v)'
    expect((await run(sql, { t: tied })).map(Object.values).join(' ')).toBe('1,1,1 2,3,2 3,6,3')
  })

  test('ranks count ties as SQL does, also over a subquery', async () => {
    const scores = [5, 7, 7, 3].map((v, k) => ({ ts: at(k), k, v }))
    const sql = `SELECT total, rank() OVER w AS r, dense_rank() OVER w AS d FROM (${sums})
      WINDOW w AS (PARTITION BY window_start ORDER BY total DESC)`
    expect((await run(sql, { t: scores })).map(Object.values).join(' ')).toBe('7,1,1 7,1,1 5,3,2 3,4,3')
  })

  test('DISTINCT gives each row once', async () => {
    expect(await run('SELECT DISTINCT upper(k) AS u FROM t', { t })).toEqual([{ u: 'A' }])
    expect(await run('SELECT DISTINCT upper(k) AS u FROM TUMBLE(t, ts, 1 DAY)', { t })).toEqual([{ u: 'A' }])
  })
})

test.each([
  [
    'SELECT v FROM TUMBLE(t, ts, 1 DAY) GROUP BY k, window_start',
    'add it to GROUP BY, or use an aggregate such as last(v)',
  ],
  ['SELECT * FROM TUMBLE(t, ts, 1 DAY) GROUP BY k', 'name its keys and aggregates'],
  ['SELECT count(*) FROM TUMBLE(t, ts, 60)', 'the size must be a duration'],
  ['SELECT count(*) FROM TUMBLE(t, ts, 0 SECONDS)', 'above 0'],
  ['SELECT count(*) FROM HOP(t, ts, 1 MINUTE)', 'write HOP(input, time, slide, size'],
  ['SELECT count(*) FROM HOP(t, ts, 1 MILLISECOND, 1 DAY)', 'use a longer slide'],
  ['SELECT count(*) FROM SESSION(t, ts, 1 DAY) EMIT EMPTY WINDOWS', 'never empty'],
  ['SELECT max(ts - window_start) FROM TUMBLE(t, ts, 1 DAY)', 'belongs to the whole window'],
  ['SELECT sum(max(v)) FROM TUMBLE(t, ts, 1 DAY)', 'max(v) cannot be inside an aggregate'],
  ['SELECT approx_percentile(v, 95) FROM t', 'from 0 to 1'],
  ['SELECT k, kurtosis(v) FROM t GROUP BY k', 'kurtosis'],
  ['SELECT sum(v, 2) FROM t', 'sum takes one argument'],
  ['SELECT * FROM t ORDER BY v', 'a stream has no end'],
  ['SELECT * FROM t LIMIT 3', 'needs ORDER BY'],
  ['SELECT v FROM t EMIT UPDATES', 'EMIT applies to'],
  ['SELECT lag(v) FROM t', 'lag needs OVER'],
  ['SELECT lead(v) OVER (ORDER BY ts) FROM t', 'use lag'],
  ['SELECT agv(v) OVER (ORDER BY ts) FROM t', 'cannot be used with OVER'],
  ['SELECT rank() OVER (ORDER BY v DESC) FROM t', 'PARTITION BY window_start'],
  ['SELECT * FROM DEDUPLICATE(t, ts, 1 DAY)', 'write DEDUPLICATE('],
  ['SELECT lag(count(*)) OVER (ORDER BY k) FROM t GROUP BY k', 'OVER needs a stream'],
])('%s is refused', async (sql, reason) => {
  await expect(run(sql, { t: [] })).rejects.toThrow(reason)
})
