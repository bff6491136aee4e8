import { describe, expect, test } from 'vitest'
import { live } from './harness.js'

const start = Date.UTC(2026, 0, 1)
const at = (seconds) => start + seconds * 1000
const iso = (seconds) => new Date(at(seconds)).toISOString()

const SUMS = 'SELECT k, window_start, sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY k, window_start'
const SILENT = `SELECT k, $time AS noticed FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.ts AS seen
  PATTERN (A -> NOT B) WITHIN 30 SECONDS DEFINE A AS true, B AS true)`
const UNFILLED = `SELECT o.id, f.qty FROM orders o LEFT JOIN fills f
  ON o.id = f.id AND f.ts BETWEEN o.ts AND o.ts + 5 SECONDS`

describe.each([false, true])('live time, restoring after every step: %s', (restoring) => {
  const open = (sql, options = '') => {
    const query = live(options ? `CREATE QUERY q WITH (${options}) AS ${sql}` : sql, { start, restoring })
    /** A row that arrives at its own time. */
    const send = (seconds, data, from = {}) =>
      query.at(seconds * 1000).push(from.type ?? 't', { ts: at(seconds), ...data }, from)
    return { query, send }
  }
  const sum = (seconds, total, marks = {}, k = null) => ({ k, window_start: iso(seconds), total, ...marks })

  test('silence closes the last window', () => {
    const { query, send } = open(SUMS)
    send(1, { v: 4 })
    send(3, { v: 6 })
    expect(query.at(10_999).take()).toEqual([])
    expect(query.at(11_000).take()).toEqual([sum(0, 10)])
  })

  test('rows timed by their arrival wait for nothing', () => {
    const { query } = open('SELECT sum(v) AS total FROM TUMBLE(t, 10 SECONDS) GROUP BY window_start')
    query.at(1000).push('t', { v: 4 })
    expect(query.at(9999).take()).toEqual([])
    expect(query.at(10_000).take()).toEqual([{ total: 4 }])
  })

  test('each device is called silent once, 30 s after its last row', () => {
    const { query, send } = open(SILENT)
    send(0, { k: 'd1' })
    send(5, { k: 'd2' })
    send(20, { k: 'd1' })
    expect(query.at(35_999).take()).toEqual([])
    expect(query.at(3_600_000).take()).toEqual([
      { k: 'd2', noticed: iso(35) },
      { k: 'd1', noticed: iso(50) },
    ])
  })

  test('a dead link is not a dead sensor, until its backlog shows one', () => {
    const { query, send } = open(SILENT)
    send(0, { k: 'd1' }, { log: 'site' })
    send(5, { k: 'd2' }, { log: 'site' })
    send(6, { k: 'near' })
    query.lagging({ site: 6000 })
    expect(query.at(600_000).take()).toEqual([{ k: 'near', noticed: iso(36) }])
    for (let seconds = 20; seconds <= 600; seconds += 20) {
      query.push('t', { k: 'd1', ts: at(seconds) }, { log: 'site', stamp: seconds * 1000 })
      query.lagging({ site: seconds * 1000 })
    }
    expect(query.lagging({}).take()).toEqual([{ k: 'd2', noticed: iso(35) }])
  })

  test('a key that two logs feed merges the backlog of one that returns within max_wait', () => {
    const { query, send } = open(SUMS)
    send(1, { v: 1 }, { log: 'site' })
    query.lagging({ site: 1000 })
    for (const seconds of [5, 15, 25]) send(seconds, { v: 10 })
    expect(query.at(40_000).take()).toEqual([])
    query.push('t', { v: 2, ts: at(14) }, { log: 'site', stamp: 14_000 }).lagging({})
    expect(query.take()).toEqual([sum(0, 11), sum(10, 12), sum(20, 10)])
    expect(query.rejected).toEqual([])
  })

  test('a step after a held one is held too', () => {
    const { query, send } = open(
      `SELECT sum(total) AS total FROM TUMBLE((${SUMS}), window_start, 1 MINUTE) GROUP BY window_start`,
    )
    const from = (seconds) => ({ log: 'site', stamp: seconds * 1000 })
    for (const seconds of [1, 11, 21]) for (const k of ['a', 'b']) send(seconds, { k, v: 1 }, from(seconds))
    expect(query.lagging({ site: 21_000 }).at(600_000).take()).toEqual([])
    for (const seconds of [31, 41, 51])
      for (const k of ['a', 'b']) query.push('t', { k, v: 1, ts: at(seconds) }, from(seconds))
    expect(query.lagging({}).take()).toEqual([{ total: 12 }])
  })

  test('no order is unfilled within max_wait of a cut-off site, and none after it without the mark', () => {
    const { query, send } = open(UNFILLED, "max_wait = '20s'")
    query.lagging({ venue: 0 })
    send(1, { id: 1 }, { type: 'orders' })
    expect(query.at(26_000).take()).toEqual([])
    expect(query.at(28_000).take()).toEqual([{ id: 1, qty: null, _partial: true }])
    send(30, { id: 2 }, { type: 'orders' })
    query.at(45_000).push('fills', { id: 2, qty: 7, ts: at(32) }, { log: 'venue', stamp: 32_000 })
    expect(query.lagging({}).take()).toEqual([{ id: 2, qty: 7 }])
  })

  test('a row from the future, from 1970 or with no time is rejected, and changes nothing', () => {
    const { query, send } = open(SUMS)
    send(1, { v: 4 })
    send(1, { v: 100, ts: 4 })
    send(3, { v: 100, ts: at(86_400) })
    send(4, { v: 100, ts: 5 })
    send(5, { v: 100, ts: 'soon' })
    send(6, { v: 6 })
    expect(query.at(20_000).take()).toEqual([sum(0, 10)])
    send(60, { v: 100, ts: 6 })
    expect(query.at(100_000).take()).toEqual([])
    expect(query.rejected.map(({ reason }) => reason.split(/[:,]/)[0])).toEqual([
      'late',
      'from the future',
      'late',
      'its time',
      'late',
    ])
  })

  test("one device's wrong clock harms no other", () => {
    const { query, send } = open(SUMS)
    send(1, { k: 'fast', v: 1, ts: at(1800) })
    send(2, { k: 'right', v: 2 })
    send(3, { k: 'slow', v: 3, ts: at(-1800) })
    expect(
      query
        .at(20_000)
        .take()
        .map(({ total }) => total),
    ).toEqual([2, 1, 3])
  })

  test('rows within the lateness are put in order, and one past it is rejected', () => {
    const bars = `SELECT first(p) AS open, max(p) AS high, min(p) AS low, last(p) AS close
      FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY window_start`
    const { query } = open(bars, "lateness = '3s'")
    for (const [seconds, p] of [
      [4, 11],
      [1, 10],
      [12, 20],
      [9, 13],
      [14, 21],
      [8, 99],
    ])
      query.push('t', { ts: at(seconds), p })
    expect(query.take()).toEqual([{ open: 10, high: 13, low: 10, close: 13 }])
    expect(query.rejected).toEqual([{ data: { ts: at(8), p: 99 }, reason: expect.stringMatching(/^late/) }])
  })

  test('a device that stalls in mid-window and then uploads gets that window again, whole', () => {
    const { query, send } = open(SUMS)
    send(1, { v: 1 })
    expect(query.at(600_000).take()).toEqual([sum(0, 1)])
    for (const seconds of [5, 9, 12, 25]) query.push('t', { ts: at(seconds), v: seconds })
    expect(query.at(700_000).take()).toEqual([sum(0, 15, { _revision: true }), sum(10, 12), sum(20, 25)])
    expect(query.rejected).toEqual([])
  })

  test('a session that a stalled device carries on is revised, and a new one is not', () => {
    const { query, send } = open('SELECT count(*) AS n FROM SESSION(t, ts, 10 SECONDS) GROUP BY window_start')
    send(1, {})
    expect(query.at(600_000).take()).toEqual([{ n: 1 }])
    for (const seconds of [8, 16, 24, 50]) query.push('t', { ts: at(seconds) })
    expect(query.at(700_000).take()).toEqual([{ n: 4, _revision: true }, { n: 1 }])
  })

  test('a stall does not lose a match that was under way', () => {
    const { query, send } = open(`SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES B.v AS v
      PATTERN (A B) WITHIN 5 SECONDS DEFINE A AS v = 1, B AS v = 2)`)
    send(1, { v: 1 })
    query.at(600_000).push('t', { ts: at(2), v: 2 })
    expect(query.at(602_000).take()).toEqual([{ v: 2 }])
  })

  test('rows from a device whose clock is stuck do not pile up', () => {
    const { query, send } = open('SELECT lag(v) OVER (ORDER BY ts) AS before FROM t')
    for (let v = 0; v < 10; v++) send(v / 2, { v, ts: start })
    expect(query.take()).toHaveLength(10)
  })

  test.each([0, 10, 4000])('history replayed with %i ms between rows gives the same windows', (pauseMs) => {
    const { query } = open(SUMS)
    for (let row = 0; row < 6; row++) query.at(row * pauseMs).push('t', { ts: Date.UTC(2019, 5, 1) + row * 4000, v: 1 })
    expect(
      query
        .at(100_000)
        .take()
        .map(({ window_start, total }) => [window_start, total]),
    ).toEqual([
      ['2019-06-01T00:00:00.000Z', 3],
      ['2019-06-01T00:00:10.000Z', 2],
      ['2019-06-01T00:00:20.000Z', 1],
    ])
  })

  test("with clock = 'data', other keys' rows close a quiet key's window, and silence does not", () => {
    const { query } = open(SUMS, "clock = 'data'")
    query.push('t', { k: 'quiet', ts: at(-99), v: 1 })
    expect(query.at(60_000).take()).toEqual([])
    query.push('t', { k: 'busy', ts: at(-85), v: 2 })
    expect(query.take()).toEqual([sum(-100, 1, {}, 'quiet')])
  })

  test('daily windows follow local midnight', () => {
    const days = 'SELECT count(*) AS hours FROM TUMBLE(t, ts, 1 DAY) GROUP BY window_start'
    const { query } = open(days, "time_zone = 'Europe/Paris'")
    for (let hour = 0; hour < 47; hour++) query.push('t', { ts: Date.UTC(2025, 2, 28, 23 + hour) })
    expect(query.at(7_200_000).take()).toEqual([{ hours: 24 }, { hours: 23 }])
  })

  test('trades wait for the bar that the same query makes of them', () => {
    const { query, send } = open(`SELECT t.v, b.total FROM t JOIN (${SUMS}) b
      ON t.k = b.k AND t.ts BETWEEN b.window_start AND b.window_start + 9 SECONDS`)
    for (const seconds of [1, 5, 8, 12]) send(seconds, { k: 'a', v: seconds })
    expect(
      query
        .at(60_000)
        .take()
        .map(({ total }) => total),
    ).toEqual([14, 14, 14, 12])
    expect(query.rejected).toEqual([])
  })
})
