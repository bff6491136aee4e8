import { expect, test } from 'vitest'
import { create, network } from './placed.js'

const forget = async (net, name) => net.run((await net.h.application()).client.forget(name))

/** The log of `a` is gone for good. */
const ends = {
  forgotten: (net) => net.advance(100).then(() => forget(net, 'a')),
  replaced: (net) => net.a.start().then(() => net.a.publish('t', 0)),
}

test('a query reads what it had been given of a log that is forgotten, and then stops waiting for it', async () => {
  const { net, at } = await network('a - h - b')
  await at.h.apply(create('q', '', 'SELECT k, count(*) AS n FROM TUMBLE(t, 10 SECONDS) GROUP BY k, window_start'))
  const results = await net.h.subscribe('q')
  await net.b.publish('t', { k: 'b' })
  // The merge waits to hear that b has nothing earlier.
  net.b.freeze()
  await net.a.publishAll('t', [{ k: 'a' }, { k: 'a' }])
  await net.advance(100)
  net.a.kill()
  await ends.forgotten(net)
  net.b.thaw()
  await net.advance(20_000)
  expect(results.data).toContainEqual({ k: 'a', n: 2 })
  expect(await at.h.list()).toMatchObject([{ state: 'running', waitingFor: [] }])
})

test('a query that is behind on a log that is forgotten pauses, and resumes without it', async () => {
  const { net, at } = await network('a - h')
  await at.h.apply(create('q', '', 'SELECT * FROM t'))
  await net.h.subscribe('t')
  await net.a.publish('t', { n: 1 })
  await net.advance(1000)
  await at.h.pause('q')
  await net.a.publish('t', { n: 2 })
  await net.advance(100)
  net.a.kill()
  await at.h.resume('q')
  await ends.forgotten(net)
  await net.advance(1000)
  expect(await at.h.list()).toMatchObject([{ state: 'paused', reason: expect.stringContaining('gone (forgotten)') }])
  await at.h.resume('q')
  await net.advance(1000)
  expect(await at.h.list()).toMatchObject([{ state: 'running', waitingFor: [] }])
})

test('a query that is paused when a log is forgotten does not wait for it on resuming', async () => {
  const { net, at } = await network('a - h')
  await at.h.apply(create('q', '', 'SELECT * FROM t'))
  const gaps = await net.h.subscribe('$sys.gap')
  await net.h.subscribe('t')
  await net.a.publish('t', { n: 1 })
  await net.advance(1000)
  await at.h.pause('q')
  await net.a.publish('t', { n: 2 })
  await net.advance(100)
  net.a.kill()
  await ends.forgotten(net)
  await at.h.resume('q')
  await net.advance(1000)
  expect(await at.h.list()).toMatchObject([{ state: 'running', waitingFor: [] }])
  expect(gaps.data).toMatchObject([{ source: 'a', reason: 'forgotten', to: net.a.node.log.head }])
})

test('a slow subscriber reads what it has of a log that is forgotten, and is told of the rest', async () => {
  const { net } = await network('a - h')
  const slow = await net.h.subscribe('t')
  slow.pause()
  for (let count = 0; count < 24; count++) await net.a.publish('t', 'x'.repeat(500_000))
  await net.advance(1000)
  net.a.kill()
  await ends.forgotten(net)
  slow.resume()
  await net.settle()
  expect(slow.gaps).toMatchObject([{ source: 'a', reason: 'forgotten', from: slow.events.at(-1).position + 1 }])
  expect(slow.gaps[0].to).toBe(slow.events[0].position + 23)
  expect(slow.subscription.cursor()).not.toContain(net.a.node.log.epoch)
})

test('a durable subscription with no reader is told of what it had yet to read in a log that is forgotten', async () => {
  const { net } = await network('a - h')
  await (await net.h.subscribe('t', '', { durable: 'd' })).close()
  await net.a.publishAll('t', [1, 2])
  await net.advance(1000)
  net.a.kill()
  await ends.forgotten(net)
  await net.advance(6000)
  await net.h.restart()
  const reader = await (await net.connect('h')).subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(reader.gaps).toMatchObject([{ source: 'a', reason: 'forgotten', to: net.a.node.log.head }])
})

async function unacknowledged(reason) {
  const { net } = await network('a - h', { sites: { a: { memory: true } } })
  const first = await net.h.subscribe('t', '$data > 0', { durable: 'd', ack: 'manual' })
  await net.a.publishAll('t', [1, 2, 3])
  await net.advance(1000)
  net.a.kill()
  await ends[reason](net)
  await net.advance(2000)
  await net.run(first.events[0].ack())
  await first.close()
  return {
    net,
    given: first.events,
    join: async () => (await net.connect('h')).subscribe('t', '$data > 0', { durable: 'd' }),
  }
}

test.each(Object.keys(ends))('a durable subscription keeps its unacknowledged events of a log %s', async (reason) => {
  const { net, join } = await unacknowledged(reason)
  await net.advance(70_000)
  const reader = await join()
  await net.settle()
  expect([reader.data, reader.gaps]).toEqual([[2, 3], []])
})

test.each(Object.keys(ends))('after a restart, it is told once of those of a log %s', async (reason) => {
  const { net, join, given } = await unacknowledged(reason)
  await net.h.restart()
  const reader = await join()
  await net.settle()
  await net.h.restart()
  await net.settle()
  expect(reader.gaps).toMatchObject([{ source: 'a', reason, from: given[1].position, to: given[2].position }])
})

test.each(['paused', 'restarted'])(
  'a query that is %s before it has read all of a forgotten log tells of the rest, and does not wait for it',
  async (how) => {
    const { net, at } = await network('a - h - b')
    await at.h.apply(create('q', '', 'SELECT k, count(*) AS n FROM TUMBLE(t, 10 SECONDS) GROUP BY k, window_start'))
    for (const site of [net.a, net.b]) await site.publish('t', { k: 'read' })
    await net.advance(3000)
    net.b.freeze()
    await net.a.publishAll('t', [{ k: 'queued' }, { k: 'queued' }])
    await net.advance(100)
    net.a.kill()
    await ends.forgotten(net)
    await (how === 'paused' ? at.h.pause('q').then(() => at.h.resume('q')) : net.h.restart())
    net.b.thaw()
    await net.advance(20_000)
    await net.h.restart()
    await net.advance(20_000)
    const { head } = net.a.node.log
    const gaps = await net.h.subscribe('$sys.gap', '', { since: 'start' })
    await net.advance(100)
    expect(await at.h.list()).toMatchObject([{ state: 'running', waitingFor: [] }])
    expect(gaps.data).toMatchObject([{ source: 'a', reason: 'forgotten', from: head - 1, to: head }])
  },
)

test('a paused query goes on from its place in a forgotten log that has come back after all', async () => {
  const { net, at } = await network('a - h')
  await at.h.apply(create('q', '', 'SELECT * FROM t'))
  const results = await net.h.subscribe('q')
  await net.a.publish('t', { n: 1 })
  await net.advance(1000)
  await at.h.pause('q')
  await net.a.publish('t', { n: 2 })
  net.a.kill()
  await ends.forgotten(net)
  await net.a.start()
  await net.advance(5000)
  await at.h.resume('q')
  await net.advance(5000)
  expect(results.data).toEqual([{ n: 1 }, { n: 2 }])
})

test('a durable subscription that never began on a forgotten log is told of it', async () => {
  const { net } = await network('a - h')
  await net.a.publishAll('t', [1, 2])
  await net.advance(1000)
  await net.h.subscribe('t')
  net.a.kill()
  await net.advance(100)
  await (await net.h.subscribe('t', '', { durable: 'd', since: 'start' })).close()
  await ends.forgotten(net)
  const reader = await net.h.subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(reader.gaps).toMatchObject([{ source: 'a', reason: 'forgotten', from: 1, to: net.a.node.log.head }])
})

test('readers that were behind on a log that is replaced are told so, though their broker restarts first', async () => {
  const { net, at } = await network('a - h', { sites: { a: { memory: true } } })
  await at.h.apply(create('q', '', 'SELECT * FROM t'))
  await net.h.subscribe('t')
  await net.a.publish('t', { n: 1 })
  await (await net.h.subscribe('t', '', { durable: 'd' })).close()
  await net.advance(1000)
  await at.h.pause('q')
  await net.a.publish('t', { n: 2 })
  await net.advance(100)
  const to = net.a.node.log.head
  net.a.kill()
  await net.a.start()
  await net.advance(3000)
  await net.a.publish('t', { n: 3 })
  await net.advance(2000)
  await net.h.restart()
  await at.h.resume('q')
  const reader = await net.h.subscribe('t', '', { durable: 'd' })
  await net.advance(2000)
  expect(reader.gaps).toMatchObject([{ source: 'a', reason: 'replaced', from: to, to }])
  expect(await at.h.list()).toMatchObject([{ state: 'paused', reason: expect.stringContaining('gone (replaced)') }])
  await at.h.resume('q')
  await net.advance(2000)
  expect(await at.h.list()).toMatchObject([{ state: 'running', waitingFor: [] }])
})

test.each(['replaced', 'forgotten'])(
  'readers that had kept up with a log that is %s get no gap, though their broker is killed soon after',
  async (end) => {
    const { net, at } = await network('a - h', { sites: { a: { memory: true } } })
    await at.h.apply(create('q', '', 'SELECT * FROM t WHERE n = 1'))
    await net.h.subscribe('t')
    const reader = await net.h.subscribe('t', 'n = 1', { durable: 'd' })
    await net.a.publish('t', { n: 1 })
    await net.advance(1000)
    await net.a.publish('t', { n: 2 })
    await net.advance(100)
    net.a.kill()
    await ends[end](net)
    await net.advance(1000)
    net.h.kill()
    await net.h.start()
    await net.advance(8000)
    const gaps = await net.h.subscribe('$sys.gap', '', { since: 'start' })
    await net.advance(100)
    expect([reader.gaps, gaps.data]).toEqual([[], []])
    expect(await at.h.list()).toMatchObject([{ state: 'running' }])
  },
)
