import { describe, expect, test, vi } from 'vitest'
import { stringifyJson } from '../../src/protocol/json.js'
import { Log } from '../../src/storage/log.js'
import { simulate } from '../simulator/simulation.js'

const LIMITS = 'CREATE TABLE limits KEY (machine) DELETE WHEN high IS NULL AS SELECT * FROM changes'
const limit = (machine, high) => ({ machine, high })

/** A network with `sql` applied at b, and a client at c. */
async function withTable(sql = LIMITS, options = {}) {
  const net = await simulate('a - b - c', options)
  await net.run((await net.b.application()).client.queries.apply(sql))
  const { client } = await net.c.application()
  const get = async (name, filter = '') =>
    (await net.run(client.tables.get(name, filter))).sort((x, y) => stringifyJson(x).localeCompare(stringifyJson(y)))
  async function watch(name, filter = '') {
    const subscription = await net.run(client.tables.watch(name, filter))
    const told = []
    const read = async () => {
      for await (const { data, snapshot, deleted } of subscription) {
        told.push(`${snapshot ? 'was' : deleted ? 'gone' : 'now'} ${data.machine} ${data.high}`)
      }
    }
    void read()
    return told
  }
  return { net, client, get, watch }
}

describe('get', () => {
  test('shows what was just published, at any broker, through a filter', async () => {
    const { net, get } = await withTable()
    expect(await get('limits')).toEqual([])
    await net.a.publishAll('changes', [limit('m1', 5), limit('m2', 50), limit('m3', 60)])
    await net.a.publishAll('changes', [limit('m1', 70), limit('m2', 6), limit('m3', null)])
    expect(await get('limits')).toEqual([limit('m1', 70), limit('m2', 6)])
    expect(await get('limits', 'high > 10')).toEqual([limit('m1', 70)])
  })

  test('reads a table of many pages, whose early rows later change or go', async () => {
    const { net, client, get } = await withTable()
    const rows = Array.from({ length: 60 }, (_, n) => ({ ...limit(`m${n}`, 50), note: 'x'.repeat(30_000) }))
    await net.run(client.tables.load('limits', rows.slice(0, 30)))
    await net.run(client.tables.load('limits', rows.slice(30)))
    await net.run(client.tables.load('limits', [limit('m0', 1), limit('m1', null)]))
    expect((await get('limits', 'high > 10')).length).toBe(58)
    expect(await get('limits', "machine = 'm0'")).toEqual([limit('m0', 1)])
    expect(await get('limits', "machine = 'm1' AND high > 0")).toEqual([])
  })

  test('finds a row by its key as the filter would, however the key is spelt, and as rows change', async () => {
    const { net, get } = await withTable(`${LIMITS}; CREATE TABLE pairs KEY (machine, high) AS SELECT * FROM changes`)
    const machines = [7, '007', '7.0', 'm7', '[7', 12345678901234567890n, true]
    const filters = ['machine = 7', "machine = '7'", "machine = '007'", "machine = '[7'", 'machine = 8']
    filters.push('machine = 12345678901234567890', 'machine = 7 AND high = 1', "machine = 'm7' AND high = '2'")
    for (const highs of [
      [1, '01', 1],
      [2, null],
      [null, 1, 2],
    ]) {
      const { client } = await net.a.application()
      await net.run(
        client.tables.load(
          'limits',
          machines.map((machine, at) => limit(machine, highs[at % highs.length])),
        ),
      )
      for (const table of ['limits', 'pairs']) {
        for (const filter of filters) expect(await get(table, filter)).toEqual(await get(table, `NOT NOT (${filter})`))
      }
    }
    expect(await get('limits', 'machine = 7')).toEqual([limit('007', 1), limit('7.0', 2)])
  })

  test('a row asked for by its key is found without reading the table again', async () => {
    const { net, client, get } = await withTable()
    const rows = Array.from({ length: 100 }, (_, n) => ({ ...limit(n, 50), note: 'x'.repeat(30_000) }))
    await net.run(client.tables.load('limits', rows))
    await get('limits', 'machine = 1')
    const reads = vi.spyOn(Log.prototype, 'read')
    expect(await get('limits', 'machine = 70')).toEqual([rows[70]])
    expect(reads.mock.calls.filter(([, types]) => types.includes('limits')).length).toBe(2)
    reads.mockRestore()
  })

  test('works while the table is paused, or its input is cut off', async () => {
    const { net, client, get } = await withTable()
    await net.a.publish('changes', limit('m1', 5))
    await net.advance(100)
    net.partition(['a'])
    await net.advance(100)
    const start = net.now
    expect(await get('limits')).toEqual([limit('m1', 5)])
    await net.run(client.queries.pause('limits'))
    expect(await get('limits')).toEqual([limit('m1', 5)])
    expect(net.now - start).toBeLessThan(1000)
  })

  test('follows a view over a running total and a table', async () => {
    const { net, get } = await withTable(`${LIMITS};
      CREATE TABLE peaks AS SELECT machine, max(v) AS peak FROM temps GROUP BY machine;
      CREATE TABLE over_limit AS SELECT p.machine FROM peaks p JOIN limits l ON p.machine = l.machine WHERE p.peak > l.high`)
    await net.a.publishAll('changes', [limit('m1', 50), limit('m2', 50)])
    await net.c.publishAll('temps', [
      { machine: 'm1', v: 60 },
      { machine: 'm2', v: 40 },
    ])
    expect(await get('over_limit')).toEqual([{ machine: 'm1' }])
    await net.a.publishAll('changes', [limit('m1', null), limit('m2', 30)])
    expect(await get('over_limit')).toEqual([{ machine: 'm2' }])
  })

  test('finds a row by its key, however the table came by that key', async () => {
    const { net, get } = await withTable(`CREATE TABLE pairs KEY (b, a) AS SELECT * FROM t;
      CREATE TABLE counts AS SELECT b AS letter, count(*) AS n FROM t GROUP BY b;
      CREATE TABLE swapped AS SELECT a AS b, b AS a FROM pairs`)
    await net.a.publish('t', { a: 7, b: 'x"é' })
    expect(await get('pairs', `a = '7' AND b = 'x"é'`)).toHaveLength(1)
    expect(await get('counts', `letter = 'x"é'`)).toHaveLength(1)
    expect(await get('swapped', `b = '7' AND a = 'x"é'`)).toHaveLength(1)
  })

  test('says what is wrong with a name or a filter', async () => {
    const { net, client, get } = await withTable(`${LIMITS}; CREATE QUERY hot AS SELECT * FROM temps;
      CREATE TABLE low AS SELECT * FROM limits WHERE high < 5`)
    await expect(get('limit')).rejects.toThrow('There is no table "limit"')
    await expect(get('hot')).rejects.toThrow('"hot" is a query, not a table')
    await expect(get('limits', 'high >')).rejects.toThrow('Filter error at column')
    await expect(net.run(client.tables.load('low', []))).rejects.toThrow('worked out from "limits"')
  })
})

describe('watch', () => {
  test('gives the rows and then each change once, through a crash of the table’s broker', async () => {
    const { net, watch } = await withTable()
    await net.a.publishAll('changes', [limit('m1', 1), limit('m1', 2)])
    const told = await watch('limits')
    await net.a.publish('changes', limit('m2', 3))
    net.b.kill()
    await net.a.publish('changes', limit('m1', null))
    await net.b.start()
    await net.until(() => told.length >= 3)
    await net.settle()
    expect(told).toEqual(['was m1 2', 'now m2 3', 'gone m1 2'])
  })

  test('tells of a row that enters or leaves its filter, and of no other', async () => {
    const { net, watch } = await withTable()
    await net.a.publishAll('changes', [limit('m1', 50), limit('m2', 5)])
    const told = await watch('limits', 'high > 10')
    await net.a.publishAll('changes', [limit('m1', 6), limit('m1', 7), limit('m2', 60), limit('m1', null)])
    await net.settle()
    expect(told).toEqual(['was m1 50', 'gone m1 50', 'now m2 60'])
  })
})

describe('a table’s life', () => {
  const JOINED = 'CREATE QUERY joined AS SELECT l.high FROM temps t LEFT JOIN limits l ON t.machine = l.machine'

  async function lookUp(net, client, machine) {
    await net.run(client.queries.apply(JOINED))
    const results = await net.c.subscribe('joined')
    await net.a.publish('temps', { machine })
    await net.until(() => results.data.length > 0)
    return results.data[0].high
  }

  test('an old row outlasts retention and a restart, for get and for a new join', async () => {
    const { net, client, get } = await withTable(LIMITS, { retention: { maxAge: '1m', maxEvents: 20 } })
    await net.a.publish('changes', limit('old', 1))
    for (let high = 0; high < 50; high++) await net.a.publish('changes', limit('busy', high))
    await net.advance(2000)
    net.b.kill()
    await net.advance(55_000)
    await net.b.start()
    await net.advance(70_000)
    expect(await get('limits')).toEqual([limit('busy', 49), limit('old', 1)])
    expect(await lookUp(net, client, 'old')).toBe(1)
  })

  test('replacing it takes away the rows that it no longer has', async () => {
    const { net, client, get, watch } = await withTable()
    await net.a.publishAll('changes', [limit('m1', 5), limit('m2', 50)])
    const told = await watch('limits', "machine = 'm1'")
    await net.run(client.queries.apply(`${LIMITS} WHERE high > 10`))
    expect(await get('limits')).toEqual([limit('m2', 50)])
    expect(await lookUp(net, client, 'm1')).toBe(null)
    expect(told).toEqual(['was m1 5', 'gone m1 5'])
  })

  test('removing it deletes its rows, and a query may then have its name and keep all its results', async () => {
    const { net, client, watch } = await withTable()
    await net.a.publish('changes', limit('m1', 5))
    const told = await watch('limits')
    await net.run(client.queries.remove('limits'))
    await net.until(() => told.length === 2)
    expect(told).toEqual(['was m1 5', 'gone m1 5'])
    const { queries } = (await net.b.application()).client
    await net.run(queries.apply('CREATE QUERY limits AS SELECT * FROM other'))
    for (const n of [1, 2]) await net.run(client.publish('other', { n }, { subject: 'same' }))
    await net.advance(60_000)
    const results = await net.c.subscribe('limits', 'n > 0', { since: 'start' })
    await net.settle()
    expect(results.data).toEqual([{ n: 1 }, { n: 2 }])
  })

  test('an event published under its name is no row, and a query that reads it says so', async () => {
    const { net, client, get } = await withTable()
    await net.run(client.queries.apply(JOINED))
    const rejected = await net.c.subscribe('joined.rejected')
    await net.b.publish('limits', limit('m1', 5))
    expect(await get('limits')).toEqual([])
    expect(await lookUp(net, client, 'm1')).toBe(null)
    expect(rejected.data[0].reason).toMatch(/publish to the type that it is made from/)
  })
})
