import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'

const prices = (...values) => values.map((price) => ({ price }))
const askedOf = (site, neighbour, type) => [
  ...([...site.node.router.neighbours()]
    .find(({ name }) => name === neighbour)
    .wishes.get(type)
    ?.filters.keys() ?? []),
]

test('only matching events cross the links of a line', async () => {
  const net = await simulate('a - b - c')
  const sub = await net.c.subscribe('trades', 'price > 10')
  await net.a.publishAll('trades', prices(5, 11, 7, 12))
  await net.settle()
  expect(sub.data).toEqual(prices(11, 12))
  expect([net.a.linkTo('b').eventsOut, net.b.linkTo('c').eventsOut, net.c.linkTo('b').eventsIn]).toEqual([2, 2, 2])
  expect(net.c.status().brokers).toEqual(['a', 'b', 'c'])
})

test('an event that brokers beyond a link all want crosses it once', async () => {
  const net = await simulate('a - b - c, b - d')
  const subs = [
    await net.b.subscribe('t'),
    await net.c.subscribe('t', 'price > 1'),
    await net.d.subscribe('t', 'price < 3'),
  ]
  await net.a.publish('t', { price: 0 })
  await net.settle()
  await net.a.publishAll('t', prices(1, 2, 3))
  await net.settle()
  expect(subs.map(({ data }) => data)).toEqual([prices(0, 1, 2, 3), prices(2, 3), prices(0, 1, 2)])
  expect(net.a.linkTo('b').eventsOut).toBe(4)
})

test('in a ring events take the short way, and the long way once that is cut', async () => {
  const net = await simulate('a - b - c - d - e - a')
  const sub = await net.c.subscribe('t')
  await net.a.publish('t', 1)
  await net.settle()
  expect([net.a.linkTo('b').eventsOut, net.a.linkTo('e').eventsOut]).toEqual([1, 0])
  net.link('b', 'c').cut()
  await net.a.publish('t', 2)
  await net.settle()
  expect(sub.data).toEqual([1, 2])
  expect(net.d.linkTo('c').eventsOut).toBe(1)
})

test('removing a covering filter announces the one it hid', async () => {
  const net = await simulate('a - b - c')
  await net.a.publish('trades', { price: 0 })
  const broad = await net.c.subscribe('trades', 'price > 10')
  const narrow = await net.c.subscribe('trades', 'price > 20')
  expect(net.c.status()).toMatchObject({ subscriptions: 2, announced: 1 })
  expect(askedOf(net.a, 'c', 'trades')).toEqual(['price > 10'])
  await broad.close()
  await net.a.publishAll('trades', prices(15, 25))
  await net.settle()
  expect(askedOf(net.a, 'c', 'trades')).toEqual(['price > 20'])
  expect(narrow.data).toEqual(prices(25))
})

test('filters stay away from brokers that never publish the type', async () => {
  const net = await simulate('a - b - c')
  await net.a.publish('trades', { price: 0 })
  await net.c.subscribe('trades', 'price > 10')
  await net.settle()
  expect([askedOf(net.a, 'c', 'trades'), askedOf(net.b, 'c', 'trades')]).toEqual([['price > 10'], []])
})

test('a subscriber gets what follows it, and nothing from before', async () => {
  const net = await simulate('a - b - c')
  await net.a.publish('t', 'before')
  const sub = await net.c.subscribe('t')
  await net.a.publish('t', 'after')
  await net.b.publish('t', 'first of its type at b')
  await net.settle()
  expect(sub.data.toSorted()).toEqual(['after', 'first of its type at b'])
})

test('a subscription may name several types, or all but the brokers’ own', async () => {
  const net = await simulate('a - b')
  const some = await net.b.subscribe(['x', 'y'], 'price > 1')
  const all = await net.b.subscribe('*', 'price > 0')
  for (const type of ['x', 'y', 'z']) await net.a.publishAll(type, prices(1, 2))
  net.link('a', 'b').reset()
  await net.settle()
  expect(some.events.map(({ type }) => type)).toEqual(['x', 'y'])
  expect(all.events.map(({ type }) => type)).toEqual(['x', 'x', 'y', 'y', 'z', 'z'])
  expect(net.b.status().announced).toBe(1)
})

test('one who subscribes during a partition gets what followed, and not the backlog before it', async () => {
  const net = await simulate('a - b')
  const early = await net.b.subscribe('t')
  await net.a.publish('t', 1)
  await net.settle()
  net.link('a', 'b').cut()
  await net.a.publish('t', 2)
  await net.advance(5000)
  const late = await net.b.subscribe('t')
  await net.a.publish('t', 3)
  net.link('a', 'b').heal()
  await net.settle()
  expect([early.data, late.data]).toEqual([[1, 2, 3], [3]])
})

test('a log that is found late loses nothing, even if its clock has leapt ahead', async () => {
  const net = await simulate('a - b')
  net.link('a', 'b').cut()
  await net.a.publish('t', 'before')
  await net.advance(5000)
  const sub = await net.b.subscribe('t')
  await net.a.publish('t', 'after')
  net.a.skewMs = 3_600_000
  await net.advance(5000)
  net.link('a', 'b').heal()
  await net.settle()
  expect(sub.data).toEqual(['after'])
})

test('in a chain of leaves a filter stops at the first broker that has asked for one that covers it', async () => {
  const net = await simulate('x > y > hub - peer')
  await net.peer.publish('t', { price: 0 })
  await net.y.subscribe('t', 'price > 10')
  const sub = await net.x.subscribe('t', 'price > 20')
  await net.peer.publishAll('t', prices(5, 15, 25))
  await net.settle()
  expect([askedOf(net.y, 'x', 't'), askedOf(net.hub, 'y', 't')]).toEqual([['price > 20'], ['price > 10']])
  expect(sub.data).toEqual(prices(25))
  expect([net.hub.linkTo('y').eventsOut, net.y.linkTo('x').eventsOut]).toEqual([2, 1])
})

test('leaves hear each other through their hubs, and are not sent their own events', async () => {
  const net = await simulate('x > a - b, y > a, z > b')
  const subs = [await net.x.subscribe('t'), await net.y.subscribe('t'), await net.z.subscribe('t', 'price > 1')]
  await net.x.publishAll('t', prices(1, 2))
  await net.settle()
  expect(subs.map(({ data }) => data)).toEqual([prices(1, 2), prices(1, 2), prices(2)])
  expect(net.a.linkTo('x').eventsOut).toBe(0)
  const { client } = await net.x.application()
  expect((await net.run(client.status())).brokers).toEqual(['a', 'b', 'x', 'y', 'z'])
})

test('a leaf moves to its other hub with nothing lost or repeated', async () => {
  const net = await simulate('x > a - b - c, x > b')
  const [up, down] = [await net.c.subscribe('up'), await net.x.subscribe('down')]
  for (const value of [1, 2, 3]) {
    await net.x.publish('up', value)
    await net.c.publish('down', value)
    if (value === 2) net.a.cutPower()
  }
  await net.settle()
  expect([up.data, down.data]).toEqual([
    [1, 2, 3],
    [1, 2, 3],
  ])
})

test('an offline leaf does not hold a subscription up', async () => {
  const net = await simulate('x > a - b')
  await net.x.publish('t', 0)
  await net.b.subscribe('t', '$data > 100')
  net.link('x', 'a').cut()
  await net.advance(1000)
  const startedAt = net.now
  const sub = await net.b.subscribe('t')
  expect(net.now - startedAt).toBeLessThan(200)
  await net.x.publish('t', 1)
  net.link('x', 'a').heal()
  await net.settle()
  expect(sub.data).toEqual([1])
})

test('a second broker with a name that is in use is refused', async () => {
  const net = await simulate('b - a, c - a', { sites: { c: { name: 'b' } } })
  await net.settle()
  const refused = [net.b, net.c].flatMap((site) => site.status().links).filter(({ up }) => !up)
  expect(refused.map(({ error }) => error)).toEqual([expect.stringContaining('is named "b"')])
})

test('a forgotten broker leaves the network’s memory', async () => {
  const net = await simulate('x > a - b')
  await net.b.subscribe('t')
  await net.x.publish('t', 1)
  const { client } = await net.b.application()
  await expect(net.run(client.forget('x'))).rejects.toThrow('is running')
  net.x.kill()
  await net.settle()
  expect(net.b.status().unreachable).toEqual(['x'])
  await net.run(client.forget('x'))
  await net.settle()
  expect([net.a.status().unreachable, net.b.status().unreachable]).toEqual([[], []])
})
