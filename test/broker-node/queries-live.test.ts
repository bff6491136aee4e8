import { describe, expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const SUMS = 'CREATE QUERY sums AS SELECT sum(v) AS total FROM TUMBLE(t, ts, 10 SECONDS) GROUP BY window_start'
const silence = (time) => `CREATE QUERY silent AS SELECT k FROM t MATCH_RECOGNIZE (PARTITION BY k ${time}
  MEASURES A.k AS last PATTERN (A -> NOT B) WITHIN 30 SECONDS DEFINE A AS true, B AS true)`
const OPEN_DOORS = `CREATE QUERY left_open AS SELECT door FROM doors MATCH_RECOGNIZE (PARTITION BY door
  MEASURES A.state AS was PATTERN (A -> NOT B) WITHIN 30 SECONDS DEFINE A AS state = 'open', B AS state = 'closed')`

/** A network with `sql` applied at `host`, at the start of a minute. `at(s)` lets time pass until that second. */
async function withQuery(topology, host, sql, options = {}) {
  const net = await simulate(topology, options)
  const { queries } = (await net[host].application()).client
  const applied = await net.run(queries.apply(sql))
  const results = await net[host].subscribe(applied.at(-1).name)
  await net.advance(60_000 - (net.now % 60_000))
  const start = net.now
  const at = (seconds) => net.advance(Math.max(0, start + seconds * 1000 - net.now))
  const show = (name) => net.run(queries.show(name))
  return { net, results, start, at, queries, show }
}

describe('a live query', () => {
  test('matches events published at one broker, for a subscriber at a third', async () => {
    const { net } = await withQuery(
      'a - b - c',
      'b',
      `CREATE QUERY dips AS SELECT * FROM bars MATCH_RECOGNIZE (PARTITION BY k MEASURES LAST(B.p) AS low
       PATTERN (A B+ C) DEFINE B AS p < PREV(p), C AS p > PREV(p))`,
    )
    const dips = await net.c.subscribe('dips', 'low < 5')
    await net.a.publishAll(
      'bars',
      [9, 7, 8, 9, 4, 3].map((p) => ({ k: 'x', p })),
    )
    void (await net.a.application()).client.publish('bars', { k: 'x', p: 6 })
    expect(await net.until(() => dips.data.length > 0)).toBeLessThan(20)
    expect(dips.data).toEqual([{ k: 'x', low: 3 }])
  })

  test('closes its last window soon after it ends, and is then quiet', async () => {
    const { net, results, start, at } = await withQuery('a - b', 'b', SUMS)
    await at(1)
    await net.a.publish('t', { ts: net.now, v: 4 })
    await at(3)
    await net.a.publish('t', { ts: net.now, v: 6 })
    await net.until(() => results.data.length > 0)
    expect(results.events).toMatchObject([{ data: { total: 10 }, timeMs: start + 10_000 }])
    expect(net.now - start).toBeGreaterThanOrEqual(11_000)
    expect(net.now - start).toBeLessThan(11_100)
    await at(40)
    let commits = 0
    net.a.disk.watch = net.b.disk.watch = () => commits++
    await at(100)
    expect(commits).toBe(0)
  })

  test('closes on time though one site sends nothing that it wants, and none of that crosses the link', async () => {
    const sql =
      'CREATE QUERY hot AS SELECT count(*) AS n FROM TUMBLE(t, 10 SECONDS) WHERE temp > 80 GROUP BY window_start'
    const { net, results, at } = await withQuery('a - h - b', 'h', sql)
    await net.b.publish('t', { temp: 20 })
    await net.a.publishAll('t', [{ temp: 90 }, { temp: 95 }])
    await net.b.publish('t', { temp: 20 })
    await at(10.1)
    expect(results.data).toEqual([{ n: 2 }])
    expect(net.h.linkTo('b').eventsIn).toBe(0)
  })

  test('asks a quiet site for progress about once a second while a steady stream gives no results', async () => {
    const sql = 'CREATE QUERY q AS SELECT n FROM (SELECT n, lag(n) OVER () AS before FROM t) WHERE n < before'
    const { net, results } = await withQuery('h - b', 'h', sql)
    await net.b.publish('t', { n: 0 })
    const stream = async (count) => {
      const before = net.h.linkTo('b').bytesOut
      for (let sent = 0; sent < count; sent++) {
        await net.h.publish('t', { n: 1 })
        await net.advance(50)
      }
      return net.h.linkTo('b').bytesOut - before
    }
    const atFirst = await stream(30)
    await stream(10)
    expect(await stream(30)).toBeLessThan(atFirst / 4)
    await net.h.publish('t', { n: 0 })
    expect(await net.until(() => results.data.length === 1)).toBeLessThan(1000)
    await net.h.publish('t', { n: -1 })
    expect(await net.until(() => results.data.length === 2)).toBeLessThan(20)
  })

  test('merges logs by stamp, however slow the link of one', async () => {
    const { net, results } = await withQuery(
      'a - h - b',
      'h',
      'CREATE QUERY q AS SELECT n - lag(n) OVER (ORDER BY $time) AS step FROM t',
    )
    await net.a.publish('t', { n: 0 })
    await net.advance(1000)
    await net.b.publish('t', { n: 1 })
    await net.advance(1000)
    net.link('a', 'h').shape({ latencyMs: 300 })
    for (let n = 2; n < 10; n++) await net[n % 2 ? 'b' : 'a'].publish('t', { n }).then(() => net.advance(5))
    await net.settle()
    expect(results.data.map(({ step }) => step)).toEqual([null, ...Array(9).fill(1)])
  })

  test.each(['', 'ORDER BY ts'])('calls no device silent while its link is down (%s)', async (time) => {
    const { net, results, at, show } = await withQuery('site > hub', 'hub', silence(time))
    await net.site.publishAll('t', [
      { k: 'd1', ts: net.now },
      { k: 'd2', ts: net.now },
    ])
    await at(5)
    net.link('site', 'hub').drop()
    for (let second = 20; second <= 200; second += 20)
      await at(second).then(() => net.site.publish('t', { k: 'd1', ts: net.now }))
    expect(results.data).toEqual([])
    expect((await show('silent')).waitingFor).toMatchObject([{ broker: 'site', up: false }])
    net.heal()
    await at(225)
    expect(results.data).toEqual([{ k: 'd2' }])
    await at(232)
    expect(results.data).toEqual([{ k: 'd2' }, { k: 'd1' }])
    expect((await show('silent')).waitingFor).toEqual([])
  })

  test.each([-300_000, 300_000])('times a site by its own clock, which is %i ms out', async (skewMs) => {
    const net = await simulate('site - hub')
    await net.site.stop()
    net.site.disk.wipe()
    net.site.skewMs = skewMs
    await net.site.start()
    await net.advance(10_000)
    await net.run((await net.hub.application()).client.queries.apply(silence('')))
    const results = await net.hub.subscribe('silent')
    await net.site.publish('t', { k: 'd1' })
    expect(Math.abs((await net.until(() => results.data.length > 0)) - 30_000)).toBeLessThan(500)
  })

  test('reports no order unfilled while the site of its fills is cut off, until max_wait, and then as partial', async () => {
    const sql = `CREATE QUERY filled AS SELECT o.id, f.qty FROM orders o LEFT JOIN fills f
      ON o.id = f.id AND f.$time BETWEEN o.$time AND o.$time + 5 SECONDS`
    const { net, results, at } = await withQuery('venue - desk', 'desk', sql)
    await net.venue.publish('fills', { id: 0, qty: 1 })
    await at(1)
    net.link('venue', 'desk').cut()
    await net.desk.publish('orders', { id: 1 })
    await at(65)
    expect(results.data).toEqual([])
    await net.desk.publish('orders', { id: 2 })
    await net.venue.publish('fills', { id: 2, qty: 7 })
    await at(80)
    net.heal()
    await at(100)
    expect(results.data).toEqual([
      { id: 1, qty: null, _partial: true },
      { id: 2, qty: 7 },
    ])
  })

  test.each([
    [undefined, 1],
    [29, 0],
  ])('sees an absence after the result of another, with an ack at %s', async (ackAt, count) => {
    const sql = `CREATE QUERY overheat AS SELECT m FROM temps WHERE v > 90;
      CREATE QUERY ignored AS SELECT m FROM (overheat, ack) MATCH_RECOGNIZE (PARTITION BY m MEASURES A.m AS was
      PATTERN (A -> NOT B) WITHIN 20 SECONDS DEFINE A AS $type = 'overheat', B AS $type = 'ack')`
    const { net, results, at } = await withQuery('a - b - c', 'b', sql)
    await at(10)
    await net.a.publish('temps', { m: 1, v: 99 })
    await at(29)
    if (ackAt) await net.c.publish('ack', { m: 1 })
    await at(29.9)
    expect(results.data).toEqual([])
    await at(31.2)
    expect(results.data).toHaveLength(count)
  })

  test('closes a window over the results of a query that restarted with one clock an hour ahead', async () => {
    const net = await simulate('a - b')
    net.b.skewMs = 3_600_000
    await net.run((await net.a.application()).client.queries.apply('CREATE QUERY kept AS SELECT k FROM t'))
    const counts = 'CREATE QUERY counts AS SELECT k, count(*) AS n FROM TUMBLE(kept, 1 MINUTE) GROUP BY k, window_start'
    await net.run((await net.b.application()).client.queries.apply(counts))
    const results = await net.b.subscribe('counts', "k = 'b'")
    for (const k of ['a', 'b']) await net[k].publish('t', { k })
    await net.advance(10_000)
    await net.a.restart()
    await net.advance(90_000)
    expect(results.data).toEqual([{ k: 'b', n: 1 }])
  })

  test('takes no result for late that comes as its input turns out to be a query', async () => {
    const net = await simulate('a')
    const { client } = await net.a.application()
    const others = [1, 2, 3, 4].map((n) => `CREATE QUERY other${n} AS SELECT * FROM two`)
    const join =
      'SELECT a.n FROM one a JOIN two b ON a.n = b.n AND b.$time BETWEEN a.$time AND a.$time + 10 MILLISECONDS'
    for (const sql of [...others, `CREATE QUERY pairs AS ${join}`, 'CREATE QUERY one AS SELECT n FROM t'])
      await net.run(client.queries.apply(sql))
    const results = await net.a.subscribe('pairs')
    net.a.disk.commitMs = 2000
    await net.run(client.queries.apply('CREATE QUERY two AS SELECT n FROM t'))
    await net.a.publish('t', { n: 1 })
    await net.advance(30_000)
    expect(results.data).toEqual([{ n: 1 }])
    expect(await net.run(client.queries.show('pairs'))).toMatchObject({ rowsRejected: 0 })
  })

  test('does not take the pause of a query that it reads for silence', async () => {
    const sql = `CREATE QUERY t AS SELECT k FROM raw; ${silence('')}`
    const { net, results, at, queries } = await withQuery('a', 'a', sql)
    await net.a.publish('raw', { k: 'd1' })
    await at(1)
    await net.run(queries.pause('t'))
    for (const second of [20, 40, 60]) await at(second).then(() => net.a.publish('raw', { k: 'd1' }))
    await net.run(queries.resume('t'))
    await at(85)
    expect(results.data).toEqual([])
    await at(95)
    expect(results.data).toEqual([{ k: 'd1' }])
  })

  test('calls no device silent while the query that it reads is cut off from that device', async () => {
    const sql = `CREATE QUERY t AS SELECT k FROM raw; ${silence('')}`
    const { net, results, at, show } = await withQuery('site - hub', 'hub', sql)
    await net.site.publishAll('raw', [{ k: 'steady' }, { k: 'dead' }])
    await net.hub.publish('raw', { k: 'near' })
    await at(1)
    net.link('site', 'hub').cut()
    for (let second = 20; second <= 200; second += 20)
      await at(second).then(() => net.site.publish('raw', { k: 'steady' }))
    expect(results.data).toEqual([{ k: 'near' }])
    expect((await show('silent')).waitingFor).toMatchObject([{ broker: 'site', up: false }])
    net.heal()
    await at(225)
    expect(results.data).toEqual([{ k: 'near' }, { k: 'dead' }])
  })

  test('publishes what it rejects, with the reason, and goes on', async () => {
    const functions = { risky: (v) => (v === 2 ? JSON.parse('{') : v) }
    const { net, results, show } = await withQuery('a', 'a', SUMS.replace('sum(v)', 'sum(risky(v))'), { functions })
    const rejected = await net.a.subscribe('sums.rejected')
    const ts = net.now
    await net.a.publishAll('t', [{ ts, v: 1 }, { ts, v: 2 }, { ts: ts + 86_400_000, v: 4 }, { v: 8 }, { ts, v: 16 }])
    await net.advance(12_000)
    expect(results.data).toEqual([{ total: 17 }])
    expect(rejected.data).toMatchObject([
      { reason: expect.stringMatching(/^from the future/), type: 't', source: 'a', data: { v: 4 } },
      { reason: expect.stringMatching(/^its time, ts, is missing/), data: { v: 8 } },
      { reason: expect.stringMatching(/^risky\(\) failed/), data: { v: 2 } },
    ])
    expect(await show('sums')).toMatchObject({ rowsIn: 5, rowsOut: 1, rowsRejected: 3, stateKeys: 0 })
  })
})

describe('through a crash', () => {
  test('a deadline that passed while the broker was down fires once', async () => {
    const { net, results, at } = await withQuery('a', 'a', OPEN_DOORS)
    await net.a.publish('doors', { door: 1, state: 'open' })
    await at(20)
    net.a.kill()
    await at(40)
    await net.a.start()
    await at(50)
    await net.a.publish('doors', { door: 1, state: 'closed' })
    await net.a.restart()
    await net.settle()
    expect(results.data).toEqual([{ door: 1 }])
  })

  test('what other sites published meanwhile is read in order, however long the host was down', async () => {
    const { net, results, at } = await withQuery('a - h - b', 'h', SUMS)
    const publishAt = async (second) => {
      await at(second)
      for (const site of [net.a, net.b]) await site.publish('t', { ts: net.now, v: 1 })
    }
    await publishAt(1)
    await at(2)
    net.h.kill()
    for (const second of [5, 15, 200]) await publishAt(second)
    await at(400)
    await net.h.start()
    await at(420)
    expect(results.data).toEqual([{ total: 4 }, { total: 2 }, { total: 2 }])
  })

  test('a paused query stays paused, and then misses nothing', async () => {
    const { net, results, queries, show } = await withQuery('a', 'a', 'CREATE QUERY q AS SELECT n FROM t')
    await net.run(queries.pause('q'))
    await net.a.publish('t', { n: 1 })
    await net.a.restart()
    await net.settle()
    expect([(await show('q')).state, results.data]).toEqual(['paused', []])
    await net.run(queries.resume('q'))
    await net.settle()
    expect(results.data).toEqual([{ n: 1 }])
  })

  test('a full disk delays results and repeats none', async () => {
    const { net, results, show } = await withQuery(
      'a - b',
      'b',
      'CREATE QUERY q AS SELECT count(*) OVER (ORDER BY $time ROWS 9 PRECEDING) AS n FROM t',
    )
    await net.a.publish('t', {})
    await net.advance(100)
    net.b.disk.full = true
    await net.a.publishAll('t', [{}, {}])
    await net.advance(5000)
    expect((await show('q')).reason).toBeDefined()
    net.b.disk.full = false
    await net.settle()
    expect(results.data).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }])
  })
})
