import { expect, test } from 'vitest'
import { brokersOf, create, inOrder, network, storedUnder, TOTALS, totalling } from './placed.js'

const STAR = 'b - a, c - a, d - a'
const totals = (options) => create('q', options, TOTALS)

test('each event crosses to one part only, and the parts together give the whole', async () => {
  const { net, at } = await network(STAR)
  const { expected, feed } = totalling(net)
  await net.a.publish('t', { k: 'before', v: 1 })
  await net.advance(100)
  expect(await at.a.apply(totals('parallelism = 3'), { dryRun: true })).toMatchObject([{ brokers: ['b', 'c', 'd'] }])
  expect(await at.a.list()).toEqual([])
  await at.a.apply(totals('parallelism = 3'))
  const results = await net.a.subscribe('q')
  for (let round = 0; round < 4; round++) await feed('a')
  await net.advance(100)

  expect(inOrder(results.data)).toEqual(expected)
  const crossed = ['b', 'c', 'd'].map((name) => net.a.linkTo(name).eventsOut)
  const [info, ...others] = await at.d.list()
  expect(others).toEqual([])
  expect(info).toMatchObject({ name: 'q', state: 'running', rowsIn: 120, rowsOut: 120, stateKeys: 30 })
  expect(info.parts.map(({ rowsIn }) => rowsIn)).toEqual(crossed)
  expect(Math.min(...crossed)).toBeGreaterThan(0)
  expect((await at.c.show('q')).plan).toContain('Each takes its share of t, by key_slot(k)')
})

test('state follows its keys as parallelism and at change', async () => {
  const { net, at } = await network(`${STAR}, x > d`)
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  for (const [options, parts] of [
    ['', undefined],
    ['parallelism = 2', 2],
    ['parallelism = 4', 4],
    ['parallelism = 3', 3],
    ["at = 'x'", 1],
    ["at = 'c'", 1],
    ['parallelism = 2', 2],
    ['', 1],
  ]) {
    await at.a.apply(totals(options))
    await feed('a')
    await feed('x')
    await net.advance(1000)
    const info = await at.b.show('q')
    expect([info.parts?.length, info.stateKeys, info.rowsIn], options).toEqual([parts, 30, expected.length])
    if (options.startsWith('at')) expect(options).toContain(`'${info.host}'`)
  }
  expect(inOrder(results.data)).toEqual(expected)
  await at.x.remove('q')
  for (const name of net.sites.keys())
    expect(await storedUnder(net, name), name).toEqual(name === 'a' ? ['queries/passed/q'] : [])
})

test('a query that was applied at a leaf can be split over the peers', async () => {
  const { net, at } = await network('y > x > a - b')
  const { expected, feed } = totalling(net)
  const results = await net.b.subscribe('q')
  await at.y.apply(totals(''))
  await feed('y')
  await at.b.apply(totals('parallelism = 2'))
  await feed('y')
  await net.advance(1000)
  expect(brokersOf(await at.y.show('q'))).toEqual(['a', 'b'])
  expect(inOrder(results.data)).toEqual(expected)
})

test('keys that the engine takes for one meet in one part, and rejected rows come once', async () => {
  const { net, at } = await network(STAR)
  const join = `SELECT o.n, f.n AS filled FROM orders o LEFT JOIN fills f
    ON o.id = f.ref AND f.ts BETWEEN o.ts AND o.ts + 5 SECONDS`
  await at.a.apply(`${create('whole', '', join)}; ${create('split', 'parallelism = 4', join)}`)
  const all = await net.a.subscribe('*', "$type NOT IN ('orders', 'fills')")
  const pairs = [
    ...Array.from({ length: 8 }, (_, n) => [n, String(n)]),
    ...Array.from({ length: 8 }, (_, n) => [2n ** 60n + BigInt(n), String(2n ** 60n + BigInt(n))]),
    ['007', 7],
    [null, null],
    [undefined, undefined],
  ]
  await net.b.publishAll(
    'orders',
    pairs.map(([id], n) => ({ id, n, ts: net.now })),
  )
  await net.c.publishAll('fills', [...pairs.map(([, ref], n) => ({ ref, n, ts: net.now })), { ref: 1, ts: 'never' }])
  await net.advance(10_000)
  const of = (type) =>
    all.events
      .filter((event) => event.type === type)
      .map(({ json }) => json)
      .sort()
  expect(of('whole')).toHaveLength(pairs.length + 1)
  expect(of('split')).toEqual(of('whole'))
  expect(of('whole.rejected')).toHaveLength(1)
  expect(of('split.rejected')).toEqual(of('whole.rejected'))
})

test.each([
  ['its own key', 'l.name = t.k'],
  ['another key', 'l.name = t.model'],
  ['a column that is not its key', 'l.code = t.model'],
])('an alert that joins a table by %s keeps its ids through a move', async (_, on) => {
  const { net, at } = await network(STAR)
  const alert = `SELECT k, state, alert_id FROM (SELECT t.k AS k, t.v AS v, l.most FROM t JOIN limits l ON ${on})
    ALERT (PARTITION BY k RAISE WHEN v > most)`
  const keys = Array.from({ length: 12 }, (_, n) => `k${n}`)
  await at.b.apply(`CREATE TABLE limits KEY (name) AS SELECT * FROM changes; ${create('whole', '', alert)}`)
  await net.a.publishAll(
    'changes',
    keys.map((name) => ({ name, code: name, most: 5 })),
  )
  const [whole, split] = [await net.a.subscribe('whole'), await net.a.subscribe('split')]
  for (const [step, parallelism] of [2, 4, 1, 3].entries()) {
    await at.a.apply(create('split', `parallelism = ${parallelism}`, alert))
    await net.advance(100)
    await net.a.publishAll(
      't',
      keys.map((k, n) => ({ k, model: keys.at(-n), v: step % 2 ? 1 : 9 })),
    )
    await net.advance(1000)
  }
  const sorted = ({ events }) => events.map(({ json }) => json).sort()
  expect(whole.events).toHaveLength(48)
  expect(sorted(split)).toEqual(sorted(whole))
})

test('a key too large for one piece moves whole', async () => {
  const { net, at } = await network('a - b')
  const select = 'SELECT k, length(lag(text, 3) OVER (PARTITION BY k)) AS size FROM t'
  await at.a.apply(create('q', '', select))
  const results = await net.a.subscribe('q', 'size > 0')
  for (const size of [500_000, 400_000, 300_000]) await net.a.publish('t', { k: 1, text: 'x'.repeat(size) })
  await net.advance(1000)
  await at.a.apply(create('q', "at = 'b'", select))
  await net.a.publish('t', { k: 1, text: '' })
  await net.advance(1000)
  expect(results.data).toEqual([{ k: 1, size: 500_000 }])
})

test('with too few brokers there are fewer parts, until more come', async () => {
  const { net, at } = await network('a - b - c - d', { sites: { d: { memory: true } } })
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  await net.c.stop()
  await net.advance(1000)
  const [{ note }] = await at.a.apply(totals('parallelism = 4'))
  expect(note).toBe('it has 2 of its 4 parts, until more brokers can take one')
  await feed('a')
  await net.c.start()
  await net.advance(15_000)
  await feed('a')
  await net.advance(1000)
  expect(brokersOf(await at.a.show('q'))).toEqual(['a', 'b', 'c'])
  expect(inOrder(results.data)).toEqual(expected)
})

test('a split query is paused, resumed and replaced as one', async () => {
  const { net, at } = await network(STAR)
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  await at.a.apply(totals('parallelism = 2'))
  await feed('a')
  await net.advance(100)
  await at.b.pause('q')
  await feed('a')
  await at.c.apply(totals('parallelism = 3'))
  expect(await at.c.list()).toMatchObject([{ state: 'paused', rowsIn: 30 }])
  await at.d.resume('q')
  await net.advance(1000)
  expect(inOrder(results.data)).toEqual(expected)

  await at.b.pause('q')
  await feed('a')
  const byNumber = create('q', 'parallelism = 3', 'SELECT n, count(*) OVER (PARTITION BY n) AS times FROM t')
  expect(await at.b.apply(byNumber)).toMatchObject([{ action: 'replaced', resets: expect.stringContaining('30 keys') }])
  await at.b.resume('q')
  await net.advance(3000)
  expect(inOrder(results.data.slice(60))).toEqual(expected.slice(60).map(({ n }) => ({ n, times: 1 })))
})

test('parts that stopped at different places are joined with no event read twice', async () => {
  const { net, at } = await network('b - a - c')
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  await at.a.apply(totals("parallelism = 3, max_state = '100KB'"))
  await net.a.publish('t', { k: 'x'.repeat(200_000), n: -1, v: 1 })
  await net.advance(1000)
  await feed('a')
  await feed('b')
  await net.advance(1000)
  const { parts } = await at.a.show('q')
  expect(parts.map(({ state }) => state).sort()).toEqual(['paused', 'running', 'running'])
  await at.a.pause('q')
  for (const parallelism of [2, 1]) await at.a.apply(totals(`parallelism = ${parallelism}`))
  await at.a.resume('q')
  await feed('a')
  await net.advance(1000)
  expect(inOrder(results.data).slice(1)).toEqual(expected)
})

test('a drained broker gives up its parts and its names, and can be stopped without holding any query back', async () => {
  const { net, at } = await network('a - b - c - a')
  const { expected, feed } = totalling(net)
  const counts = 'SELECT count(*) AS n FROM TUMBLE(q, 1 SECOND) GROUP BY window_start'
  await at.a.apply(
    `${totals('parallelism = 3')}; ${create('plain', '', TOTALS)}; ${create('pinned', "at = 'a'", TOTALS)}`,
  )
  await at.b.apply(create('counts', '', counts))
  const readers = [await net.b.subscribe('q'), await net.b.subscribe('plain')]
  const counted = await net.b.subscribe('counts')
  await feed('b')
  await at.c.drain('a')
  await net.advance(3000)
  expect(await at.c.drainage('a')).toEqual({
    moving: [],
    staying: [{ name: 'pinned', reason: "it is placed here by at = 'a'" }],
  })
  await net.a.stop()
  await feed('b')
  await net.advance(10_000)
  for (const { data } of readers) expect(inOrder(data)).toEqual(expected)
  expect(counted.data).toEqual([{ n: 30 }, { n: 30 }])

  await net.a.start()
  await net.advance(15_000)
  expect(brokersOf(await at.c.show('q'))).toEqual(['b', 'c'])
  await at.c.drain('a', { undo: true })
  await net.advance(3000)
  expect(brokersOf(await at.c.show('q'))).toEqual(['a', 'b', 'c'])
})

test('a query that reads the results waits for a part that it has never heard from', async () => {
  const { net, at } = await network('r - a - b')
  const { feed } = totalling(net)
  await at.a.apply(totals(''))
  await at.r.apply(create('counts', '', 'SELECT count(*) AS n FROM TUMBLE(q, 1 SECOND) GROUP BY window_start'))
  const counts = await net.a.subscribe(['counts', 'counts.rejected'])
  await feed('a')
  await net.advance(5000)
  net.r.kill()
  await net.advance(1000)
  await at.a.apply(totals('parallelism = 2'))
  await feed('a')
  net.b.kill()
  await net.r.start()
  await net.advance(20_000)
  await net.b.start()
  await net.advance(20_000)
  expect(counts.data).toEqual([{ n: 30 }, { n: 30 }])
})

test.each(['wiped', 'forgotten'])('a part whose broker is %s pauses the query, which can then go on', async (fate) => {
  const { net, at } = await network('b - a - c')
  const { feed } = totalling(net)
  await at.a.apply(totals('parallelism = 3'))
  await feed('a')
  await net.advance(1000)
  net.c.kill()
  net.c.disk.wipe()
  await net.advance(1000)
  await (fate === 'wiped' ? net.c.start() : net.run((await net.a.application()).client.forget('c')))
  await net.advance(15_000)
  expect(await at.b.list()).toMatchObject([{ state: 'paused', reason: expect.stringContaining('at "c" is gone') }])
  const results = await net.a.subscribe('q')
  await feed('a')
  await at.b.resume('q')
  await net.advance(1000)
  expect(results.data).toHaveLength(30)
  await at.b.remove('q')
  expect(await storedUnder(net, 'a')).toEqual([])
})

test('parts run on without their keeper, until it is forgotten', async () => {
  const { net, at } = await network('a - b, x > b')
  const { expected, feed } = totalling(net)
  await at.a.apply(totals("at = 'x'"))
  const results = await net.b.subscribe('q')
  net.a.kill()
  await net.advance(1000)
  await feed('b')
  await net.advance(1000)
  expect(inOrder(results.data)).toEqual(expected)
  await net.run((await net.b.application()).client.forget('a'))
  await net.advance(1000)
  expect(await storedUnder(net, 'x')).toEqual([])
})

test('what cannot be done is refused, with the reason', async () => {
  const { at } = await network('a - b')
  await expect(at.a.apply(create('q', 'parallelism = 2', 'SELECT * FROM t'))).rejects.toThrow('cannot be split')
  await expect(at.a.apply(totals("at = 'bb'"))).rejects.toThrow('no broker has that name')
  await at.a.apply(totals(''))
  await expect(at.a.apply(totals("at = 'sources'"))).rejects.toThrow('each site has a state of its own')
  const table = (name) => `CREATE TABLE l WITH (at = '${name}') KEY (k) AS SELECT * FROM t`
  expect(await at.a.apply(table('b'))).toMatchObject([{ host: 'b' }])
  await expect(at.a.apply(table('a'))).rejects.toThrow('whose rows stay at their broker')
})
