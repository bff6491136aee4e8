import { expect, test } from 'vitest'
import { z } from 'zod'
import { compile } from '../../src/broker-node/queries/compile.js'
import { newPlacement, placed } from '../../src/broker-node/queries/placement/placement.js'
import { userFunctions } from '../../src/cep/functions.js'
import { call } from '../../src/protocol/circuits.js'
import { queryClaim } from '../../src/protocol/queries.js'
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

test.each([
  ['a query under another name', 't', 'CREATE QUERY own AS SELECT * FROM other'],
  ['a table of a type that others publish', 't', 'CREATE TABLE t KEY (k) AS SELECT * FROM other'],
])('a leaf cannot hand up %s, to run at its hub', async (_, name, sql) => {
  const world = await granted('x > h', { x: leaf({ queries: true, publish: ['*'], subscribe: ['*'], stolen: true }) })
  const { net, as } = world
  const root = await as('root', 'h')
  await root.publish('t', { k: 1 })
  await root.publish('other', { k: 1 })
  const { claims, services } = net.x.node.router
  await net.run(claims.acquire(queryClaim(name)))
  const begun = { queries: [], owners: [], startedAt: 0 }
  const statement = { ...placed(compile(sql, [], userFunctions()), begun, 0), name, at: 'sources' }
  const placement = newPlacement(statement, 'x', 1, [])
  const ask = (service, args) => net.run(call(services.open, { service, to: 'h', args }, z.unknown()))
  await ask('placement.offer', { placement, needsDisk: false })
  await ask('placement.accept', { name, id: placement.id, version: placement.version })
  await net.advance(2000)
  expect(net.h.node.log.keepsLatest('t')).toBe(false)
  expect((await net.run(root.client.queries.show(name))).parts).toMatchObject([{ broker: 'h', state: 'absent' }])
})

test('a leaf cannot fill its hub with offers that it never goes through with', async () => {
  const { net } = await granted('x > h', { x: leaf({ queries: true, publish: ['*'], subscribe: ['*'] }) })
  const { claims, services } = net.x.node.router
  const begun = { queries: [], owners: [], startedAt: 0 }
  const statement = placed(compile('CREATE QUERY q AS SELECT * FROM t', [], userFunctions()), begun, 0)
  const offer = async (name) => {
    await net.run(claims.acquire(queryClaim(name)))
    const placement = newPlacement({ ...statement, name, sql: ' '.repeat(4.2e6) }, 'x', 1, [])
    const args = { placement, needsDisk: false }
    await net.run(call(services.open, { service: 'placement.offer', to: 'h', args }, z.unknown()))
  }
  for (const name of ['one', 'two']) await offer(name)
  await expect(offer('three')).rejects.toThrow('being handed over')
})
