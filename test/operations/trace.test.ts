import { expect, test } from 'vitest'
import { granted } from '../security/granted.js'
import { simulate } from '../simulator/simulation.js'

const traceAt = async (net, site, ...event) => net.run((await net[site].application()).client.trace(...event))
const apply = async (net, site, sql) => net.run((await net[site].application()).client.queries.apply(sql))
const reached = ({ brokers }) => brokers.filter((broker) => broker.reached).map(({ path }) => path.join(' '))
const at = ({ brokers }, name) => brokers.find((broker) => broker.name === name)

test.each([
  ['published before', true],
  ['never published', false],
])('a trace of a type %s finds the readers that the event then reaches, and delivers nothing', async (_, known) => {
  const net = await simulate('a - b - c - d, x > a, y > c, z > y, w > c')
  if (known) await net.x.publish('t', { v: 0 })
  const filters = { x: 'v > 1', b: 'v > 9', c: 'v < 0', d: 'v = 5', z: 'v > 4', w: 'v > 5' }
  const subs = {}
  for (const [site, filter] of Object.entries(filters)) subs[site] = await net[site].subscribe('t', filter)
  const { position } = net.x.status()

  const trace = await traceAt(net, 'x', 't', { v: 5 })
  await net.settle()
  expect(reached(trace)).toEqual(['x', 'x a', 'x a b c', 'x a b c y', 'x a b c y z', 'x a b c d'])
  expect(at(trace, 'w')).toMatchObject({ reached: false, misses: [{ filter: 'v > 5' }] })
  expect(Object.values(subs).flatMap(({ data }) => data)).toEqual([])
  expect([net.x.status().position, net.x.node.router.directory.own.offers('t')]).toEqual([position, known])

  await net.x.publish('t', { v: 5 })
  await net.settle()
  const predicted = trace.brokers.filter(({ matchCount }) => matchCount > 0).map(({ name }) => name)
  expect(predicted.sort()).toEqual(
    Object.keys(subs)
      .filter((site) => subs[site].data.length > 0)
      .sort(),
  )
})

test('the path is the one in use, and a broker out of reach is named', async () => {
  const net = await simulate('a - b - c - d - e - a')
  await net.c.subscribe('*', "$subject = 's' AND $source = 'a'")
  expect(reached(await traceAt(net, 'a', 't', 1, { subject: 's' }))).toEqual(['a', 'a b c'])
  expect(reached(await traceAt(net, 'a', 't', 1))).toEqual(['a'])
  net.b.kill()
  await net.settle()
  const trace = await traceAt(net, 'a', 't', 1, { subject: 's' })
  expect([reached(trace), trace.unreachable]).toEqual([['a', 'a e d c'], ['b']])
})

test('it says why a query would miss the event, and which are paused', async () => {
  const net = await simulate('a - b')
  await apply(
    net,
    'b',
    "CREATE QUERY hot AS SELECT * FROM t WHERE site = 'n' AND celsius > 80; CREATE QUERY idle AS SELECT * FROM t",
  )
  await net.run((await net.b.application()).client.queries.pause('idle'))
  await net.b.subscribe('t', '', { durable: 'archive' })
  const trace = await traceAt(net, 'a', 't', { site: 'n', celcius: 90 })
  expect(at(trace, 'b')).toMatchObject({
    matches: [{ kind: 'durable', name: 'archive' }],
    misses: [{ kind: 'query', name: 'hot', reasons: [expect.stringMatching(/^celsius > 80 is NULL: .*celcius/)] }],
  })
  expect(trace.paused).toEqual([{ name: 'idle', host: 'b', reason: 'paused on request' }])
})

test('a crowd is counted, and hides no query', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  await net.run(Promise.all(Array.from({ length: 150 }, () => client.subscribe(['t', '*']))))
  await apply(net, 'a', 'CREATE QUERY q AS SELECT * FROM t')
  const [{ matchCount, matches }] = (await traceAt(net, 'a', 't', {})).brokers
  expect([matchCount, matches.length, matches[0].name]).toEqual([151, 100, 'q'])
})

test.each(['*', '$own', ''])('an event of type %j would be refused, and so is its trace', async (type) => {
  await expect(traceAt(await simulate('a'), 'a', type, 1)).rejects.toMatchObject({ code: 'refused' })
})

test("a trace takes the right to see the network, and tells nothing of others' readers", async () => {
  const { net, as } = await granted('a - b, a - c', {
    pump: { publish: ['t'] },
    ann: { subscribe: ['$sys.link', 't where v < 10'] },
  })
  await (await as('root', 'c')).subscribe('t', 'v = 5')
  await (await as('root', 'b')).subscribe('t', 'v = 6')
  await (await as('ann', 'b')).subscribe('t', 'v > 1')
  const traceAs = async (holder, v) => net.run((await as(holder, 'a')).client.trace('t', { v }))
  await expect(traceAs('pump', 5)).rejects.toMatchObject({ code: 'forbidden' })
  expect(reached(await traceAs('root', 5))).toEqual(['a', 'a b', 'a c'])
  const own = await traceAs('ann', 5)
  expect(own.brokers.map(({ name }) => name)).toEqual(['a', 'b'])
  expect(at(own, 'b')).toMatchObject({ matches: [{ owner: 'ann' }], missCount: 0 })
  expect(await traceAs('ann', 6)).toEqual(own)
  expect(at(await traceAs('ann', 11), 'b').misses[0].reasons).toEqual([expect.stringContaining('v < 10 is FALSE')])
})

test('a leaf is not shown an event that it may not read, and sees no further than its grant', async () => {
  const north = { kind: 'leaf', publish: ['t where v > 0'], subscribe: ["t where site = 'n'"] }
  const { net, as } = await granted('north > hub', { north })
  const [above, below] = [await as('root', 'hub'), await as('root', 'north')]
  await above.subscribe('t')
  await below.subscribe('t')
  const down = (site) => net.run(above.client.trace('t', { site }))
  expect(at(await down('n'), 'north')).toMatchObject({ reached: true, matchCount: 1 })
  expect(at(await down('s'), 'north')).toMatchObject({ reached: false, matchCount: 0, untraced: expect.any(String) })
  const up = await net.run(below.client.trace('t', { v: 1 }))
  expect(at(up, 'hub')).toMatchObject({ matches: [], untraced: expect.stringContaining('does not allow') })
  await expect(net.run(below.client.trace('t', { v: 0 }))).rejects.toThrow('only where v > 0')
})
