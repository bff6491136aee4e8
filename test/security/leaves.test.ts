import { expect, test } from 'vitest'
import { z } from 'zod'
import { outOfReach } from '../../src/broker-node/queries/listing.js'
import { answering } from '../../src/protocol/circuits.js'
import { encodeFrame } from '../../src/protocol/frame.js'
import { partsOf } from '../../src/routing/listing-parts.js'
import { range } from '../storage/fixtures.js'
import { granted } from './granted.js'

const leaf = (more = {}) => ({ kind: 'leaf', publish: ['*'], subscribe: ['*'], ...more })

test('a hub holds a leaf to its rate, loses nothing, and slows nobody else', async () => {
  const { net, as } = await granted('slow > hub, fast > hub', {
    slow: leaf({ quota: { eventsPerSecond: 100 }, stolen: true }),
    fast: leaf(),
  })
  const root = await as('root', 'hub')
  const [sub, refusals] = [await root.subscribe('t'), await root.subscribe('$sys.refused')]
  const from = (name) => sub.events.filter(({ source }) => source === name).map(({ data }) => data)
  const apps = [await as('root', 'slow'), await as('root', 'fast')]
  for (const app of apps) for (let n = 0; n < 2000; n += 50) await app.publishAll('t', range(n + 1, n + 50))
  await net.advance(5000)
  expect(from('fast')).toHaveLength(2000)
  expect(from('slow').length).toBeGreaterThan(500)
  expect(from('slow').length).toBeLessThan(900)
  expect(net.hub.linkTo('slow').up).toBe(true)
  await net.slow.restart()
  await net.advance(30_000)
  expect(from('slow')).toEqual(range(1, 2000))
  expect(new Set(refusals.data.map(({ name, reason }) => `${name} ${reason}`))).toEqual(new Set(['slow limit']))
})

test('a leaf that dials again still waits out what it has sent ahead', async () => {
  const { net, as } = await granted('slow > hub', { slow: leaf({ quota: { eventsPerSecond: 10 } }) })
  const sub = await (await as('root', 'hub')).subscribe('t')
  await (await as('root', 'slow')).publishAll('t', range(1, 300))
  await net.advance(1000)
  await net.slow.restart()
  await (await as('root', 'slow')).publish('t', 301)
  await net.advance(10_000)
  expect(sub.data).not.toContain(301)
  await net.advance(25_000)
  expect(sub.data).toEqual(range(1, 301))
})

const listing = { logId: 'x', attachment: 9e15, hops: 0, reachable: true, fresh: true, types: ['t'] }

test.each([
  ['a mesh record', { kind: 'records', records: [{ name: 'far', version: 9e15, links: [] }] }],
  ['a peer’s message', { kind: 'routed', from: 'far', hops: 0, to: [['hub', 9e15, 0]], message: {} }],
  ['a peer’s signal', { kind: 'signal', from: 'far', hops: 0, to: 'hub', generation: 9e15 }],
])('%s from a leaf or a client closes its connection, and changes nothing', async (_, header) => {
  const { net, as } = await granted('north > hub - far', { north: leaf({ stolen: true }), app: {} })
  const links = await (await as('root', 'hub')).subscribe('$sys.link', "broker = 'hub' AND NOT up")
  const { channel } = net.hub.node.router.neighbour('far')
  const { generation } = channel
  const { line } = (await as('app', 'hub')).client.connection
  line.send(encodeFrame(header))
  net.north.node.router.switchboard.hopTo('hub').send(encodeFrame(header), true)
  await net.advance(2000)
  expect(line.ended).toBe(true)
  expect(links.data).toMatchObject([{ link: 'north', message: expect.stringContaining('speaks only for itself') }])
  expect(net.hub.node.router.neighbour('far').channel.generation).toBe(generation)
})

test('a leaf can list, withdraw and speak for no broker but itself and those under it', async () => {
  const { net, as } = await granted('north > hub - far', { north: leaf({ stolen: true }) })
  const sub = await (await as('root', 'hub')).subscribe('t')
  const { channel } = net.north.node.router.hub()
  const entries = ['far', 'ghost', 'north/shed'].map((name) => ({ ...listing, name }))
  channel.send({ kind: 'entries', entries })
  channel.send({ kind: 'directory', entries, removed: ['far', 'hub'] })
  channel.send({ kind: 'events', log: 'far', span: { epoch: net.far.node.log.epoch, after: 0, to: 1e6 } })
  await (await as('root', 'far')).publish('t', 1)
  await net.advance(2000)
  expect(sub.data).toEqual([1])
  expect(net.hub.node.status().brokers).toEqual(['far', 'hub', 'north', 'north/shed'])
})

test('a leaf that lists without end loses its link, and no other does', async () => {
  const { net, as } = await granted('north > hub - far', { north: leaf({ stolen: true }) })
  const links = await (await as('root', 'hub')).subscribe('$sys.link', "broker = 'hub' AND NOT up")
  net.hub.node.router.neighbour('north').warden.listedBytes = 64 * 2 ** 20 - 1500
  const list = (name) => {
    net.north.node.router.hub().list({ kind: 'directory', entries: [{ ...listing, name }], removed: [] })
    return net.advance(100)
  }
  const { claims } = net.north.node.router
  for (const name of range(1, 50).map(String)) {
    await net.run(claims.acquire(name))
    await net.run(claims.release(name))
  }
  await list('north/one')
  expect(links.data).toEqual([])
  await list('north/two')
  expect(links.data).toMatchObject([{ link: 'north', message: expect.stringContaining('at most 64 MiB') }])
})

test('a greeting of any length goes in parts that fit a frame, and arrives whole', async () => {
  const types = range(1, 15_000).map((n) => String(n).padEnd(255, '界'))
  const parts = partsOf({ kind: 'greeting', entries: [{ ...listing, name: 'a', types }] })
  expect(parts.map(({ kind }) => kind)).toEqual(['entries', 'entries', 'greeting'])
  expect(Math.max(...parts.map((part) => encodeFrame(part).length))).toBeLessThan(8 * 2 ** 20)

  const { net } = await granted('north > hub - far', { north: leaf() })
  const { router } = net.north.node
  router.directory.own.advertise(types)
  router.hub().channel.restart()
  await net.settle()
  expect(net.far.node.router.directory.routes.get('north').types).toEqual(router.directory.own.types)
})

test('a leaf whose readers come and go, and that lists itself afresh, stays within its limit', async () => {
  const { net, as } = await granted('north > hub', { north: leaf() })
  await (await as('root', 'hub')).publish('t', 1)
  const app = await as('root', 'north')
  const { warden } = net.hub.node.router.neighbour('north')
  const round = async () => {
    const sub = await app.subscribe('t')
    await sub.close()
    await net.advance(15_000)
    net.north.node.router.hub().channel.restart()
    await net.settle()
    return warden.listedBytes
  }
  expect(await round()).toBe(await round())
})

test('what a leaf claims breaks no listing, and gives it no say over a type that it may not publish', async () => {
  const { net, as } = await granted('north > hub, south > hub', {
    north: leaf({ publish: ['t'], stolen: true }),
    south: leaf(),
  })
  await (await as('root', 'south')).subscribe('t')
  await (await as('root', 'north')).publish('t', 1)
  for (const claim of ['query {', 'query 5', 'query "', 'part {', 'part "q"', 'query "secret"'])
    net.north.node.router.claims.share(claim)
  await net.settle()
  const { queries } = (await as('root', 'hub')).client
  net.north.node.router.claims.share('query "t"')
  net.north.node.router.services.offer(
    'query.list',
    answering(z.unknown(), () => ({ value: [outOfReach('secret', 'north')] })),
  )
  await net.settle()
  await net.run(queries.apply('CREATE QUERY q AS SELECT * FROM secret'))
  expect(await net.run(queries.list())).toMatchObject([{ name: 'q' }])
  expect(net.hub.node.router.directory.claimants('part "q"')).toEqual([])
})
