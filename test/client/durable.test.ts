import { expect, test } from 'vitest'
import { Reader } from '../simulator/reader.js'
import { simulate } from '../simulator/simulation.js'

const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index)
const durablesAt = async (site) => (await site.application()).client.durables

/** Joins, and calls `handle` with each event. */
async function worker(net, broker, options, handle = (_event) => {}) {
  const app = await net.connect(broker)
  const subscription = await net.run(app.client.subscribe('t', '', options))
  const seen = []
  const reading = async () => {
    for await (const event of subscription) {
      seen.push(event.data)
      net.stir()
      await handle(event)
    }
  }
  reading().catch(() => {})
  return { app, seen }
}
const never = new Promise(() => {})

test('a durable subscription outlives its client and its broker, and goes on from any broker', async () => {
  const net = await simulate('a - b - c')
  const first = await net.b.subscribe('t', '$data > 0', { durable: 'd' })
  await net.a.publishAll('t', [0, 1, 2])
  await net.settle()
  await first.close()
  await net.a.publishAll('t', [3, 0])
  await net.b.restart()
  await net.a.publish('t', 4)
  await net.settle()
  const second = await net.c.subscribe('t', '$data > 0', { durable: 'd' })
  await net.a.publish('t', 5)
  await net.settle()
  expect([first.data, second.data]).toEqual([
    [1, 2],
    [3, 4, 5],
  ])
})

test('a reader that dies gets again only what it had not acknowledged', async () => {
  const net = await simulate('a')
  const options = { durable: 'd', ack: 'manual' }
  const first = await worker(net, 'a', options, (event) => void (event.data % 2 === 0 && event.ack()))
  await net.a.publishAll('t', range(1, 6))
  await net.settle()
  first.app.kill()
  await net.a.restart()
  const second = await worker(net, 'a', options)
  await net.settle()
  expect(second.seen).toEqual([1, 3, 5])
})

test('a reader that lives sees nothing twice when its broker is killed before storing the acknowledgements', async () => {
  const net = await simulate('a - b')
  const sub = await net.b.subscribe('t', '', { durable: 'd' })
  net.b.disk.commitMs = 5000
  await net.a.publishAll('t', range(1, 5))
  await net.until(() => sub.data.length === 5)
  net.b.disk.commitMs = 1
  await net.b.restart()
  await net.a.publish('t', 6)
  await net.settle()
  expect(sub.data).toEqual(range(1, 6))
  expect(await net.run((await durablesAt(net.a)).list())).toMatchObject([{ name: 'd', host: 'b', lag: 0 }])
})

test('an event whose handler throws is not acknowledged', async () => {
  const net = await simulate('a')
  await worker(net, 'a', { durable: 'd' }, ({ data }) => expect(data).not.toBe(2))
  await net.a.publishAll('t', [1, 2, 3])
  await net.settle()
  const second = await net.a.subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(second.data).toEqual([2, 3])
})

test('a second reader takes a durable name over; the first is told, and does not come back', async () => {
  const net = await simulate('a - b')
  const first = await net.a.subscribe('t', '', { durable: 'd' })
  const second = await net.b.subscribe('t', '', { durable: 'd' })
  await net.a.publish('t', 1)
  await net.settle()
  expect(first.ended.error.code).toBe('taken_over')
  expect([first.data, second.data]).toEqual([[], [1]])
})

test('members that join at once at different brokers form one group, and take turns', async () => {
  const net = await simulate('a - b - c, x > c')
  const apps = [await net.connect('a'), await net.connect('c'), await net.connect('x')]
  const members = await net.run(
    Promise.all(apps.map((app) => app.beginSubscribe(new Reader(net), 't', '', { group: 'g' }))),
  )
  await net.b.publishAll('t', range(1, 9))
  await net.settle()
  expect(members.map(({ data }) => data.length)).toEqual([3, 3, 3])
  expect(members.flatMap(({ data }) => data).sort()).toEqual(range(1, 9))
})

test('a group by key keeps each key’s order through a member’s death and through retries', async () => {
  const net = await simulate('a - b')
  const done = []
  const options = { group: 'g', key: 'k' }
  const dying = await worker(net, 'a', options, () => never)
  await worker(net, 'b', options, (event) => {
    if (event.data.n % 7 === 0 && event.tries === 1) event.retry()
    else done.push(event.data)
  })
  await net.a.publishAll(
    't',
    range(1, 40).map((n) => ({ k: n % 4, n })),
  )
  await net.advance(1000)
  dying.app.kill()
  await net.settle()
  for (const key of [0, 1, 2, 3]) {
    expect(done.filter(({ k }) => k === key).map(({ n }) => n)).toEqual(range(1, 40).filter((n) => n % 4 === key))
  }
})

test('what a stuck member holds goes to the others after the timeout', async () => {
  const net = await simulate('a')
  const options = { group: 'g', ackTimeout: '2s' }
  await worker(net, 'a', options, () => never)
  const sound = await worker(net, 'a', options)
  await net.a.publishAll('t', range(1, 6))
  await net.advance(1000)
  expect(sound.seen).toHaveLength(3)
  await net.settle()
  expect(sound.seen.sort()).toEqual(range(1, 6))
})

test('an event becomes a dead letter after its last try', async () => {
  const net = await simulate('a - b')
  const dead = await net.b.subscribe('g.dead')
  const { seen } = await worker(net, 'a', { group: 'g', maxTries: 3 }, (event) => event.data === 'bad' && event.retry())
  await net.b.publish('t', 'bad', { subject: 's' })
  await net.b.publish('t', 'good')
  await net.settle()
  expect(seen.sort()).toEqual(['bad', 'bad', 'bad', 'good'])
  expect(dead.events).toMatchObject([{ data: 'bad', subject: 's' }])
})

test('an event that kills its readers becomes a dead letter, and those around it do not', async () => {
  const net = await simulate('a')
  const dead = await net.a.subscribe('g.dead')
  await net.a.publishAll('t', [1, 'poison', 3])
  const handled = new Set()
  for (let life = 0; life < 4; life++) {
    const options = { group: 'g', since: 'start', maxTries: 2 }
    const { app } = await worker(net, 'a', options, ({ data }) => (data === 'poison' ? never : handled.add(data)))
    await net.advance(1000)
    app.kill()
    await net.advance(1000)
  }
  expect([dead.data, [...handled]]).toEqual([['poison'], [1, 3]])
})

test('a durable subscription is listed with its lag, moved, and removed, from any broker', async () => {
  const net = await simulate('x > a - b')
  await (await net.b.subscribe('t', '$data > 2', { durable: 'd' })).close()
  await net.a.publishAll('t', range(1, 5))
  const durables = await durablesAt(net.x)
  expect(await net.run(durables.list())).toMatchObject([{ name: 'd', host: 'b', members: 0, lag: 3, lagExact: true }])
  const sub = await net.a.subscribe('t', '$data > 2', { durable: 'd' })
  await net.settle()
  await net.run(durables.seek('d', 'start'))
  await net.settle()
  expect(sub.data).toEqual([3, 4, 5, 3, 4, 5])
  await net.run(durables.remove('d'))
  await net.settle()
  expect(sub.ended.error.code).toBe('not_found')
  await net.b.restart()
  await net.settle()
  expect(await net.run(durables.list())).toEqual([])
})

test('a name cannot be reused with another filter', async () => {
  const net = await simulate('a')
  await net.a.subscribe('t', 'v > 1', { durable: 'd' })
  await expect(net.a.subscribe('t', 'v > 2', { durable: 'd' })).rejects.toThrow('where v > 1, not')
})

test('where both sides of a partition make one name, the later copy pauses, visibly', async () => {
  const net = await simulate('a - b')
  net.link('a', 'b').cut()
  await net.advance(1000)
  const earlier = await net.b.subscribe('t', '', { durable: 'd' })
  const later = await net.a.subscribe('t', '', { durable: 'd' })
  net.link('a', 'b').heal()
  await net.settle()
  expect([earlier.ended, later.ended.error.code]).toEqual([undefined, 'conflict'])
  const listed = await net.run((await durablesAt(net.a)).list())
  expect(listed.map(({ host, state }) => `${host} ${state}`).sort()).toEqual(['a paused', 'b running'])
})

test('a durable reader that was away too long is told once what it missed', async () => {
  const net = await simulate('a', { retention: { maxEvents: 10 } })
  await (await net.a.subscribe('t', '', { durable: 'd' })).close()
  for (const value of range(1, 50)) await net.a.publish('t', value)
  await net.settle()
  const first = await net.a.subscribe('t', '', { durable: 'd' })
  await net.settle()
  await first.close()
  const second = await net.a.subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(first.gaps).toMatchObject([{ source: 'a', from: 1, to: first.data[0] - 1 }])
  expect([first.data.at(-1), second.gaps, second.data]).toEqual([50, [], []])
})

test('a reader that joins a stopping broker is refused, and takes nothing from the one that is there', async () => {
  const net = await simulate('a - b')
  const [first, second] = [await net.connect('a'), await net.connect('a')]
  const reader = await first.subscribe('t', '', { durable: 'd' })
  net.a.disk.commitMs = 200
  const [durable] = net.a.node.router.interest.demands.get('t').subscribers
  const stopping = net.a.node.stop()
  await net.until(() => durable.state === 'closed')
  net.link(second.name, 'a').shape({ latencyMs: 0 })
  await expect(second.subscribe('t', '', { durable: 'd' })).rejects.toMatchObject({ code: 'unreachable' })
  await net.run(stopping)
  await net.a.restart()
  await net.b.publish('t', 1)
  await net.settle()
  expect([reader.ended, reader.data]).toEqual([undefined, [1]])
})

test('forEach acknowledges an event only once its handler’s promise has resolved', async () => {
  const net = await simulate('a')
  const { client } = await net.connect('a')
  const subscription = await net.run(client.subscribe('t', '', { durable: 'd' }))
  const reading = subscription.forEach(async ({ data }) => {
    if (data === 'hangs') await never
    if (data === 'fails') throw new Error('The database is down')
  })
  const failure = reading.catch((error) => error.message)
  for (const data of ['works', 'hangs', 'fails']) await net.a.publish('t', data)
  expect(await net.run(failure)).toBe('The database is down')
  await net.advance(100)
  const next = await net.a.subscribe('t', '', { durable: 'd' })
  await net.settle()
  expect(next.data).toEqual(['hangs', 'fails'])
})
