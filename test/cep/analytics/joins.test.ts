import { describe, expect, test } from 'vitest'
import { expectRows, live, run } from '../harness.js'
import { at, iso, T0 } from './twins.js'

const liveFromT0 = (sql) => live(sql, { start: T0, restoring: true })

describe('orders left-joined with fills', () => {
  const sql = `SELECT o.id, f.qty FROM orders o
    LEFT JOIN fills f ON o.id = f.id AND f.$time BETWEEN o.$time AND o.$time + 5 SECONDS`

  test('a filled order gives one row at once, and never an unmatched one', () => {
    const query = liveFromT0(sql).push('orders', { id: 1 })
    expect(query.at(2000).push('fills', { id: 1, qty: 9 }).take()).toEqual([{ id: 1, qty: 9 }])
    expect(query.at(60_000).take()).toEqual([])
  })

  test('an unfilled one is reported when its time is up', () => {
    const query = liveFromT0(sql).push('orders', { id: 1 })
    expect(query.at(4999).take()).toEqual([])
    expect(query.at(5001).take()).toEqual([{ id: 1, qty: null }])
    expect(query.rows[0].timeMs).toBe(at(5))
  })

  test('while the fills are cut off, none is called unfilled within max_wait, and then only as partial', () => {
    const query = liveFromT0(sql).lagging({ site: 0 }).at(1000).push('orders', { id: 1 })
    expect(query.at(60_000).take()).toEqual([])
    expect(query.at(70_000).take()).toEqual([{ id: 1, qty: null, _partial: true }])
  })

  test('a fill in the backlog still finds its order', () => {
    const query = liveFromT0(sql).lagging({ site: 0 }).at(1000).push('orders', { id: 1 }).at(30_000)
    query.push('fills', { id: 1, qty: 9 }, { log: 'site', stamp: 3000 }).lagging({})
    expect(query.at(200_000).take()).toEqual([{ id: 1, qty: 9 }])
  })
})

describe('streams', () => {
  const t = [1, 2, 12].map((second) => ({ ts: at(second), k: 'a', v: second }))
  const u = [3, 25].map((second) => ({ ts: iso(at(second)), k: 'a', v: second }))
  const sumsOf = (type) =>
    `(SELECT k, window_start, sum(v) AS s FROM TUMBLE(${type}, ts, 10 SECONDS) GROUP BY k, window_start)`

  test('two windowed streams join on their window', async () => {
    const sql = `SELECT a.s AS a, b.s AS b FROM ${sumsOf('t')} a FULL JOIN ${sumsOf('u')} b
      ON a.k = b.k AND a.window_start = b.window_start`
    expectRows(await run(sql, { t, u }), [
      { a: 3, b: 3 },
      { a: 12, b: null },
      { a: null, b: 25 },
    ])
  })

  test('the bound of an inner join may be in WHERE, as a difference of times in different forms', async () => {
    const sql = 'SELECT t.v FROM t JOIN u ON t.k = u.k WHERE u.ts - t.ts BETWEEN 0 SECONDS AND 1 SECOND'
    expect(await run(sql, { t, u })).toEqual([{ v: 2 }])
  })

  test('an ASOF join with WHERE on its right side does not fall back to an older row', async () => {
    const sql = 'SELECT t.v FROM u ASOF JOIN t ON u.ts >= t.ts WHERE t.v < 10'
    expect(await run(sql, { t, u })).toEqual([{ v: 2 }])
  })
})

describe('tables', () => {
  const limits = 'CREATE TABLE limits KEY (machine) DELETE WHEN high IS NULL AS SELECT * FROM limit_changes;'
  const sites = 'CREATE TABLE sites KEY (machine) AS SELECT * FROM moves;'

  test('only real changes are emitted, and a deletion shows the row as it was', () => {
    const query = liveFromT0(limits)
    for (const high of [null, 5, 5, 6, null, null]) query.push('limit_changes', { machine: 'm1', high })
    expect(query.take()).toEqual([
      { machine: 'm1', high: 5 },
      { machine: 'm1', high: 6 },
      { machine: 'm1', high: 6, _deleted: true },
    ])
    expect(query.rows.map(({ subject }) => subject)).toEqual(['m1', 'm1', 'm1'])
  })

  test('a row joins the table as it stood when the row came', () => {
    const query = liveFromT0(`${limits} SELECT t.v, l.high FROM temps t LEFT JOIN limits l ON t.machine = l.machine`)
    for (const [v, high] of [50, 60, null].entries()) {
      query.push('temps', { machine: 'm1', v }).push('limit_changes', { machine: 'm1', high })
    }
    query.push('temps', { machine: 'm1', v: 3 })
    expect(query.take().map(({ high }) => high)).toEqual([null, 50, 60, null])
  })

  test('a table may be joined by a range, from either side, and its file is loaded first', async () => {
    const bands = [
      { name: 'cold', low: 0, high: 10 },
      { name: 'warm', low: 11, high: 30 },
    ]
    const sql = `CREATE TABLE b KEY (name) AS SELECT * FROM bands;
      SELECT t.v, b.name FROM b RIGHT JOIN t ON t.v BETWEEN b.low AND b.high`
    expect(await run(sql, { t: [{ v: 12 }, { v: 99 }], bands })).toEqual([
      { v: 12, name: 'warm' },
      { v: 99, name: null },
    ])
  })

  test('finding and losing a partner updates a row of a view', () => {
    const query = liveFromT0(`${limits} ${sites}
      CREATE TABLE view AS SELECT s.site, l.high FROM sites s LEFT JOIN limits l ON s.machine = l.machine`)
    query.push('moves', { machine: 'm1', site: 'north' })
    for (const high of [5, null]) query.push('limit_changes', { machine: 'm1', high })
    expect(query.take()).toEqual([null, 5, null].map((high) => ({ site: 'north', high })))
  })

  test('an inner view deletes its row when either side goes', () => {
    const query = liveFromT0(`${limits} ${sites} SELECT site, high FROM sites s JOIN limits l ON s.machine = l.machine`)
    query.push('moves', { machine: 'm1', site: 'north' })
    for (const high of [5, null]) query.push('limit_changes', { machine: 'm1', high })
    expect(query.take()).toEqual([
      { site: 'north', high: 5 },
      { site: 'north', high: 5, _deleted: true },
    ])
  })

  test('a row that moves leaves one group and enters another', () => {
    const query = liveFromT0(`${sites} SELECT site, count(*) AS n FROM sites GROUP BY site`)
    for (const site of ['north', 'south']) query.push('moves', { machine: 'm1', site })
    expect(query.take()).toEqual([
      { site: 'north', n: 1 },
      { site: 'north', n: 1, _deleted: true },
      { site: 'south', n: 1 },
    ])
  })

  test('a total over a table shows no step between the old row and the new', () => {
    const query = liveFromT0(`${limits} SELECT count(*) AS n, sum(high) AS s FROM limits`)
    for (const high of [5, 7, null]) query.push('limit_changes', { machine: 'm1', high })
    expect(query.take()).toEqual([
      { n: 1, s: 5 },
      { n: 1, s: 7 },
      { n: 0, s: null },
    ])
  })

  test('under a new key, another row returns when the latest leaves', () => {
    const query = liveFromT0(`${sites} CREATE TABLE newest KEY (site) AS SELECT * FROM sites`)
    for (const machine of ['m1', 'm2']) query.push('moves', { machine, site: 'north' })
    query.push('moves', { machine: 'm2', site: 'south' })
    expect(query.take().map(({ site, machine }) => `${site} ${machine}`)).toEqual([
      'north m1',
      'north m2',
      'north m1',
      'south m2',
    ])
  })

  test('a total over no rows is one row, and a grouped one is none', async () => {
    expect(await run('SELECT count(*) AS n, sum(v) AS s FROM t', { t: [] })).toEqual([{ n: 0, s: null }])
    expect(await run(`${limits} SELECT count(*) AS n FROM limits`, { limit_changes: [] })).toEqual([{ n: 0 }])
    expect(await run('SELECT count(*) FROM t GROUP BY k', { t: [] })).toEqual([])
  })

  test('over a file, a total is worked out once and rows come in the order asked for', async () => {
    let results = 0
    const tally = { create: () => 0, add: (sum, v) => sum + v, result: (sum) => ++results && sum }
    const t = [1, 5, 3, 1].map((v) => ({ v }))
    const rows = await run('SELECT tally(v) AS s FROM t GROUP BY v ORDER BY s DESC', { t }, { functions: { tally } })
    expect(rows).toEqual([{ s: 5 }, { s: 3 }, { s: 2 }])
    expect(results).toBe(3)
  })

  test('but a pattern over that total sees each change', async () => {
    const sql = `SELECT * FROM (SELECT count(*) AS n, max(ts) AS ts FROM t)
      MATCH_RECOGNIZE (ORDER BY ts MEASURES A.ts AS second PATTERN (A) DEFINE A AS n = 2)`
    expect(await run(sql, { t: [1, 2, 3].map((second) => ({ ts: at(second) })) })).toEqual([{ second: at(2) }])
  })

  test('keys that look alike as text stay apart', async () => {
    const t = [null, '[null]', '', '[""]', 'null'].map((k) => ({ k }))
    expect(await run('CREATE TABLE x KEY (k) AS SELECT * FROM t', { t })).toEqual(t)
  })
})

test.each([
  ['SELECT * FROM t JOIN u ON t.k = u.k', 'would keep every row for ever; add one, such as u.ts BETWEEN t.ts AND'],
  ['SELECT * FROM t JOIN u ON t.k = u.k AND u.ts >= t.ts', 'no bound on both ends'],
  ['SELECT * FROM t JOIN u ON t.k = u.k OR u.ts BETWEEN t.ts AND t.ts + 1 DAY', 'no bound on both ends'],
  ['SELECT * FROM t JOIN u ON u.ts BETWEEN t.ts + 1 DAY AND t.ts', 'the wrong way round'],
  ['SELECT * FROM t ASOF JOIN u ON t.k = u.k AND t.ts <= u.ts', 'such as t.ts >= u.ts'],
  ['SELECT * FROM t ASOF JOIN u ON t.ts >= u.ts AND t.v <> u.v', 'move this to WHERE'],
  ['CREATE TABLE x AS SELECT * FROM t', 'write CREATE TABLE x KEY'],
  [
    'CREATE TABLE x KEY (k) AS SELECT * FROM u; SELECT * FROM t FULL JOIN x ON t.k = x.k',
    'never known to be unmatched',
  ],
  ['CREATE TABLE x KEY (k) AS SELECT * FROM u; SELECT count(*) FROM TUMBLE(x, 1 DAY)', 'TUMBLE needs a stream'],
])('%s is refused', async (sql, reason) => {
  await expect(run(sql, { t: [], u: [] })).rejects.toThrow(reason)
})
