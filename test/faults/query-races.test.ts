import { expect, test, vi } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const COPY = 'CREATE QUERY copy AS SELECT n FROM t'
const OTHER = 'CREATE QUERY other AS SELECT n FROM t'
const PAIRS = `CREATE QUERY pairs AS SELECT a.n FROM copy a JOIN other b
  ON a.n = b.n AND b.$time BETWEEN a.$time AND a.$time`
const COUNTS = 'CREATE QUERY counts AS SELECT count(*) AS events FROM TUMBLE(copy, 1 SECOND) GROUP BY window_start'

async function apply(net, host, sql) {
  await net.run((await net[host].application()).client.queries.apply(sql))
}

test('a query at a leaf keeps a log’s first events, which wait for another log, when its hub is dialled again', async () => {
  const net = await simulate('q > hub, a > hub, slow > hub')
  await apply(net, 'q', COPY)
  const results = await net.q.subscribe('copy')
  await net.slow.publish('t', { n: 1 })
  await net.advance(100)
  net.slow.freeze()
  await net.a.publish('t', { n: 2 })
  await net.advance(100)
  net.link('q', 'hub').cut()
  await net.advance(500)
  net.heal()
  await net.advance(1000)
  net.slow.thaw()
  await net.settle()
  expect(results.data).toEqual([{ n: 1 }, { n: 2 }])
})

test.each([
  ['after', [COPY, OTHER, PAIRS]],
  ['before', [PAIRS, COPY, OTHER]],
])(
  'a join at a leaf, applied %s the queries that it reads, waits for the slower one’s first result',
  async (_, order) => {
    const net = await simulate('q > a, a - far')
    for (const sql of order) await apply(net, { [COPY]: 'a', [OTHER]: 'far', [PAIRS]: 'q' }[sql], sql)
    const results = await net.q.subscribe(['pairs', 'pairs.rejected'])
    net.link('a', 'far').shape({ latencyMs: 700 })
    await net.a.publish('t', { n: 1 })
    await net.settle()
    expect(results.data).toEqual([{ n: 1 }])
  },
)

test('a join pairs the backlog of a log that it had not heard of', async () => {
  const net = await simulate('a - b')
  await apply(
    net,
    'a',
    'CREATE QUERY pairs AS SELECT t.n FROM t JOIN u ON t.n = u.n AND u.$time BETWEEN t.$time AND t.$time + 1 SECOND',
  )
  const results = await net.a.subscribe('pairs')
  net.partition(['b'])
  await net.a.publish('t', { n: 1 })
  await net.b.publish('u', { n: 1 })
  await net.advance(5000)
  net.heal()
  await net.settle()
  expect(results.data).toEqual([{ n: 1 }])
})

test('several logs do not take turns to hold up one whose clock is ahead', async () => {
  const net = await simulate('ahead - q, a - q, b - q, c - q')
  await apply(net, 'q', COPY)
  const results = await net.q.subscribe('copy', 'n = 2')
  for (const site of ['ahead', 'a', 'b', 'c']) await net[site].publish('t', { n: 1 })
  await net.advance(6000)
  net.link('b', 'q').cut()
  net.ahead.skewMs = 3_600_000
  await net.ahead.publish('t', { n: 2 })
  await net.advance(1000)
  net.heal()
  await net.settle()
  expect(results.data).toEqual([{ n: 2 }])
})

test('a window over a query’s results closes on time, though the site’s clock is ahead', async () => {
  const net = await simulate('site - a - b')
  await apply(net, 'a', COPY)
  await apply(net, 'b', COUNTS)
  const results = await net.b.subscribe('counts')
  net.site.skewMs = 300_000
  await net.site.publish('t', { n: 1 })
  await net.settle()
  expect(results.data).toEqual([{ events: 1 }])
})

test('a question from a later query does not keep an earlier one from asking for what its own events need', async () => {
  const net = await simulate('a - q - b')
  await apply(net, 'q', `${COPY}; ${COUNTS}`)
  const results = await net.q.subscribe('copy')
  net.a.skewMs = net.b.skewMs = -200
  for (const site of ['a', 'b']) await net[site].publish('t', { n: 0 })
  for (let n = 1; n <= 20; n++) {
    await net.advance(1000 + 37 * n)
    await net[n % 2 ? 'a' : 'b'].publish('t', { n })
    await net.until(() => results.data.at(-1)?.n === n, 3000)
  }
  expect(results.events).toHaveLength(22)
})

test('a window over a query’s results waits for a site that is cut off, though that query’s broker crashes', async () => {
  const net = await simulate('site - a - b')
  await apply(net, 'a', COPY)
  await apply(net, 'b', COUNTS)
  const results = await net.b.subscribe(['counts', 'counts.rejected'])
  await net.site.publish('t', { n: 0 })
  await net.advance(6000 - (net.now % 1000))
  await net.site.publish('t', { n: 1 })
  await net.advance(100)
  net.link('site', 'a').cut()
  await net.site.publish('t', { n: 2 })
  await net.advance(2000)
  await net.a.restart()
  await net.advance(2000)
  net.heal()
  await net.settle()
  expect(results.data).toEqual([{ events: 1 }, { events: 2 }])
})

test('a broker stops, though a change to a query is waiting for a hub that has died', async () => {
  const net = await simulate('leaf > hub')
  await apply(net, 'leaf', COPY)
  const { queries } = (await net.leaf.application()).client
  await net.run(queries.pause('copy'))
  net.hub.cutPower()
  queries.resume('copy').catch(() => {})
  await net.advance(100)
  await expect(net.run(net.leaf.node.stop(), 10_000)).resolves.toBeUndefined()
})

test('a query goes on if its pause could not be stored', async () => {
  const net = await simulate('a - b')
  await apply(net, 'a', COPY)
  const results = await net.a.subscribe('copy')
  const { queries } = (await net.a.application()).client
  const { contents } = net.a.disk
  const commit = vi.spyOn(contents, 'commit').mockRejectedValue(new Error('The disk has failed'))
  await expect(net.run(queries.pause('copy'))).rejects.toMatchObject({ code: 'store_failed' })
  commit.mockRestore()
  await net.b.publish('t', { n: 1 })
  await net.settle()
  expect(results.data).toEqual([{ n: 1 }])
})

test.each(['wiped', 'restored'])('resuming past a gap excuses no later one, in a log that is %s', async (fate) => {
  const net = await simulate('a - q', { sites: { a: { retention: { maxEvents: 2 } } } })
  await apply(net, 'q', COPY)
  const { queries } = (await net.q.application()).client
  const reasonOnResuming = async () => {
    await net.advance(5000)
    await net.run(queries.resume('copy'))
    await net.settle()
    return (await net.run(queries.list()))[0].reason
  }
  const backup = net.a.disk.backup()
  await net.run(queries.pause('copy'))
  await net.a.publishAll('t', Array(20).fill({ n: 1 }))
  expect(await reasonOnResuming()).toMatch(/positions . to 19 .* gone/)
  await net.a.stop()
  if (fate === 'wiped') net.a.disk.wipe()
  else net.a.disk.restore(backup)
  await net.a.start()
  await net.a.publishAll('t', Array(10).fill({ n: 2 }))
  expect(await reasonOnResuming()).toMatch(/positions . to (9|10) .* gone/)
})

test('a query resumes past a gap that has grown meanwhile, and its whole extent is told', async () => {
  const net = await simulate('a - q', { sites: { a: { retention: { maxEvents: 2 } } } })
  await apply(net, 'q', COPY)
  const [results, told] = [await net.q.subscribe('copy'), await net.q.subscribe('$sys.gap')]
  const { queries } = (await net.q.application()).client
  await net.run(queries.pause('copy'))
  for (const n of [1, 2]) {
    await net.a.publishAll('t', Array(10).fill({ n }))
    await net.advance(5000)
    await net.run(queries.resume('copy'))
    await net.settle()
  }
  expect(results.data).toEqual([{ n: 2 }, { n: 2 }])
  expect(told.data.at(-1)).toMatchObject({ source: 'a', type: 't', from: 2, to: 19 })
})

test('a window does not come twice when a log that was never heard of brings a row for it', async () => {
  const net = await simulate('a - b')
  await apply(net, 'a', COUNTS.replace('copy', 't'))
  const [results, rejected] = [await net.a.subscribe('counts'), await net.a.subscribe('counts.rejected')]
  net.partition(['b'])
  await net.advance(1000 - (net.now % 1000))
  for (const site of ['a', 'b']) await net[site].publish('t', { site })
  await net.advance(5000)
  net.heal()
  await net.settle()
  expect(results.data).toEqual([{ events: 1 }])
  expect(rejected.data).toMatchObject([{ reason: expect.stringMatching(/^late/), data: { site: 'b' } }])
})

test.each(['q > hub, a > hub', 'q > middle, middle > hub, a > hub'])(
  'in %s, a query stops waiting for a log that was replaced while its leaf was down',
  async (topology) => {
    const net = await simulate(topology, { sites: { a: { memory: true } } })
    await apply(
      net,
      'q',
      'CREATE QUERY counts AS SELECT count(*) AS events FROM TUMBLE(t, 5 SECONDS) GROUP BY window_start',
    )
    await net.a.publish('t', { n: 1 })
    await net.advance(1200)
    net.q.kill()
    await net.a.restart()
    await net.a.publish('secret', {})
    await net.middle?.restart()
    await net.q.start()
    const results = await net.q.subscribe('counts', '', { since: 'start' })
    await net.until(() => results.data.length > 0)
    expect(results.data).toEqual([{ events: 1 }])
    expect(net.q.node.router.directory.routes.get('a')!.types).toEqual([])
  },
)
