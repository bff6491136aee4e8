import { describe, expect, test } from 'vitest'
import { granted } from './granted.js'

const fx = { subscribe: ["trades where desk = 'fx'"] }
const TRADES = [
  { desk: 'fx', pair: 'EURUSD', size: 1 },
  { desk: 'rates', pair: 'BUND', size: 2 },
  { desk: 'fx', pair: 'USDJPY', size: 3 },
]
const sizes = (rows) => rows.map(({ size }) => size)
const forbidden = { code: 'forbidden' }

test('each event is published only if the grant allows it, and a refusal is an event', async () => {
  const { net, as } = await granted('a', { north: { publish: ["readings where site = 'north'"] } })
  const root = await as('root', 'a')
  const [all, refusals] = [await root.subscribe('*'), await root.subscribe('$sys.refused')]
  const { client } = await as('north', 'a')
  const events = [
    ['readings', { site: 'north' }],
    ['readings', { site: 'south' }],
    ['readings', {}],
    ['trades', { site: 'north' }],
  ]
  const outcomes = await net.run(Promise.allSettled(events.map(([type, data]) => client.publish(type, data))))
  await net.settle()
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected', 'rejected'])
  expect(outcomes[1].reason.message).toContain("only where site = 'north'")
  expect(all.data).toEqual([{ site: 'north' }])
  expect(refusals.data[0]).toMatchObject({ name: 'north', reason: 'forbidden' })
})

describe.each([
  ['live', {}, false],
  ['replay', { since: 'start' }, true],
  ['durable', { durable: 'd', since: 'start' }, true],
  ['group', { group: 'g' }, false],
  ['snapshot', { snapshot: true, key: 'pair' }, true],
  ['thinned', { slow: 'drop' }, false],
])('%s', (_, options, publishFirst) => {
  test.each(['trades', '*'])('a subscription to %s gets the intersection with its grant', async (type) => {
    const { net, as } = await granted('a - b', { fx })
    const root = await as('root', 'a')
    const publish = async () => {
      await root.publishAll('trades', TRADES)
      await root.publish('salaries', { desk: 'fx', pair: 'x', size: 9 })
    }
    if (publishFirst) await publish()
    const sub = await (await as('fx', 'b')).subscribe(type, "size > 0 OR desk = 'rates' -- all", options)
    if (!publishFirst) await publish()
    await net.settle()
    expect(sizes(sub.data)).toEqual([1, 3])
  })

  test('a subscription wholly outside its grant is refused', async () => {
    const { as } = await granted('a', { fx })
    await (await as('root', 'a')).publishAll('trades', TRADES)
    const app = await as('fx', 'a')
    await expect(app.subscribe('trades', "desk = 'rates'", options)).rejects.toMatchObject(forbidden)
    await expect(app.subscribe('salaries', '', options)).rejects.toMatchObject(forbidden)
    await expect(app.subscribe('trades', 'TRUE) OR (TRUE', options)).rejects.toThrow('Filter error')
  })
})

test('the network, the brokers’ own events and administration each take a right', async () => {
  const { net, as } = await granted('a', { any: { subscribe: ['*'] }, watcher: { subscribe: ['$sys.*'] } })
  const [any, watcher, root] = [await as('any', 'a'), await as('watcher', 'a'), await as('root', 'a')]
  await expect(any.subscribe('$sys.link')).rejects.toMatchObject(forbidden)
  await expect(net.run(any.client.status())).rejects.toMatchObject(forbidden)
  await watcher.subscribe('$sys.link')
  expect((await net.run(watcher.client.status())).name).toBe('a')
  await expect(net.run(watcher.client.forget('gone'))).rejects.toMatchObject(forbidden)
  await expect(net.run(watcher.client.backup('/nowhere'))).rejects.toMatchObject(forbidden)
  await expect(net.run(watcher.client.queries.list())).rejects.toMatchObject(forbidden)
  await net.run(root.client.forget('gone'))
})

test('a group is open to those who may read all of it, and is managed by its owner', async () => {
  const { net, as } = await granted('a - b', { fx, fx2: fx, all: { subscribe: ['trades'] } })
  const [owner, colleague, all] = [await as('fx', 'a'), await as('fx2', 'b'), await as('all', 'b')]
  await owner.subscribe('trades', '', { group: 'narrow' })
  await all.subscribe('trades', '', { group: 'broad' })
  await owner.subscribe('trades', '', { durable: 'own' })
  await colleague.subscribe('trades', '', { group: 'narrow' })
  await expect(colleague.subscribe('trades', '', { group: 'broad' })).rejects.toMatchObject(forbidden)
  await expect(colleague.subscribe('trades', '', { durable: 'own' })).rejects.toMatchObject(forbidden)
  await expect(colleague.subscribe('trades', '', { group: 'new', maxTries: 1 })).rejects.toThrow('dead letters')
  expect((await net.run(colleague.client.durables.list())).map(({ name }) => name)).toEqual(['narrow'])
  await expect(net.run(colleague.client.durables.seek('narrow', 'start'))).rejects.toMatchObject(forbidden)
  await expect(net.run(colleague.client.durables.remove('narrow'))).rejects.toMatchObject(forbidden)
  await net.run(owner.client.durables.remove('narrow'))
})

test('a reply reaches only the grant that asked', async () => {
  const grants = {
    asker: { publish: ['quote'] },
    desk: { subscribe: ['quote'] },
    x: { kind: 'leaf', publish: ['quote'] },
  }
  const { net, as } = await granted('x > a', grants)
  const desk = await as('desk', 'a')
  const [requests, overheard] = [await desk.subscribe('quote'), await desk.subscribe('$reply')]
  const reply = (await as('asker', 'x')).client.request('quote', 'IBM')
  await net.until(() => requests.events.length === 1)
  await net.run(desk.client.reply(requests.events[0], 182))
  expect((await net.run(reply)).data).toBe(182)
  await net.settle()
  expect(overheard.data).toEqual([])
  await expect(net.run(desk.client.request('quote', 'KO'))).rejects.toThrow('does not allow publishing')
})

test('a table shows only the rows that the grant allows', async () => {
  const { net, as } = await granted('a - b', { fx: { subscribe: ["book where desk = 'fx'"] }, none: {} })
  const root = await as('root', 'a')
  await net.run(root.client.queries.apply('CREATE TABLE book KEY (pair) AS SELECT * FROM trades'))
  await root.publishAll('trades', TRADES)
  expect(sizes(await net.run((await as('fx', 'b')).client.tables.get('book')))).toEqual([1, 3])
  await expect(net.run((await as('none', 'b')).client.tables.get('book'))).rejects.toMatchObject(forbidden)
})

describe('a query', () => {
  const analyst = { ...fx, publish: ['big where size > 1'], queries: true }
  const BIG = 'CREATE QUERY big AS SELECT * FROM trades'

  test('reads and writes only what its owner may, and stops when the owner is revoked', async () => {
    const { net, as, revoke } = await granted('a - b', { analyst })
    const root = await as('root', 'a')
    const [results, rejected] = [await root.subscribe('big'), await root.subscribe('big.rejected')]
    await net.run((await as('analyst', 'b')).client.queries.apply(BIG))
    await root.publishAll('trades', TRADES)
    await net.settle()
    revoke('analyst')
    await net.settle()
    await net.run(root.client.queries.resume('big'))
    await root.publishAll('trades', TRADES)
    await net.settle()
    expect(sizes(results.data)).toEqual([3])
    expect(rejected.data).toMatchObject([{ data: { size: 1 } }])
    expect(await net.run(root.client.queries.list())).toMatchObject([
      { state: 'paused', reason: 'The grant was revoked.' },
    ])
  })

  test('is refused outside its owner’s rights, and is its owner’s alone', async () => {
    const { net, as } = await granted('a - b', { analyst, other: analyst })
    const [{ queries }, { queries: others }] = [(await as('analyst', 'a')).client, (await as('other', 'b')).client]
    for (const sql of [
      'QUERY big AS SELECT * FROM salaries',
      'QUERY leak AS SELECT * FROM trades',
      'TABLE big KEY (pair) AS SELECT * FROM trades',
    ]) {
      await expect(net.run(queries.apply(`CREATE ${sql}`))).rejects.toMatchObject(forbidden)
    }
    await net.run(queries.apply(BIG))
    expect(await net.run(others.list())).toEqual([])
    for (const act of [
      () => others.apply(`${BIG} WHERE size > 5`),
      () => others.show('big'),
      () => others.remove('big'),
    ]) {
      await expect(net.run(act())).rejects.toMatchObject(forbidden)
    }
    await net.run(queries.remove('big'))
  })

  test('is paused when its owner’s state passes the quota', async () => {
    const { net, as } = await granted('a', { small: { admin: true, quota: { queryStateBytes: 500 } } })
    const app = await as('small', 'a')
    await net.run(app.client.queries.apply('CREATE TABLE seen KEY (k) AS SELECT k, count(*) AS n FROM t GROUP BY k'))
    await app.publishAll(
      't',
      Array.from({ length: 200 }, (_, k) => ({ k })),
    )
    await net.advance(25_000)
    expect((await net.run(app.client.queries.show('seen'))).reason).toContain('at most 500 bytes')
  })
})

describe('a leaf', () => {
  const north = { kind: 'leaf', publish: ["readings where site = 'north'"], subscribe: ["orders where site = 'north'"] }
  const BOTH = [{ site: 'north' }, { site: 'south' }]

  test('refuses what its hub would drop, whatever its clients may do', async () => {
    const { as } = await granted('north > hub', { north })
    const root = await as('root', 'north')
    await root.publish('readings', { site: 'north' })
    await root.subscribe('readings')
    await expect(root.publish('readings', { site: 'south' })).rejects.toThrow('The grant of "north"')
    await expect(root.subscribe('orders', "site = 'south'")).rejects.toMatchObject(forbidden)
  })

  test('once stolen, cannot speak for another site or read its events', async () => {
    const { net, as } = await granted('north > hub - far, south > north', {
      north: { ...north, stolen: true },
      south: { kind: 'leaf', admin: true },
    })
    const [far, thief, impostor] = [await as('root', 'far'), await as('root', 'north'), await as('root', 'south')]
    const live = [await far.subscribe('*'), await thief.subscribe(['orders', 'salaries'])]
    for (const type of ['orders', 'salaries']) await far.publishAll(type, BOTH)
    await thief.publishAll('readings', BOTH)
    await thief.publishAll('alarms', BOTH)
    await impostor.publishAll('readings', BOTH)
    const replays = [
      await far.subscribe(['readings', 'alarms'], '', { since: 'start' }),
      await thief.subscribe('orders', '', { since: 'start' }),
    ]
    await net.settle()
    const fromNorth = ({ events }) =>
      events.filter(({ source }) => source !== 'far').map(({ source, type, data }) => [source, type, data.site])
    expect([live[0], replays[0]].map(fromNorth)).toEqual(Array(2).fill([['north', 'readings', 'north']]))
    expect([live[1].data, replays[1].data]).toEqual(Array(2).fill([{ site: 'north' }]))
    expect(net.far.status().brokers).toEqual(['far', 'hub', 'north'])
  })

  test('once stolen, cannot use what is kept at other brokers', async () => {
    const { net, as } = await granted('north > hub', { north: { ...north, stolen: true } })
    const [hub, thief] = [await as('root', 'hub'), await as('root', 'north')]
    await hub.subscribe('orders', '', { group: 'all' })
    await net.run(hub.client.queries.apply('CREATE TABLE pay KEY (site) AS SELECT * FROM salaries'))
    await expect(thief.subscribe('orders', '', { group: 'all' })).rejects.toMatchObject(forbidden)
    await expect(net.run(thief.client.tables.get('pay'))).rejects.toMatchObject(forbidden)
    await expect(net.run(thief.client.queries.remove('pay'))).rejects.toMatchObject(forbidden)
    await thief.subscribe('orders', '', { group: 'bait' })
    await expect(hub.subscribe('orders', '', { group: 'bait' })).rejects.toMatchObject(forbidden)
  })

  test('may have leaves that are named under it', async () => {
    const grants = { north, line: { ...north, name: 'north/line' }, stray: north }
    const { net, as } = await granted('line > north > hub, stray > north', grants)
    const sub = await (await as('root', 'hub')).subscribe('readings')
    await (await as('root', 'line')).publish('readings', { site: 'north' })
    await net.settle()
    expect(sub.events).toMatchObject([{ source: 'north/line' }])
    expect(net.stray.status().links[0].error).toContain('starts with "north/"')
  })
})

test('past a quota a grant is refused at once, and others are not', async () => {
  const small = { publish: ['t'], subscribe: ['t'], quota: { connections: 2, subscriptions: 1, eventsPerSecond: 10 } }
  const { net, as } = await granted('a', { small })
  const [first, second, root] = [await as('small', 'a'), await as('small', 'a'), await as('root', 'a')]
  await expect(as('small', 'a')).rejects.toThrow('at most 2 connections')
  const sub = await first.subscribe('t')
  await expect(second.subscribe('t')).rejects.toThrow('at most 1 subscriptions')
  await sub.close()
  await second.subscribe('t')
  await first.publishAll('t', Array(20).fill(1))
  await expect(second.publish('t', 1)).rejects.toThrow('at most 10 events a second')
  await root.publish('t', 1)
  await net.advance(2000)
  await second.publish('t', 1)
})
