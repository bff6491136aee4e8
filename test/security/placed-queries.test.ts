import { expect, test } from 'vitest'
import { create, storedUnder, TOTALS } from '../broker-node/placed.js'
import { granted } from './granted.js'

const leaf = (rights) => ({ kind: 'leaf', ...rights })
const analyst = { queries: true, subscribe: ['t where v > 0', 'q', 'secrets'], publish: ['q'] }

async function queriesOf({ net, as }, holder, broker) {
  const { queries } = (await as(holder, broker)).client
  return Object.fromEntries(Object.entries(queries).map(([verb, act]) => [verb, (...args) => net.run(act(...args))]))
}

test('a copy goes only to a leaf that may publish its results, and tells it no more than it needs', async () => {
  const world = await granted('x > h, y > h', {
    analyst,
    x: leaf({ publish: ['t', "q where k = 'x'"] }),
    y: leaf({ publish: ['t'] }),
  })
  const { net, as } = world
  const queries = await queriesOf(world, 'analyst', 'h')
  await queries.apply(create('q', "at = 'sources'", 'SELECT k FROM t'))
  const results = await (await as('root', 'h')).subscribe('q')
  await (await as('root', 'x')).publishAll('t', [
    { k: 'x', v: 1 },
    { k: 'x', v: -1 },
    { k: 'y', v: 1 },
  ])
  await (await as('root', 'y')).publish('t', { k: 'y', v: 1 })
  await net.advance(2000)

  expect(results.data).toEqual([{ k: 'x' }])
  expect((await queries.show('q')).parts).toMatchObject([
    { broker: 'x', state: 'running', rowsIn: 2, rowsRejected: 1 },
    { broker: 'y', state: 'absent', reason: expect.stringContaining('does not allow publishing "q"') },
  ])
  expect(await storedUnder(net, 'y')).toEqual([])
  expect(String(await net.x.disk.contents.get('queries/definition/q'))).not.toContain('secrets')
})

test('state moves to a leaf only if it may read the input, and from one only if it may publish any result', async () => {
  const world = await granted('x > h', {
    x: leaf({ publish: ['t', "q where k = 'x'"], subscribe: ["t where k = 'x'"] }),
  })
  const queries = await queriesOf(world, 'root', 'h')
  await queries.apply(create('q', '', TOTALS))
  await expect(queries.apply(create('q', "at = 'x'", TOTALS))).rejects.toThrow("reading all of the query's input")
  await queries.remove('q')
  await queries.apply(create('q', "at = 'x'", TOTALS))
  await expect(queries.apply(create('q', "at = 'h'", TOTALS))).rejects.toThrow('publishing all of "q"')
})

test("a split query is its owner's: others cannot manage it or drain its brokers, and it stops with the grant", async () => {
  const world = await granted('a - b', { analyst, other: analyst })
  const [own, others] = [await queriesOf(world, 'analyst', 'a'), await queriesOf(world, 'other', 'b')]
  await own.apply(create('q', 'parallelism = 2', TOTALS))
  expect(await others.list()).toEqual([])
  await expect(others.apply(create('q', '', TOTALS))).rejects.toThrow('made under another grant')
  await expect(others.pause('q')).rejects.toThrow('made under another grant')
  await expect(own.drain('b')).rejects.toThrow('for administrators')
  world.revoke('analyst')
  await world.net.advance(1000)
  const [{ parts }] = await (await queriesOf(world, 'root', 'a')).list()
  expect(parts.map(({ state }) => state)).toEqual(['paused', 'paused'])
})

test("a part that passes its owner's quota of state pauses", async () => {
  const world = await granted('a - b', { analyst: { ...analyst, quota: { queryStateBytes: 1000 } } })
  const queries = await queriesOf(world, 'analyst', 'a')
  await queries.apply(create('q', 'parallelism = 2', TOTALS))
  await (await world.as('root', 'a')).publishAll(
    't',
    Array.from({ length: 50 }, (_, k) => ({ k, v: 1 })),
  )
  await world.net.advance(15_000)
  expect(await queries.list()).toMatchObject([
    { state: 'paused', reason: expect.stringContaining('at most 1000 bytes') },
  ])
})
