import { expect, test } from 'vitest'
import { z } from 'zod'
import { queryFamilies } from '../../src/gateways/metrics/families.js'
import { call } from '../../src/protocol/circuits.js'
import { brokersOf, create, inOrder, network, storedUnder, TOTALS, totalling } from './placed.js'

const totals = (options) => create('q', options, TOTALS)

test('parts are discarded when their keeper comes back without its disk', async () => {
  const { net, at } = await network('a - b, x > b')
  await at.a.apply(`${totals('parallelism = 2')}; ${create('placed', "at = 'x'", TOTALS)}`)
  net.a.kill()
  net.a.disk.wipe()
  await net.a.start()
  await net.advance(5000)
  expect(await storedUnder(net, 'b')).toEqual([])
  const { expected, feed } = totalling(net)
  const results = await net.b.subscribe('q')
  await at.b.apply(totals(''))
  await feed('b')
  await net.x.restart()
  await net.advance(3000)
  expect(inOrder(results.data)).toEqual(expected)
  expect(await storedUnder(net, 'x')).toEqual([])
})

test('a keeper that is restored from before a move pauses the query, and then has one part for each key', async () => {
  const { net, at } = await network('a - b - c - a')
  await at.a.apply(totals('parallelism = 2'))
  await net.advance(1000)
  const backup = net.a.disk.backup()
  await at.a.apply(totals('parallelism = 3'))
  net.a.kill()
  net.a.disk.restore(backup)
  await net.a.start()
  await net.advance(5000)
  expect(await at.b.list()).toMatchObject([{ state: 'paused', reason: expect.stringContaining('is gone') }])
  await at.b.resume('q')
  const { expected, feed } = totalling(net)
  const results = await net.b.subscribe('q')
  await feed('b')
  await net.advance(1000)
  expect(inOrder(results.data)).toEqual(expected)
  await at.b.remove('q')
  for (const name of net.sites.keys()) expect(await storedUnder(net, name), name).toEqual([])
})

test('a part that was away while its keeper changed is kept, though the old keeper cannot tell who the new one is', async () => {
  const { net, at } = await network('x > a - b')
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  await at.a.apply(totals("at = 'x'"))
  await feed('x')
  await net.x.stop()
  await at.a.drain('a')
  await net.advance(1000)
  expect(await at.b.list()).toMatchObject([{ keeper: 'b' }])
  net.b.kill()
  await net.a.restart()
  await net.x.start()
  await net.advance(5000)
  await feed('x')
  await net.advance(5000)
  expect(inOrder(results.data)).toEqual(expected)
})

test('a name that has passed to a broker out of reach is not taken for free', async () => {
  const { net, at } = await network('a - b - c')
  await at.b.apply(totals(''))
  net.partition(['a'])
  await net.advance(1000)
  await at.b.apply(totals("at = 'c'"))
  await net.advance(1000)
  net.partition(['c'])
  net.link('a', 'b').heal()
  await net.until(() => net.a.linkTo('b').up)
  await net.advance(1000)
  await expect(at.a.apply(totals(''))).rejects.toThrow('is at "c", which cannot be reached')
})

test('parts are not joined into more state than one may have', async () => {
  const { net, at } = await network('a - b')
  const { expected, feed } = totalling(net)
  const results = await net.a.subscribe('q')
  await at.a.apply(totals('parallelism = 2'))
  await feed('a')
  await net.advance(1000)
  const { stateBytes } = await at.a.show('q')
  const [{ note }] = await at.a.apply(totals(`max_state = '${Math.round(0.8 * stateBytes)}B'`))
  expect(note).toContain('past max_state')
  await feed('a')
  await net.advance(1000)
  expect(inOrder(results.data)).toEqual(expected)
  await at.a.apply(totals(''))
  expect(brokersOf(await at.a.show('q'))).toHaveLength(1)
})

test('a backup of a busy broker and its worker restores with their queries running', async () => {
  const { net, at } = await network('a/2 - a')
  const { expected, feed } = totalling(net)
  await at.a.apply(`${totals('parallelism = 2')}; ${create('chained', '', 'SELECT * FROM q')}`)
  const copies = new Map()
  for (const site of net.sites.values()) {
    site.node.store.backup = async (_, begun) => {
      await site.process.sleep(100)
      copies.set(site, site.disk.backup())
      begun()
      await site.process.sleep(100)
    }
  }
  const backup = (await net.a.application()).client.backup('/copy')
  let copied = []
  while (copies.size < 2) {
    if (copies.size === 0) copied = [...expected]
    await feed('a')
  }
  await net.run(backup)
  await net.advance(1000)
  expect((await at.a.show('q')).rowsIn).toBe(expected.length)

  for (const site of copies.keys()) site.kill()
  for (const [site, copy] of copies) site.disk.restore(copy)
  for (const site of copies.keys()) await site.start()
  await net.advance(10_000)
  const reader = await net.a.subscribe('chained', '', { since: 'start' })
  const input = await net.a.subscribe('t', '', { since: 'start' })
  await net.advance(1000)
  expect(input.data.length).toBeGreaterThanOrEqual(copied.length)
  expect(inOrder(reader.data)).toEqual(expected.slice(0, input.data.length))
  expect(await at.a.list()).toMatchObject([{ state: 'running' }, { state: 'running' }])
})

test('the open alerts of all parts are listed as those of one query', async () => {
  const { net, at } = await network('a - b')
  await at.a.apply(create('hot', 'parallelism = 2', 'SELECT k FROM t ALERT (PARTITION BY k RAISE WHEN v > 0)'))
  await totalling(net).feed('a')
  await net.advance(1000)
  const listed = await net.run((await net.b.application()).client.inspection.alerts())
  expect(listed).toMatchObject([{ name: 'hot', state: 'running', raised: 30 }])
  expect(new Set(listed[0].alerts.map(({ key }) => key[0])).size).toBe(30)
})

test("a worker is counted in its broker's metrics, and is drained with it", async () => {
  const { net, at } = await network('a/2 - a - b')
  await at.a.apply(totals('parallelism = 3'))
  await totalling(net).feed('a')
  const gauge = async (site, name) => {
    const { value } = await net.run(call(site.node.router.services.open, { service: 'query.here' }, z.any()))
    return queryFamilies(value).find((family) => family.name === name).samples[0].value
  }
  expect([await gauge(net.a, 'query_parts'), await gauge(net.b, 'query_parts')]).toEqual([2, 1])
  expect([await gauge(net.a, 'queries'), await gauge(net.b, 'queries')]).toEqual([1, 0])
  await at.a.drain('a')
  await net.advance(3000)
  expect([await gauge(net.a, 'query_parts'), await gauge(net.b, 'query_state_keys')]).toEqual([0, 30])
})
