import { describe, expect, test } from 'vitest'
import { granted } from '../security/granted.js'
import { simulate } from '../simulator/simulation.js'

const range = (count) => Array.from({ length: count }, (_, index) => index)
const clientAt = async (site) => (await site.application()).client
const HOUR = 3_600_000

test('a leaf sees the whole overlay, with the traffic and the state of links that it is not on', async () => {
  const net = await simulate('a - b - c, site > a')
  await net.c.subscribe('t', '')
  await net.b.publishAll('t', [1, 2, 3])
  await net.settle()
  const { inspection } = await clientAt(net.site)
  const linkOf = ({ brokers }, from, to) =>
    brokers.find(({ name }) => name === from).report.links.find(({ name }) => name === to)
  const before = await net.run(inspection.overlay())
  expect(before.brokers.map(({ name }) => name).sort()).toEqual(['a', 'b', 'c', 'site'])
  expect(linkOf(before, 'b', 'c')).toMatchObject({ up: true, eventsOut: 3 })
  expect(await net.run(inspection.types())).toContain('t')

  net.c.kill()
  await net.settle()
  const after = await net.run(inspection.overlay())
  expect(linkOf(after, 'b', 'c').up).toBe(false)
  expect(after.brokers.find(({ name }) => name === 'c')).toEqual({ name: 'c', reachable: false })
})

describe('the forest', () => {
  async function holding(filters) {
    const net = await simulate('a - b')
    const client = await clientAt(net.b)
    await net.run(Promise.all(filters.map((filter) => client.subscribe('t', filter))))
    const { inspection } = await clientAt(net.a)
    return (request) => net.run(inspection.forest({ type: 't', limit: 10, ...request }, 'b'))
  }
  const texts = ({ filters }) => filters.map(({ text }) => text)

  test('has the announced filters on top, and under each those that it hides or merges', async () => {
    const forest = await holding(['p > 10', 'p > 10', 'p > 20', "s = 'IBM'", "s = 'KO'"])
    const { filters } = await forest({})
    expect(filters).toEqual([
      { text: 'p > 10', holders: 2, hidesOthers: true },
      { text: "s IN ('IBM', 'KO')", holders: 0, hidesOthers: true },
    ])
    expect((await forest({ under: 'p > 10' })).filters).toEqual([{ text: 'p > 20', holders: 1, hidesOthers: false }])
    expect(texts(await forest({ under: filters[1].text }))).toEqual(["s = 'IBM'", "s = 'KO'"])
  })

  test('comes a page at a time, and can be searched', async () => {
    const forest = await holding(['', ...range(500).map((n) => `user = 'u${n}'`)])
    expect(await forest({ under: '' })).toMatchObject({ filters: { length: 10 }, more: true })
    expect(await forest({ containing: 'u499' })).toMatchObject({ filters: [{ text: "user = 'u499'" }], more: false })
  })
})

test('the last events are found in every log, however many of other types came after them', async () => {
  const net = await simulate('a - b')
  await net.a.publishAll('rare', [1, 2, 3])
  await net.advance(10)
  await net.b.publishAll('rare', [4, 5])
  await net.a.publishAll('busy', range(5000))
  const { inspection } = await clientAt(net.b)
  const last = async (request) => (await net.run(inspection.recent(request))).map(({ json }) => Number(json))
  expect(await last({ types: ['rare'], filter: '$data <> 4', limit: 3 })).toEqual([2, 3, 5])
  expect(await last({ types: ['busy'], filter: '', limit: 1000 })).toEqual(range(5000).slice(-1000))
})

describe('a trial run', () => {
  const rowsOf = ({ run }) => run.results.map((json) => JSON.parse(json))

  test('gives what the live query gave, over the chosen time, and publishes nothing', async () => {
    const net = await simulate('a - b')
    const { inspection, queries } = await clientAt(net.a)
    const select = 'SELECT k, window_start, sum(v) AS total FROM TUMBLE(t, $time, 10 SECONDS) GROUP BY k, window_start'
    await net.b.publish('t', { k: 'old', v: 100 })
    await net.advance(120_000)
    await net.run(queries.apply(`CREATE QUERY sums AS ${select}`))
    const live = await net.a.subscribe('sums', '')
    for (const v of range(6)) {
      await net.b.publish('t', { k: 'x', v })
      await net.advance(4000)
    }
    await net.advance(15_000)
    const { position } = net.a.status()
    const trial = await net.run(inspection.trial({ sql: select, windowMs: 60_000 }))
    expect(live.data.length).toBeGreaterThan(1)
    expect(rowsOf(trial)).toEqual(live.data)
    expect(trial.run).toMatchObject({ rowsIn: 6, notes: [] })
    expect(net.a.status().position).toBe(position)
  })

  test('reads every event once where the log turns from sparse to dense', async () => {
    const net = await simulate('a')
    for (const _ of range(20))
      await net.a.publishAll(
        't',
        range(100).map((v) => ({ v, pad: 'x'.repeat(1000) })),
      )
    await net.a.publishAll('other', range(3000))
    const { inspection } = await clientAt(net.a)
    const { run } = await net.run(inspection.trial({ sql: 'SELECT v FROM t', windowMs: HOUR }))
    expect(run).toMatchObject({ rowsIn: 2000, rowsOut: 2000, results: { length: 200 }, notes: [] })
  })

  test('joins a table whose rows are older than the chosen time', async () => {
    const net = await simulate('a')
    const { inspection, queries } = await clientAt(net.a)
    await net.run(queries.apply('CREATE TABLE limits KEY (m) AS SELECT * FROM changes'))
    await net.a.publish('changes', { m: 1, most: 50 })
    await net.advance(120_000)
    await net.a.publishAll(
      'temps',
      [40, 60].map((v) => ({ m: 1, v })),
    )
    const sql = 'SELECT t.v AS v FROM temps t JOIN limits l ON t.m = l.m WHERE t.v > l.most'
    expect(rowsOf(await net.run(inspection.trial({ sql, windowMs: 60_000 })))).toEqual([{ v: 60 }])
  })

  test('points out faults, misspelt fields and rejected rows', async () => {
    const net = await simulate('a')
    await net.a.publish('t', { price: 1 })
    const { inspection } = await clientAt(net.a)
    const trial = (sql) => net.run(inspection.trial({ sql, windowMs: HOUR }))
    expect((await trial('SELECT * FROM t WHERE > 1')).problem.offset).toBe(22)
    expect((await trial('SELECT * FROM t WHERE prise > 0')).run.notes).toEqual([expect.stringMatching(/mean price/)])
    const { run } = await trial('SELECT count(*) AS n FROM TUMBLE(t, ts, 1 SECOND) GROUP BY window_start')
    expect(run.rejected).toEqual([{ reason: expect.stringMatching(/is missing/), json: '{"price":1}' }])
  })
})

test('alerts are listed while they are pending or raised, whichever columns the query selects', async () => {
  const net = await simulate('a - b')
  const sql = 'CREATE QUERY hot AS SELECT v FROM t ALERT (PARTITION BY m RAISE WHEN v > 80 FOR 30 SECONDS)'
  await net.run((await clientAt(net.b)).queries.apply(sql))
  const { inspection } = await clientAt(net.a)
  const after = async (ms) => {
    await net.advance(ms)
    return (await net.run(inspection.alerts()))[0]
  }
  await net.a.publishAll('t', [
    { m: 'a/1', v: 90 },
    { m: 'b', v: 20 },
  ])
  const pending = await after(1000)
  expect(pending).toMatchObject({ name: 'hot', host: 'b', raised: 0, pending: 1, alerts: [{ key: ['a/1'] }] })
  expect(await after(40_000)).toMatchObject({ raised: 1, alerts: [{ raised: { at: pending.alerts[0].changesAt } }] })
  await net.a.publish('t', { m: 'a/1', v: 20 })
  expect(await after(1000)).toMatchObject({ raised: 0, pending: 0, alerts: [] })
  net.b.kill()
  expect(await after(10_000)).toMatchObject({ name: 'hot', state: 'unreachable' })
})

test('a grant sees only its own events, types and alerts, and neither the network nor the filters of others', async () => {
  const fx = { subscribe: ["trades where desk = 'fx'"] }
  const { net, as } = await granted('a', { fx: { ...fx, queries: true }, reader: fx })
  const root = (await as('root', 'a')).client
  await net.run(
    root.queries.apply('CREATE QUERY big AS SELECT * FROM trades ALERT (PARTITION BY desk RAISE WHEN true)'),
  )
  await net.run(
    Promise.all([root.publish('secrets', 1), ...['fx', 'rates'].map((desk) => root.publish('trades', { desk }))]),
  )
  const { inspection } = (await as('fx', 'a')).client
  const trial = (through, type) => net.run(through.trial({ sql: `SELECT * FROM ${type}`, windowMs: HOUR }))
  expect(await net.run(inspection.types())).toEqual(['trades'])
  expect(await net.run(inspection.recent({ types: ['*'], filter: '', limit: 9 }))).toMatchObject([
    { json: '{"desk":"fx"}' },
  ])
  expect((await trial(inspection, 'trades')).run.results).toEqual(['{"desk":"fx"}'])
  expect(await net.run(inspection.alerts())).toEqual([])
  expect(await net.run(root.inspection.alerts())).toMatchObject([{ raised: 2 }])
  const reader = (await as('reader', 'a')).client.inspection
  for (const refused of [
    () => trial(inspection, 'secrets'),
    () => trial(reader, 'trades'),
    () => net.run(inspection.overlay()),
    () => net.run(inspection.demands()),
    () => net.run(inspection.forest({ type: 'trades', limit: 1 })),
  ]) {
    await expect(refused()).rejects.toMatchObject({ code: 'forbidden' })
  }
})
