import { expect, onTestFinished, test, vi } from 'vitest'
import { CoveringForest } from '../../src/filters/covering/covering-forest.js'
import { Dice } from '../simulator/dice.js'
import { topologyOf } from '../simulator/large-network.js'
import { simulate } from '../simulator/simulation.js'

const MANY = 4000
const band = (n) => `price BETWEEN ${10 * n} AND ${10 * n + 1}`
const askedOf = (site, neighbour) =>
  [...site.node.router.neighbours()].find(({ name }) => name === neighbour).wishes.get('trades').filters

function subscribeAll(net, app, count, filterOf) {
  return net.run(Promise.all(Array.from({ length: count }, (_, n) => app.client.subscribe('trades', filterOf(n)))))
}

async function next(net, subscription) {
  return (await net.run(subscription[Symbol.asyncIterator]().next())).value.data
}

/** The greatest growth of `measure` in one step of a broker's router, during which it can do nothing else. */
function watchSteps(site, measure) {
  const { router } = site.node
  const step = router.step.bind(router)
  const seen = { most: 0 }
  router.step = () => {
    const before = measure()
    step()
    seen.most = Math.max(seen.most, measure() - before)
  }
  return seen
}

test('a hub with many subscriptions works out a new leaf’s filters in slices, and misses nothing meanwhile', async () => {
  const net = await simulate('leaf > hub')
  const subscriptions = await subscribeAll(net, await net.connect('hub'), MANY, band)
  const add = vi.spyOn(CoveringForest.prototype, 'add')
  onTestFinished(() => add.mockRestore())
  const steps = watchSteps(net.hub, () => {
    // These go before their turn to be taken in has come.
    if (add.mock.calls.length > 0 && leaving.length > 0) net.hub.node.router.unsubscribe(leaving.splice(0))
    return add.mock.calls.length
  })
  const leaving = [...net.hub.node.router.interest.demands.get('trades').subscribers].slice(-10)
  await net.leaf.publishAll('trades', [{ price: 5 }, { price: 10 * (MANY - 11) }, { price: 10 * (MANY - 1) }])
  await net.settle()
  expect(steps.most).toBeLessThan(MANY / 3)
  expect(askedOf(net.leaf, 'hub').size).toBe(MANY - 10)
  expect(await next(net, subscriptions[MANY - 11])).toEqual({ price: 10 * (MANY - 11) })
  expect(net.hub.linkTo('leaf').eventsIn).toBe(1)
})

test('removing a filter that hides many announces them a few at a time, and opens no hole', async () => {
  const net = await simulate('a - b')
  await net.a.publish('trades', { price: -1 })
  const broad = await net.b.subscribe('trades', 'price >= 0')
  const subscriptions = await subscribeAll(net, await net.connect('b'), MANY, band)
  const steps = watchSteps(net.b, () => net.b.status().announced)
  await broad.close()
  await net.a.publish('trades', { price: 10 * (MANY - 1) })
  await net.settle()
  expect(steps.most).toBeLessThan(MANY / 3)
  expect(askedOf(net.a, 'b').size).toBe(MANY)
  expect(await next(net, subscriptions.at(-1))).toEqual({ price: 10 * (MANY - 1) })
})

test('long filters cross a link in frames of bounded size', async () => {
  const net = await simulate('a - b')
  const text = (n) => `${n}`.padEnd(100_000, 'x')
  const subscriptions = await subscribeAll(net, await net.connect('b'), 20, (n) => `note = '${text(n)}'`)
  let largest = 0
  net.link('b', 'a').forth.watch = (frame) => {
    largest = Math.max(largest, frame.length)
  }
  await net.a.publish('trades', { note: text(19) })
  await net.settle()
  expect(largest).toBeGreaterThan(100_000)
  expect(largest).toBeLessThan(300_000)
  expect(await next(net, subscriptions[19])).toEqual({ note: text(19) })
})

test('a new durable subscription costs a link the same, however many there are', async () => {
  const net = await simulate('leaf > a - b')
  const { client } = await net.connect('leaf')
  const make = (name) => client.subscribe('trades', '', { durable: name }).then((reader) => reader.close())
  async function costOf(name) {
    const before = net.a.linkTo('b').bytesOut
    await net.run(make(name))
    return net.a.linkTo('b').bytesOut - before
  }
  const first = await costOf('first')
  await net.run(Promise.all(Array.from({ length: 300 }, (_, n) => make(`reader ${n}`))))
  await net.run(client.durables.remove('first'))
  expect(await costOf('last')).toBeLessThan(2 * first)
  expect(net.b.node.router.directory.routes.get('leaf').claims.size).toBe(301)
})

test('names that come and go by the thousand leave every broker knowing just those that stay', async () => {
  const net = await simulate('leaf > a - b')
  const { claims } = net.leaf.node.router
  claims.hold('kept', 1)
  claims.hold('dropped', 2)
  await net.advance(100)
  for (let n = 0; n < 1500; n++) {
    claims.hold(`passing ${n}`, 3)
    void claims.release(n === 0 ? 'dropped' : `passing ${n - 1}`)
    if (n % 400 === 0) await net.advance(100)
  }
  await net.advance(1000)
  const known = net.b.node.router.directory.routes.get('leaf').claims
  expect([...known.keys()]).toEqual(['kept', 'passing 1499'])
  expect(known.changes.length).toBeLessThan(1100)
})

test('a stalled subscription does not keep the frames of a busy one on the same client in memory', async () => {
  const net = await simulate('a')
  const app = await net.connect('a')
  const stalled = await net.run(app.client.subscribe('trades', 'rare'))
  const busy = await app.subscribe('trades')
  const note = 'x'.repeat(100_000)
  for (let n = 0; n < 200; n++) await net.a.publishAll('trades', [{ rare: true, n }, { note }])
  await net.until(() => busy.events.length === 400)
  expect(stalled.pinnedBytes).toBeLessThan(8_000_000)
  for (let n = 0; n < 200; n++) expect(await next(net, stalled)).toEqual({ rare: true, n })
})

test('a broker refuses the subscription that its heap has no room for, and takes it once another goes', async () => {
  const net = await simulate('a', { sites: { a: { heapBytes: 102_000_000 } } })
  const long = (letter) => `note = '${letter.repeat(100_000)}'`
  const first = await net.a.subscribe('trades', long('x'))
  await expect(net.a.subscribe('trades', long('y'))).rejects.toThrow('no memory for more than its 1 subscriptions')
  await first.close()
  await net.a.subscribe('trades', long('y'))
  expect(net.a.status().subscriptions).toBe(1)
})

test('a mesh that forms does not probe every channel at each link state', async () => {
  const peers = 16
  const net = await simulate(topologyOf({ peers, leaves: 0 }, new Dice(1)))
  const links = [...net.sites.values()].flatMap((site) => site.status().links)
  const sentBytes = links.reduce((sum, { bytesOut }) => sum + bytesOut, 0)
  expect(sentBytes / peers ** 2).toBeLessThan(4000)
})
