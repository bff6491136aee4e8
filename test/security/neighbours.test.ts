import { expect, test } from 'vitest'
import { granted } from './granted.js'

const forbidden = { code: 'forbidden' }
const site = (name) => ({ publish: [`readings where site = '${name}'`] })

test('an id is a repeat only under the grant that used it, so nobody can suppress another’s events', async () => {
  const { net, as } = await granted('a', { north: site('north'), south: site('south') })
  const sub = await (await as('root', 'a')).subscribe('readings')
  for (const name of ['north', 'south', 'north']) {
    await net.run((await as(name, 'a')).client.publish('readings', { site: name }, { id: '1' }))
  }
  await net.settle()
  expect(sub.data).toEqual([{ site: 'north' }, { site: 'south' }])
})

test('a group on retained copies is closed to one who may not read their types', async () => {
  const pay = { subscribe: ['salaries'] }
  const { as } = await granted('a', { pay, colleague: pay, fx: { subscribe: ['trades'] } })
  const join = async (holder) => (await as(holder, 'a')).subscribe('$retained', '', { group: 'g' })
  await join('pay')
  await join('colleague')
  await expect(join('fx')).rejects.toMatchObject(forbidden)
})

test('retained messages, recent events, trial runs, types and fields keep to the grant', async () => {
  const fx = { subscribe: ["trades where desk = 'fx'"], publish: ['big'], queries: true }
  const { net, as } = await granted('a - b', { fx, all: { subscribe: ['trades'] } })
  const root = await as('root', 'a')
  for (const [type, desk] of [
    ['trades', 'fx'],
    ['trades', 'rates'],
    ['salaries', 'fx'],
  ]) {
    await root.publish(type, { desk })
    await net.run(root.client.publish('$retained', { desk }, { copyOf: type, subject: desk }))
  }
  await net.settle()
  const [{ client }, { client: all }] = [await as('fx', 'b'), await as('all', 'b')]
  const recent = (type) => net.run(client.inspection.recent({ types: [type], filter: '', limit: 10 }))
  const trial = ({ inspection }, type) =>
    net.run(inspection.trial({ sql: `CREATE QUERY big AS SELECT * FROM ${type}`, windowMs: 3_600_000 }))
  const own = [{ json: '{"desk":"fx"}' }]
  expect(await net.run(client.retained('', ''))).toMatchObject(own)
  expect(await recent('*')).toMatchObject(own)
  expect((await trial(client, 'trades')).run.results).toEqual([own[0].json])
  expect(await net.run(client.inspection.types())).not.toContain('salaries')
  expect((await net.run(all.fields('trades'))).eventsSeen).toBe(2)
  for (const ask of [
    () => recent('salaries'),
    () => trial(client, 'salaries'),
    () => trial(all, 'trades'),
    () => net.run(client.fields('trades')),
    () => net.run(client.checkFilter('trades', 'desk = 1')),
    () => net.run(client.inspection.demands()),
    () => net.run(client.inspection.overlay()),
    () => net.run(client.publish('$retained', { desk: 'fx' }, { copyOf: 'trades' })),
  ]) {
    await expect(ask()).rejects.toThrow('does not allow')
  }
})

test.each([[{ slow: 'drop' }], [{ slow: 'latest' }], [{ group: 'g' }], [{ durable: 'd' }]])(
  'a reader with %j counts as a subscription while it is open',
  async (options) => {
    const { net, as } = await granted('a', { small: { subscribe: ['t'], quota: { subscriptions: 1 } } })
    const app = await as('small', 'a')
    const first = await app.subscribe('t', '', options)
    await expect(app.subscribe('t')).rejects.toThrow('at most 1 subscriptions')
    await first.close()
    await net.settle()
    await app.subscribe('t')
    await expect(app.subscribe('t', '', options)).rejects.toThrow('at most 1 subscriptions')
  },
)

test('a grant cannot leave more durable subscriptions behind than its quota', async () => {
  const { net, as } = await granted('a', { small: { subscribe: ['t'], quota: { subscriptions: 2 } } })
  const app = await as('small', 'a')
  const make = async (durable) => {
    await (await app.subscribe('t', '', { durable })).close()
    await net.settle()
  }
  await make('one')
  await make('two')
  await expect(make('three')).rejects.toThrow('at most 2 durable subscriptions')
  await (await as('root', 'a')).subscribe('t', '', { durable: 'three' })
  await net.run(app.client.durables.remove('one'))
  await make('four')
})

test('connecting anew does not restore a rate that is used up', async () => {
  const { net, as } = await granted('a', { small: { publish: ['t'], quota: { eventsPerSecond: 10 } } })
  const first = await as('small', 'a')
  await first.publishAll('t', Array(200).fill(1))
  await net.run(first.client.close())
  await net.advance(2000)
  const second = await as('small', 'a')
  await expect(second.publish('t', 1)).rejects.toThrow('at most 10 events a second')
  await net.run(second.client.close())
  await net.advance(25_000)
  expect(net.a.node.byGrant.size).toBe(0)
})

test('a leaf refuses dead letters that its hub would drop', async () => {
  const { as } = await granted('north > hub', { north: { kind: 'leaf', subscribe: ['t'], publish: ['g.dead'] } })
  const root = await as('root', 'north')
  await root.subscribe('t', '', { group: 'g', maxTries: 1 })
  await expect(root.subscribe('t', '', { group: 'h', maxTries: 1 })).rejects.toThrow('dead letters')
})
