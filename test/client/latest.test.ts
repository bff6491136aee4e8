import { expect, test } from 'vitest'
import { simulate } from '../simulator/simulation.js'
import { range } from '../storage/fixtures.js'

const price = (symbol, value) => ({ symbol, value })
const seen = ({ events }) => events.map(({ data, snapshot }) => `${data.symbol}${data.value}${snapshot ? '' : '!'}`)
const bySymbol = { snapshot: true, key: 'symbol' }

test('a last value handed over later is marked as a snapshot and keeps its time, and live events follow', async () => {
  const net = await simulate('a - b, c > b')
  await net.a.publishAll('prices', [price('A', 1), price('B', 2), price('A', 3)])
  const publishedMs = net.now
  await net.advance(900_000)
  const sub = await net.c.subscribe('prices', '', bySymbol)
  await net.a.publish('prices', price('B', 4))
  await net.settle()
  expect(seen(sub)).toEqual(['B2', 'A3', 'B4!'])
  expect(sub.events[0].timeMs).toBeLessThanOrEqual(publishedMs)
  expect(net.a.linkTo('b').eventsOut).toBeLessThanOrEqual(3)
})

test("a key's latest event at any broker decides, so a delete or one that does not match hides the others", async () => {
  const net = await simulate('a - b - c')
  await net.a.publishAll(
    'prices',
    ['A', 'B', 'C', 'D'].map((symbol) => price(symbol, 10)),
  )
  await net.b.publishAll('prices', [price('A', 1), price('B', 20), price('E', 1)])
  await net.b.publish('prices', price('C', 10), { deleted: true })
  await net.a.publish('prices', price('E', 30))
  const sub = await net.c.subscribe('prices', 'value > 5', bySymbol)
  await net.settle()
  expect(seen(sub).sort()).toEqual(['B20', 'D10', 'E30'])
})

test('the key is the subject unless named, types are kept apart, and events with no key count as one', async () => {
  const net = await simulate('a')
  for (const [type, data, subject] of [
    ['t', 1, 'x'],
    ['t', 2, 'x'],
    ['u', 3, 'x'],
    ['t', 4],
    ['t', 5],
  ]) {
    await net.a.publish(type, data, { subject })
  }
  const sub = await net.a.subscribe('*', '', { snapshot: true })
  await net.settle()
  expect(sub.data).toEqual([2, 3, 5])
})

test('a snapshot of many pages, taken while prices change, misses and repeats nothing', async () => {
  const net = await simulate('a - b', { retention: { types: { prices: { compactBy: 'symbol' } } } })
  const round = (value) => range(1, 3000).map((symbol) => ({ symbol, value, pad: 'x'.repeat(500) }))
  await net.a.publishAll('prices', round(1))
  const { client } = await net.connect('a')
  const changing = (async () => {
    for (const data of round(2).slice(0, 300)) await client.publish('prices', data)
  })()
  const sub = await net.b.subscribe('prices', '', bySymbol)
  await net.run(changing)
  await net.settle()
  const last = new Map(sub.data.map(({ symbol, value }) => [symbol, value]))
  expect(range(1, 3000).filter((symbol) => last.get(symbol) !== (symbol <= 300 ? 2 : 1))).toEqual([])
  expect(new Set(sub.events.map(({ position }) => position)).size).toBe(sub.events.length)
})

test('the values of a site that is cut off come, as a snapshot, when it returns', async () => {
  const net = await simulate('site > hub')
  await net.site.publish('prices', price('A', 1))
  await net.hub.publish('prices', price('B', 2))
  net.link('site', 'hub').cut()
  await net.advance(1000)
  const sub = await net.hub.subscribe('prices', '', bySymbol)
  await net.site.publish('prices', price('C', 3))
  net.heal()
  await net.settle()
  expect(seen(sub)).toEqual(['B2', 'A1', 'C3!'])
})

test("with slow: 'latest', a reader that keeps up gets all, and one that stalls gets each key's latest", async () => {
  const net = await simulate('a - b')
  const options = { slow: 'latest', key: 'symbol' }
  const [quick, stalled] = [await net.b.subscribe('prices', '', options), await net.b.subscribe('prices', '', options)]
  stalled.pause()
  for (const value of range(1, 20)) {
    await net.a.publishAll('prices', [price('A', value), price(value < 10 ? 'B' : 'A', value)])
    await net.advance(100)
  }
  stalled.resume()
  await net.settle()
  expect(quick.events).toHaveLength(40)
  expect(seen(stalled).slice(2)).toEqual(['B9!', 'A20!'])
})

test("with slow: 'drop', the last events are kept and the rest are counted, through a failover", async () => {
  const net = await simulate('a - b, a - c')
  const sub = await (await net.connect('b', 'c')).subscribe('t', '$data > 0', { slow: 'drop', keep: 5 })
  sub.pause()
  for (const n of range(0, 60)) {
    if (n === 30) net.b.kill()
    await net.a.publish('t', n)
  }
  await net.advance(10_000)
  sub.resume()
  await net.settle()
  expect(sub.events.map(({ data, dropped }) => [data, dropped])).toEqual(
    [[1], [56, 54], [57], [58], [59], [60]].map(([n, dropped]) => [n, dropped]),
  )
})

test('over a slow link, the latest value comes without the backlog before it', async () => {
  const net = await simulate('a')
  const app = await net.connect('a')
  const sub = await app.subscribe('t', '', { slow: 'latest' })
  net.link(app.name, 'a').shape({ bytesPerSecond: 20_000 })
  for (const n of range(1, 300)) await net.a.publish('t', { n, pad: 'x'.repeat(5000) })
  expect(await net.until(() => sub.data.at(-1)?.n === 300)).toBeLessThan(1000)
})

test('a snapshot leads into a slow reader, which leaves nothing behind when it closes', async () => {
  const net = await simulate('a - b')
  await net.a.publish('prices', price('A', 1))
  const sub = await net.b.subscribe('prices', '', { ...bySymbol, slow: 'latest' })
  await net.a.publish('prices', price('A', 2))
  await net.settle()
  await sub.close()
  await net.settle()
  expect([seen(sub), net.b.status().subscriptions]).toEqual([['A1', 'A2!'], 0])
})

test.each([
  ['', { snapshot: true, key: 'a + b' }, '$subject or a field'],
  ['', { slow: 'latest', key: '' }, '$subject or a field'],
  ['', { snapshot: true, since: '1h' }, 'not both'],
  ['', { snapshot: true, durable: 'd' }, 'takes no snapshot'],
  ['', { slow: 'skip' }, '"latest"'],
  ['', { slow: 'drop', keep: 0 }, 'keep'],
  ['a >', { slow: 'drop' }, 'Filter error'],
  ['a >', { snapshot: true }, 'Filter error'],
])('the filter "%s" with %j is refused', async (filter, options, reason) => {
  const net = await simulate('a')
  await expect(net.a.subscribe('t', filter, options)).rejects.toThrow(reason)
})
