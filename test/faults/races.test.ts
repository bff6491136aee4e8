import { expect, test, vi } from 'vitest'
import { Block } from '../../src/protocol/block.js'
import { simulate } from '../simulator/simulation.js'

test('a subscriber that comes back gets what its broker was not asking for meanwhile', async () => {
  const net = await simulate('a - b')
  await net.b.subscribe('t', 'n > 100')
  const application = await net.connect('b')
  const reader = await application.subscribe('t')
  await net.a.publish('t', { n: 1 })
  await net.advance(1500)
  net.link(application.name, 'b').cut()
  await net.advance(20)
  await net.a.publish('t', { n: 2 })
  net.heal()
  await net.settle()
  expect(reader.data).toEqual([{ n: 1 }, { n: 2 }])
})

test('a leaf’s filter on every type does not come back to it from its hub', async () => {
  const net = await simulate('leaf > hub')
  await net.leaf.publish('t', { n: 1 })
  await net.hub.subscribe('t', 'n > 100')
  await net.leaf.subscribe('*')
  await net.settle()
  await net.leaf.publish('t', { n: 2 })
  await net.settle()
  expect(net.leaf.linkTo('hub')!.eventsOut).toBe(0)
})

test('a new log’s first events arrive, whenever they are published while it is being greeted', async () => {
  for (let delayMs = 0; delayMs < 1500; delayMs += 100) {
    const net = await simulate('a - b', { memory: true })
    const reader = await net.b.subscribe('t', '', { since: 'start' })
    const live = await net.b.subscribe('t')
    await net.a.publish('t', { n: 1 })
    await net.advance(100)
    net.link('a', 'b').shape({ latencyMs: 100 })
    await net.a.restart()
    await net.advance(delayMs)
    await (await net.connect('a')).publish('t', { n: 2 })
    await net.advance(3000)
    expect([reader.data, live.data]).toEqual(Array(2).fill([{ n: 1 }, { n: 2 }]))
  }
})

test('a subscriber that begins during a stall gets a type that the far log takes up meanwhile', async () => {
  const net = await simulate('a - b')
  await net.b.subscribe('old')
  await net.a.publish('old', {})
  await net.settle()
  net.link('a', 'b').drop()
  const reader = await net.b.subscribe('new')
  await net.a.publish('new', { n: 1 })
  await net.a.publish('old', {})
  net.heal()
  await net.settle()
  expect(reader.data).toEqual([{ n: 1 }])
})

async function storedReader(net, kind) {
  const application = await net.connect('b')
  if (kind === 'durable') return application.subscribe('t', '', { durable: 'd' })
  await net.run(application.client.queries.apply('CREATE QUERY copy AS SELECT n FROM t'))
  return application.subscribe('copy')
}

test.each(['durable', 'query'])('a %s whose broker wakes with its clock behind misses no new log', async (kind) => {
  const net = await simulate('a - b')
  const reader = await storedReader(net, kind)
  net.b.cutPower()
  await net.a.publish('t', { n: 1 })
  await net.advance(20_000)
  net.b.skewMs = -3_600_000
  await net.b.start()
  await net.settle()
  expect(reader.data).toEqual([{ n: 1 }])
})

test.each(['durable', 'query'])(
  'a %s misses nothing of a log that it has never seen, though both clocks are behind',
  async (kind) => {
    const net = await simulate('a - b')
    net.partition(['a'])
    net.a.skewMs = -60_000
    await net.a.stop()
    net.a.disk.wipe()
    await net.a.start()
    const reader = await storedReader(net, kind)
    net.b.cutPower()
    await net.a.publish('t', { n: 1 })
    await net.advance(20_000)
    // It cannot notice: it was down for longer than this.
    net.b.skewMs = -15_000
    await net.b.start()
    net.heal()
    await net.settle()
    expect(reader.data).toEqual([{ n: 1 }])
  },
)

test.each(['durable', 'query'])(
  'a %s keeps its age through restarts on a running machine, whatever the clock is set to',
  async (kind) => {
    const net = await simulate('a - b')
    net.partition(['a'])
    await net.a.publish('t', { n: 0 })
    await net.advance(5000)
    const reader = await storedReader(net, kind)
    await net.a.publish('t', { n: 1 })
    for (const skewMs of [-15_000, -3_600_000]) {
      net.b.kill()
      await net.advance(20_000)
      net.b.skewMs = skewMs
      await net.b.start()
    }
    net.heal()
    await net.settle()
    expect(reader.data).toEqual([{ n: 1 }])
  },
)

test('what a log that was never seen had trimmed before a durable began is no gap, after a restart too', async () => {
  const net = await simulate('a - b', { retention: { maxEvents: 2 } })
  net.partition(['a'])
  await net.a.publishAll('t', [1, 2, 3, 4, 5, 6])
  await net.advance(5000)
  const reader = await net.b.subscribe('t', '$data > 6', { durable: 'd' })
  net.b.cutPower()
  await net.b.start()
  await net.a.publish('t', 7)
  net.heal()
  await net.settle()
  expect([reader.data, reader.gaps]).toEqual([[7], []])
})

test('a replay at a leaf covers a type that its new hub has yet to hear of', async () => {
  const net = await simulate('first - second, leaf > first, leaf > second')
  await net.leaf.subscribe('old')
  await net.first.publish('old', {})
  await net.settle()
  net.link('first', 'second').cut()
  await net.first.publish('new', { n: 1 })
  await net.first.publish('old', {})
  await net.settle()
  net.link('leaf', 'first').cut()
  await net.settle()
  const reader = await net.leaf.subscribe('new', '', { since: 'start' })
  net.heal()
  await net.settle()
  expect(reader.data).toEqual([{ n: 1 }])
})

test('a replay does not go on from where an earlier subscription of its client stopped', async () => {
  const net = await simulate('leaf > hub')
  const application = await net.connect('leaf')
  await net.hub.publish('t', { n: 1 })
  await (await application.subscribe('t')).close()
  await net.settle()
  net.link('leaf', 'hub').drop()
  const reader = await application.subscribe('t', '', { since: 'start' })
  net.link(application.name, 'leaf').reset()
  net.heal()
  await net.settle()
  expect(reader.data).toEqual([{ n: 1 }])
})

test('a replay that was told of a gap in one log is told of the same positions in the log that replaces it', async () => {
  const net = await simulate('a - b', { memory: true, retention: { types: { t: { maxEvents: 2 } } } })
  const since = new Date(net.now)
  await net.a.publishAll('t', Array(20).fill(1))
  await net.a.publishAll('large', Array(10).fill('x'.repeat(150_000)))
  await net.advance(5000)
  net.link('a', 'b').shape({ latencyMs: 100 })
  const reader = await net.b.subscribe(['t', 'large'], '', { since })
  await net.until(() => reader.gaps.length > 0)
  net.link('a', 'b').cut()
  await net.a.restart()
  await (await net.connect('a')).publishAll('t', Array(10).fill(2))
  await net.advance(5000)
  net.heal()
  await net.settle()
  expect(reader.gaps.filter(({ type }) => type === 't').map(({ from, to }) => to - from + 1)).toEqual([18, 8])
})

test('a stored event is not called refused when its repeat meets a full disk', async () => {
  const net = await simulate('a')
  const application = await net.connect('a')
  await application.publish('t', { n: 0 })
  const link = net.link(application.name, 'a')
  link.shape({ latencyMs: 10 })
  const { head } = net.a.node.log
  const outcome = application.client.publish('t', { n: 1 }).catch(({ code }) => code)
  await net.until(() => net.a.node.log.head > head)
  link.cut()
  // The repeat waits behind a slow commit, and then shares the next with an event that finds no room.
  net.a.disk.commitMs = 60_000
  void net.a.node.log.append(Block.of(['t'], ['2']))
  await net.advance(1)
  net.a.disk.full = true
  const other = net.a.node.log.append(Block.of(['t'], ['3'])).catch(() => {})
  net.heal()
  expect(await net.run(outcome)).toBe('uncertain')
  await net.run(other)
})

test('an event that was refused for want of room is not called stored when its batch comes again', async () => {
  const net = await simulate('a')
  const application = await net.connect('a')
  await application.publish('t', 0)
  const { types } = net.a.node.publishing
  const use = vi.spyOn(types, 'use').mockImplementation((type) => (type === 'new' ? 'There is no room.' : undefined))
  const link = net.link(application.name, 'a')
  link.shape({ latencyMs: 10 })
  const { head } = net.a.node.log
  const outcomes = ['t', 'new'].map((type) => application.client.publish(type, 1).catch(({ code }) => code))
  await net.until(() => net.a.node.log.head > head)
  link.cut()
  use.mockRestore()
  net.heal()
  expect(await net.run(outcomes[1])).toBe('uncertain')
})

test('a cursor that names no possible broker does not break a leaf’s link', async () => {
  const net = await simulate('x > hub')
  const news = await net.x.subscribe('$sys.link')
  await net.x.subscribe('t', '', { cursor: `${net.now},${'n'.repeat(1100)}:e:1` })
  await net.advance(20_000)
  expect(news.data).toEqual([])
})

test('a hub keeps the names that a leaf seeks only while some cursor there has them', async () => {
  const net = await simulate('x > hub')
  const reader = await net.x.subscribe('t', '', { cursor: `${net.now},gone:e:1` })
  const sought = () => [...net.hub.node.router.neighbour('x').sought]
  await net.until(() => sought().includes('gone'))
  await reader.close()
  await net.until(() => sought().length === 0, 20_000)
})

test.each([0, 30])('a leaf that knows a log only by name misses none of it once it wants its type', async (ms) => {
  const net = await simulate('x > middle, middle > hub, a > hub')
  const first = await net.hub.subscribe('t')
  await net.a.publish('t', 1)
  await net.until(() => first.data.length > 0)
  const cursor = first.subscription.cursor()
  await net.a.publish('t', 2)
  await net.x.subscribe('other', '', { cursor })
  await net.until(() => net.x.node.router.directory.routes.has('a'))
  await net.a.publish('t', 3)
  net.link('middle', 'hub').shape({ latencyMs: ms })
  const reader = await net.x.subscribe('t', '', { cursor })
  await net.a.publish('t', 4)
  await net.settle()
  expect(reader.data).toEqual([2, 3, 4])
})
