import { expect, test } from 'vitest'
import { watchCrossings } from '../simulator/crossings.js'
import { simulate } from '../simulator/simulation.js'

const numbered = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, at) => ({ n: from + at }))

test('a site that is cut off, and killed meanwhile, keeps its queries going and delivers all that it published', async () => {
  const net = await simulate('site > hub')
  const reader = await net.hub.subscribe('readings')
  const { client } = await net.site.application()
  await net.run(client.queries.apply('CREATE QUERY echo AS SELECT n FROM readings'))
  const local = await net.site.subscribe('echo')
  net.link('site', 'hub').cut()
  await net.site.publishAll('readings', numbered(1, 500))
  await net.site.restart()
  await net.site.publishAll('readings', numbered(501, 600))
  await net.until(() => local.events.length === 600, 5000)
  expect(local.data).toEqual(numbered(1, 600))
  net.heal()
  await net.settle()
  expect(reader.data).toEqual(numbered(1, 600))
  expect(reader.gaps).toEqual([])
})

test('what retention took during an outage is named in one gap, and the rest follows', async () => {
  const net = await simulate('site > hub', { retention: { maxEvents: 100 } })
  const reader = await net.hub.subscribe('readings')
  net.link('site', 'hub').cut()
  for (let n = 1; n <= 600; n += 10) {
    if (n === 501) await net.site.restart()
    await net.site.publishAll('readings', numbered(n, n + 9))
  }
  await net.advance(70_000)
  net.heal()
  await net.settle()
  const first = reader.events[0]!
  const lost = 600 - reader.events.length
  expect(reader.events.length).toBeGreaterThanOrEqual(90)
  expect(reader.events.length).toBeLessThanOrEqual(110)
  expect(reader.data).toEqual(numbered(lost + 1, 600))
  expect(reader.gaps).toMatchObject([{ source: 'site', type: 'readings', reason: 'retention' }])
  expect(reader.gaps[0]!.to - reader.gaps[0]!.from + 1).toBeGreaterThanOrEqual(lost)
  expect(reader.gaps[0]!.to).toBeLessThan(first.position)
})

test.each(['a - b', 'a > b'])('on %s, a link that goes silent twenty times is mended each time', async (topology) => {
  const net = await simulate(topology)
  const reader = await net.b.subscribe('readings')
  for (let n = 1; n <= 20; n++) {
    net.link('a', 'b').drop()
    await net.a.publish('readings', { n })
    await net.until(() => !net.a.linkTo('b')!.up && !net.b.linkTo('a')!.up, 5000)
    await net.advance(n * 700)
    net.heal()
    await net.until(() => reader.events.length === n, 10_000)
  }
  await net.settle()
  expect(reader.data).toEqual(numbered(1, 20))
})

test('the backlog of a link that went silent counts what was sent into it', async () => {
  const net = await simulate('site > hub')
  const reader = await net.hub.subscribe('readings')
  await net.site.publishAll('readings', numbered(1, 5))
  await net.settle()
  net.link('site', 'hub').drop()
  await net.site.publishAll('readings', numbered(6, 1005))
  await net.until(() => !net.site.linkTo('hub')!.up, 60_000)
  const { position } = net.site.status()
  expect(net.site.linkTo('hub')!.backlog).toBe(position - reader.events.at(-1).position)
  expect(net.site.linkTo('hub')!.backlog).toBeGreaterThanOrEqual(1000)
})

test('a large backlog returns over a slow link, which stays up', async () => {
  const net = await simulate('site > hub')
  const reader = await net.hub.subscribe('readings')
  const backlog = numbered(1, 5000).map((data) => ({ ...data, note: 'x'.repeat(150) }))
  net.link('site', 'hub').cut()
  await net.site.publishAll('readings', backlog)
  net.link('site', 'hub').shape({ bytesPerSecond: 2000, latencyMs: 300 })
  net.heal()
  await net.until(() => reader.events.length > 0, 300_000)
  expect(net.site.linkTo('hub')!.backlog).toBeGreaterThan(1000)
  const isUp = () => net.hub.linkTo('site')!.up && net.site.linkTo('hub')!.up
  await net.until(() => !isUp() || reader.events.length === backlog.length, 600_000)
  expect(isUp()).toBe(true)
  expect(reader.data).toEqual(backlog)
  expect(net.hub.linkTo('site')!.eventsIn).toBe(backlog.length)
})

test('in a triangle dialled both ways, equal bytes are two events, and then all is quiet', async () => {
  const net = await simulate('a = b = c = a')
  const readers = [await net.a.subscribe('t'), await net.b.subscribe('t'), await net.c.subscribe('t')]
  await net.a.publishAll('t', [{ v: 1 }, { v: 1 }])
  await net.settle()
  const crossed: unknown[] = []
  watchCrossings(net, ({ subjects }) => crossed.push(...subjects))
  await net.advance(60_000)
  expect(readers.map(({ data }) => data)).toEqual(Array(3).fill([{ v: 1 }, { v: 1 }]))
  expect(crossed).toEqual([])
  expect(['b', 'c'].map((name) => net.a.linkTo(name)!.eventsOut)).toEqual([2, 2])
})

test.each([
  ['the publisher and its broker', 'client1', 'a'],
  ['two brokers', 'a', 'b'],
  ['a broker and the subscriber', 'b', 'client2'],
])(
  'when the link between %s keeps dropping before the acknowledgement, each event counts once',
  async (_, from, to) => {
    const net = await simulate('a - b')
    const publisher = await net.connect('a')
    const reader = await net.b.subscribe('t')
    const link = net.link(from, to)
    let drops = 0
    link.forth.watch = (frame) => {
      if (!frame.includes('"v":') || drops === 5) return
      drops++
      link.reset()
    }
    for (const v of [1, 2, 3]) {
      await publisher.publish('t', { v })
      await net.advance(2000)
    }
    await net.settle()
    expect(drops).toBeGreaterThanOrEqual(3)
    expect(reader.data).toEqual([{ v: 1 }, { v: 2 }, { v: 3 }])
  },
)

test.each([
  ['by another path', 'a - relay - c, a - spare - c'],
  ['on its return', 'a - relay - c'],
])('the last event, held by a relay that dies, arrives %s', async (how, topology) => {
  const net = await simulate(topology)
  const reader = await net.c.subscribe('t')
  await net.a.publish('t', { n: 1 })
  await net.settle()
  net.link('a', 'relay').forth.watch = (frame) => frame.includes('"n":2') && net.relay.cutPower()
  await net.a.publish('t', { n: 2 })
  await net.until(() => !net.relay.process.alive)
  net.link('a', 'relay').forth.watch = undefined
  expect(reader.data).toEqual(numbered(1, 1))
  if (how === 'on its return') await net.relay.start()
  await net.settle()
  expect(reader.data).toEqual(numbered(1, 2))
})

test.each(['a - b - c', 'c > b > a', 'a > b > c'])(
  'on %s, leaving during a partition stops the flow',
  async (topology) => {
    const net = await simulate(topology)
    const reader = await net.c.subscribe('t')
    await net.a.publish('t', { n: 1 })
    await net.settle()
    net.partition(['a'], 'drop')
    await reader.close()
    await net.advance(20_000)
    net.heal()
    await net.settle()
    await net.a.publishAll('t', numbered(2, 10))
    await net.settle()
    expect(net.a.linkTo('b')!.eventsOut).toBe(1)
  },
)

test('a subscriber that stops reading slows no other, is sent only so much, and later gets everything', async () => {
  const net = await simulate('a - b')
  const idler = await net.connect('b')
  const [stalled, eager] = [await idler.subscribe('t'), await net.b.subscribe('t')]
  const events = numbered(1, 4000).map((data) => ({ ...data, note: 'x'.repeat(10_000) }))
  stalled.pause()
  for (let sent = 0; sent < events.length; sent += 100) {
    await net.a.publishAll('t', events.slice(sent, sent + 100))
    await net.until(() => eager.events.length === sent + 100, 100)
  }
  const queuedBytes = net.network.endsWhere(() => true).reduce((sum, end) => sum + end.queuedBytes, 0)
  expect(net.link('b', idler.name).forth.bytes + queuedBytes).toBeLessThan(10_000_000)
  stalled.resume()
  await net.settle()
  expect(stalled.events.map(({ json }) => json.slice(0, 12))).toEqual(eager.events.map(({ json }) => json.slice(0, 12)))
})

test('after a power cut at any moment of a write, the broker has all that it acknowledged, once', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  net.a.disk.commitMs = 20
  for (let n = 1; n <= 25; n++) {
    const stored = client.publish('t', { n })
    await net.advance(n)
    net.a.cutPower()
    await net.a.start()
    await net.run(stored)
  }
  const reader = await net.a.subscribe('t', '', { since: 'start' })
  await net.settle()
  expect(reader.data).toEqual(numbered(1, 25))
})

test('a member that is joining as its copy of a group is found to be the later one is told so', async () => {
  const net = await simulate('a - b')
  net.link('a', 'b').cut()
  await net.advance(10_000)
  for (const site of [net.a, net.b]) await site.subscribe('jobs', '', { group: 'crew' })
  const { client } = await net.connect('b')
  net.b.disk.commitMs = 200_000
  const joining = client.subscribe('jobs', '', { group: 'crew' }).catch((error) => error)
  await net.advance(100)
  net.b.disk.commitMs = 2
  net.heal()
  await net.advance(200_000)
  expect(await joining).toMatchObject({ code: 'conflict' })
})
