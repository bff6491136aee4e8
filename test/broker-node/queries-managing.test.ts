import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const PAIRS = 'SELECT sum(v) AS total FROM TUMBLE(t, 2 ROWS) GROUP BY window_start'

async function network(topology, options) {
  const net = await simulate(topology, options)
  const at = {}
  for (const [name, site] of net.sites) {
    const { queries } = (await site.application()).client
    at[name] = Object.fromEntries(
      Object.entries(queries).map(([verb, act]) => [verb, (...args) => net.run(act(...args))]),
    )
  }
  return { net, at }
}

test('a query is listed, shown, paused, resumed and removed from any broker', async () => {
  const { net, at } = await network('leaf > a, a - b')
  await at.b.apply('CREATE QUERY big AS SELECT v FROM t WHERE v > 5')
  await net.a.publishAll('t', [{ v: 1 }, { v: 9 }])
  await net.advance(100)
  expect(await at.leaf.list()).toMatchObject([{ name: 'big', host: 'b', state: 'running', rowsIn: 1, rowsOut: 1 }])
  expect((await at.leaf.show('big')).plan).toContain('Subscribes to t where v > 5')
  await at.leaf.pause('big')
  expect(await at.a.list()).toMatchObject([{ state: 'paused' }])
  await at.a.resume('big')
  net.b.kill()
  await net.advance(10_000)
  expect(await at.leaf.list()).toMatchObject([{ name: 'big', host: 'b', state: 'unreachable' }])
  await expect(at.a.apply('CREATE QUERY big AS SELECT v FROM t')).rejects.toThrow(/"b" cannot be reached/)
  await net.b.start()
  await net.advance(10_000)
  await at.leaf.remove('big')
  expect(await at.a.list()).toEqual([])
  await expect(at.a.show('big')).rejects.toThrow('There is no query "big"')
  expect(await net.run(net.b.node.store.scan('queries/')[Symbol.asyncIterator]().next())).toMatchObject({ done: true })
})

test('applying again keeps the state unless the query has changed, and then says so', async () => {
  const { net, at } = await network('a - b')
  await at.a.apply(`CREATE QUERY q AS ${PAIRS}`)
  const results = await net.a.subscribe('q')
  const feed = (v) => net.b.publish('t', { v }).then(() => net.advance(100))
  await feed(1)
  const respelt = `create query q as -- pairs\n ${PAIRS.replace('SELECT', 'select  ')}`
  expect(await at.b.apply(respelt)).toMatchObject([{ action: 'unchanged', host: 'a' }])
  expect(await at.b.apply(`CREATE QUERY q WITH (max_state = '1GB') AS ${PAIRS}`)).toMatchObject([{ action: 'updated' }])
  await feed(2)
  await feed(4)
  const changed = `CREATE QUERY q AS ${PAIRS.replace('sum', 'max')}`
  const outcome = { action: 'replaced', resets: expect.stringContaining('its state (1 key) is discarded') }
  expect(await at.b.apply(changed, { dryRun: true })).toMatchObject([outcome])
  expect(await at.b.apply(changed)).toMatchObject([outcome])
  await feed(3)
  await feed(1)
  expect(results.data).toEqual([{ total: 3 }, { total: 3 }])
})

test('a file with a fault changes nothing, and the error points at its line', async () => {
  const { at } = await network('a')
  const file = 'CREATE QUERY good AS SELECT * FROM t;\nCREATE QUERY bad AS SELECT nope(v) FROM t'
  await expect(at.a.apply(file)).rejects.toThrow('line 2, column 28')
  await expect(at.a.apply('SELECT * FROM t')).rejects.toThrow('needs a name')
  await at.a.apply('CREATE QUERY tried AS SELECT * FROM t', { dryRun: true })
  expect(await at.a.list()).toEqual([])
})

test('a cycle of queries is refused, across brokers too', async () => {
  const { at } = await network('a - b')
  await at.a.apply('CREATE QUERY x AS SELECT * FROM y')
  await expect(at.b.apply('CREATE QUERY y AS SELECT * FROM x')).rejects.toThrow('y reads x reads y')
  await expect(at.b.apply('CREATE QUERY z AS SELECT * FROM z.rejected')).rejects.toThrow('z reads z')
})

test('a query starts from now, or from history, and the next in its file misses none of its results', async () => {
  const { net, at } = await network('a - b')
  await net.a.publishAll('t', [{ v: 1 }, { v: 2 }])
  const results = await net.a.subscribe(['fresh', 'doubled'])
  await at.b.apply(`CREATE QUERY fresh AS ${PAIRS}; CREATE QUERY old WITH (since = 'start') AS ${PAIRS};
    CREATE QUERY doubled AS SELECT total * 2 AS total FROM old`)
  await net.settle()
  expect(results.events).toMatchObject([{ type: 'doubled', data: { total: 6 } }])
})

test('a query at its state limit pauses and says so, the others go on, and a higher limit loses nothing', async () => {
  const { net, at } = await network('a')
  const counts = (limit) => `CREATE QUERY counts WITH (max_state = '${limit}')
    AS SELECT k FROM TUMBLE(t, 1 MINUTE) GROUP BY k, window_start`
  await at.a.apply(`${counts('10KB')}; CREATE QUERY copy AS SELECT k FROM t`)
  const [notices, results, copies] = [
    await net.a.subscribe('$sys.query'),
    await net.a.subscribe('counts'),
    await net.a.subscribe('copy'),
  ]
  await net.a.publishAll(
    't',
    Array.from({ length: 500 }, (_, k) => ({ k })),
  )
  await net.advance(2000)
  expect(notices.data).toMatchObject([{ query: 'counts', reason: expect.stringContaining('max_state') }])
  expect([(await at.a.show('counts')).state, copies.data.length]).toEqual(['paused', 500])
  await at.a.apply(counts('10MB'))
  await net.advance(70_000)
  expect(results.data).toHaveLength(500)
})

test('a gap in the input pauses a query, and resuming goes past it', async () => {
  const { net, at } = await network('a - b', { sites: { a: { retention: { maxEvents: 5 } } } })
  await at.b.apply('CREATE QUERY q AS SELECT n FROM t')
  const results = await net.b.subscribe('q')
  await net.a.publish('t', { n: 0 })
  await net.advance(100)
  net.link('a', 'b').cut()
  for (let n = 1; n <= 30; n++) await net.a.publish('t', { n }).then(() => net.advance(1000))
  net.heal()
  await net.advance(20_000)
  expect(await at.b.show('q')).toMatchObject({ state: 'paused', reason: expect.stringMatching(/of "a" are gone/) })
  await at.b.resume('q')
  await net.settle()
  expect([results.data[0], results.data.at(-1)]).toEqual([{ n: 0 }, { n: 30 }])
})

test('a query that could not store its way up to a gap names all that it has lost', async () => {
  const { net, at } = await network('a - b', { sites: { a: { retention: { maxEvents: 5 } } } })
  await at.b.apply('CREATE QUERY q AS SELECT n FROM t')
  await net.a.publish('t', { n: 0 })
  await net.advance(100)
  net.b.disk.commitMs = 600_000
  await net.a.publish('t', { n: 1 }).then(() => net.advance(100))
  await net.a.publish('t', { n: 2 }).then(() => net.advance(100))
  const unstored = net.a.status().position
  Object.assign(net.b.disk, { commitMs: 2, full: true })
  net.link('a', 'b').cut()
  for (let n = 3; n <= 30; n++) await net.a.publish('t', { n }).then(() => net.advance(1000))
  net.heal()
  await net.advance(600_000)
  expect((await at.b.show('q')).reason).toContain(`events at positions ${unstored} to`)
})

test('where both sides of a partition create one name, the later copy pauses', async () => {
  const { net, at } = await network('a - b')
  net.link('a', 'b').cut()
  await net.advance(10_000)
  await at.a.apply('CREATE QUERY q AS SELECT * FROM t')
  await at.b.apply('CREATE QUERY q AS SELECT * FROM t')
  net.heal()
  await net.advance(20_000)
  const states = Object.fromEntries((await at.a.list()).map(({ host, state }) => [host, state]))
  expect(states).toEqual({ a: 'running', b: 'paused' })
  await expect(at.b.resume('q')).rejects.toThrow('"a" has an earlier query')
})

test("a query whose user's function has gone waits for it, with its state", async () => {
  const { net, at } = await network('a', { functions: { twice: (v) => v * 2 } })
  await at.a.apply(`CREATE QUERY q AS ${PAIRS.replace('(v)', '(twice(v))')}`)
  const results = await net.a.subscribe('q')
  await net.a.publish('t', { v: 1 })
  const { options } = net.a
  net.a.options = {}
  await net.a.restart()
  await net.a.publish('t', { v: 2 })
  expect(await at.a.show('q')).toMatchObject({ state: 'paused', reason: expect.stringContaining('twice') })
  net.a.options = options
  await net.a.restart()
  await net.settle()
  expect(results.data).toEqual([{ total: 6 }])
})
