import { once } from 'node:events'
import { request } from 'node:http'
import { connect } from 'node:net'
import { expect, test } from 'vitest'
import { Producers } from '../../src/broker-node/publishing/producers.js'
import { Publishing } from '../../src/broker-node/publishing/publishing.js'
import { secretOf } from '../../src/gateways/mqtt/session.js'
import { Sessions } from '../../src/gateways/mqtt/sessions.js'
import { deafParty } from '../../src/protocol/circuits.js'
import { Shares } from '../../src/protocol/shares.js'
import { eventually, newNetwork, post, serve, stream } from '../gateways/http-harness.js'
import { later } from '../runner/cleanups.js'
import { blockOf, openLog, range, readAll } from '../storage/fixtures.js'
import { granted, principalOf } from './granted.js'

const [greedy, modest, root] = [principalOf('greedy'), principalOf('modest'), principalOf('root', { admin: true })]
const ALL = { publish: ['*'], subscribe: ['*'], queries: true }
const USED_UP = 'The grant of "greedy" has used up its share'
const DAY = 86_400_000

function fill(shares, holder) {
  while (shares.refusal(holder) === undefined) shares.take(holder)
  return shares.heldBy(holder?.id)
}

/** Stands in for a flood that has come within `left` of the grant's share, and returns what ends it. */
function crowd(shares, left, grant = greedy.id) {
  const amount = Math.floor(0.9 * shares.limit) - shares.heldBy(grant) - left
  shares.count(grant, amount)
  return () => shares.count(grant, -amount)
}

test('a grant gets nine tenths of what others leave, and an administrator the rest', () => {
  const shares = new Shares(1000, '1000 things')
  expect([greedy, modest, root].map((holder) => fill(shares, holder))).toEqual([900, 90, 10])
  expect(() => shares.take(undefined)).toThrow('The limit of 1000 things has been reached.')
  shares.count(greedy.id, -900)
  expect(fill(shares, modest)).toBe(891)
})

test('types: a grant past its share is refused new ones, through a restart, and others are not', async () => {
  const { net, as } = await granted('a', { greedy: ALL, modest: ALL })
  const first = await as('greedy', 'a')
  await net.run(Promise.all(range(1, 100).map((n) => first.client.publish(`t${n}`, 1))))
  await net.a.restart()
  const { shares } = net.a.node.publishing.types
  expect(shares.heldBy(greedy.id)).toBe(100)
  crowd(shares, 1)
  const [app, refusals] = [await as('greedy', 'a'), await (await as('root', 'a')).subscribe('$sys.refused')]
  await app.publish('last', 1)
  await expect(app.publish('over', 1)).rejects.toThrow(`${USED_UP} of the limit of 50000 types`)
  await expect(app.subscribe('t1', '', { group: 'g', maxTries: 1 })).rejects.toThrow(USED_UP)
  await expect(net.run(app.client.queries.apply('CREATE QUERY q AS SELECT * FROM t1'))).rejects.toThrow(USED_UP)
  await app.publish('t7', 1)
  await (await as('modest', 'a')).publish('over', 1)
  await app.publish('over', 1)
  expect(refusals.data[0]).toMatchObject({ name: 'greedy', reason: 'limit' })
})

test('types: a query or a group that is removed gives back those that it never used', async () => {
  const { net, as } = await granted('a', { greedy: ALL })
  crowd(net.a.node.publishing.types.shares, 2)
  const app = await as('greedy', 'a')
  for (const name of ['one', 'two']) {
    await net.run(app.client.queries.apply(`CREATE QUERY ${name} AS SELECT * FROM t`))
    await expect(app.publish('t', 1)).rejects.toThrow(USED_UP)
    await net.run(app.client.queries.remove(name))
    await (await app.subscribe('t', '', { group: name, maxTries: 1 })).close()
    await net.run(app.client.durables.remove(name))
  }
  await app.publish('t', 1)
})

async function publishing(parts = {}) {
  const opened = await openLog(parts)
  const publishing = await Publishing.open(opened)
  let batch = Math.floor(opened.clock.now())
  const as = (holder, block) => publishing.publish(block, { id: holder.id, batch: batch++, holder })
  return { ...opened, publishing, as }
}

test('retained topics: a grant past its share is refused new ones, until its cleared ones have left the log', async () => {
  const {
    publishing: { topics },
    as,
    clock,
  } = await publishing()
  const retain = (holder, subject, deleted) => as(holder, blockOf(['$retained', 1, { copyOf: 't', subject, deleted }]))
  await retain(greedy, 'a')
  crowd(topics.shares, 0)
  expect(await retain(greedy, 'b')).toEqual([[0, expect.stringContaining(USED_UP)]])
  expect(await retain(greedy, 'a')).toEqual([])
  expect(await retain(greedy, 'a', true)).toEqual([])
  clock.wallMs += 7 * DAY
  await clock.pass(60_000)
  expect(await retain(greedy, 'b')).toEqual([])
  expect(await retain(modest, 'c')).toEqual([])
})

test('recent ids: a flood pushes out its own grant’s, and nobody else’s', async () => {
  const first = await publishing()
  const event = (holder) => blockOf(['t', holder.name, { id: 'x' }])
  for (const holder of [modest, greedy]) await first.as(holder, event(holder))
  crowd(first.publishing.ids.shares, -0.1 * 64 * 2 ** 20)
  for (const holder of [modest, greedy]) await first.as(holder, event(holder))
  expect((await readAll(first.log, ['t'])).data).toEqual(['modest', 'greedy', 'greedy'])
  await first.clock.pass(100)
  const second = await publishing({ store: first.store.copy(), clock: first.clock })
  for (const holder of [modest, greedy]) await second.as(holder, event(holder))
  expect((await readAll(second.log, ['t'])).data).toHaveLength(3)
})

test('publishers: a flood pushes out its own grant’s oldest, and nobody else’s', () => {
  const producers = new Producers()
  const producer = (holder, n) => ({ id: `${holder.id}/${n}`, batch: 0, holder })
  producers.take(producer(modest, 0), false, 1, [])()
  for (let n = 0; n < 100_000; n++) producers.take(producer(greedy, n), false, 1, [])()
  producers.expire(2, [])
  const known = [producer(modest, 0), producer(greedy, 0), producer(greedy, 2000)]
  expect(known.map((each) => producers.standing(each))).toEqual(['repeat', 'new', 'repeat'])
})

test('subscriptions: long filters use up only their grant’s share of memory, a leaf’s too', async () => {
  const grants = { greedy: ALL, modest: ALL, north: { kind: 'leaf', ...ALL } }
  const { net, as } = await granted('a', { greedy: ALL, modest: ALL }, { heapBytes: 104_000_000 })
  const app = await as('greedy', 'a')
  const long = (n) => `a = '${String(n).padEnd(36_000)}'`
  for (const n of range(1, 9)) await app.subscribe('t', long(n))
  for (const options of [{}, { durable: 'd' }])
    await expect(app.subscribe('t', long(0), options)).rejects.toThrow(USED_UP)
  await expect(net.run(app.client.queries.apply(`CREATE QUERY q AS SELECT * FROM t WHERE ${long(0)}`))).rejects.toThrow(
    USED_UP,
  )
  await (await as('modest', 'a')).subscribe('t', long(0))

  const below = await granted('north > hub', grants)
  const { memory } = below.net.hub.node.router.subscribers
  const sub = await (await below.as('root', 'north')).subscribe('t', long(0))
  expect(memory.heldBy('id-north')).toBeGreaterThan(8 * 36_000)
  await sub.close()
  await below.net.settle()
  expect(memory.heldBy('id-north')).toBe(0)
})

test('durable subscriptions, members of a group, and queries are each shared out', async () => {
  const { net, as } = await granted('a', { greedy: ALL, modest: ALL })
  const [app, other] = [await as('greedy', 'a'), await as('modest', 'a')]
  const { parts } = net.a.node
  await other.subscribe('t', '', { group: 'g' })
  const [durables, host] = [parts.find((part) => part.byName), parts.find((part) => part.queries)]
  const cases = [
    [durables.shares, (who, n) => who.subscribe('t', '', { durable: `d${n}` })],
    [durables.byName.get('g').places, (who) => who.subscribe('t', '', { group: 'g' })],
    [host.shares, (who, n) => net.run(who.client.queries.apply(`CREATE QUERY q${n} AS SELECT * FROM t`))],
  ]
  for (const [shares, make] of cases) {
    await make(app, 1)
    expect(shares.heldBy(greedy.id)).toBe(1)
    const end = crowd(shares, 0)
    await expect(make(app, 2)).rejects.toThrow(USED_UP)
    await make(other, 2)
    end()
    await make(app, 3)
  }
})

test('a grant’s open requests leave room for others on a link, and one too long for a frame fails alone', async () => {
  const { net } = await granted('a - b', {})
  const long = 'x'.repeat(17 * 2 ** 20)
  net.b.node.router.services.offer('wait', () => deafParty)
  const { open } = net.a.node.router.services
  net.b.node.router.services.offer('long', (_, caller) => caller.close({ value: long }) ?? deafParty)
  const failures = []
  const ask = (holder, args, service = 'wait') =>
    open({ service, to: 'b', args, askers: [holder] }, { close: ({ failure }) => failures.push(failure.message) })
  crowd(net.b.node.router.neighbour('a').circuits.shares, 1)
  const first = ask(greedy)
  ask(greedy)
  first.close({})
  ask(greedy)
  ask(modest)
  ask(modest, long)
  ask(modest, undefined, 'long')
  await net.settle()
  expect(failures).toEqual(['16777216 bytes', USED_UP, '16777216 bytes'].map((text) => expect.stringContaining(text)))
})

test('a grant has one trial run at a time, and its snapshots keep nobody else’s waiting', async () => {
  const { net, as } = await granted('a', { greedy: ALL, modest: ALL })
  await (await as('greedy', 'a')).publish('t', { k: 1 })
  const { open } = net.a.node.router.services
  const answered = []
  const ask = (service, args, holder) => {
    const note = (outcome) => answered.push(outcome.failure?.code ?? holder.name)
    open({ service, args, askers: [principalOf(holder.name, ALL)] }, { data: note, close: note })
  }
  for (const holder of [greedy, greedy, modest])
    ask('queries.trial', { sql: 'SELECT * FROM t', windowMs: 1000 }, holder)
  await net.settle()
  expect(answered.splice(0)).toEqual(['limit', 'greedy', 'modest'])
  for (const holder of [...Array(20).fill(greedy), modest])
    ask('snapshot', { types: ['t'], filter: '', key: 'k', shared: false }, holder)
  await net.settle()
  expect([answered.indexOf('modest'), answered.length]).toEqual([1, 21])
})

test('MQTT sessions: a grant past its share is refused new ones, through a restart, and others are not', async () => {
  const { net } = await granted('a', {})
  const take = (sessions, holder, clientId) =>
    net.run(sessions.take(secretOf(holder.id, clientId), { sinceMs: 0 }, holder))
  const lasting = await take(await net.run(Sessions.open(net.a.node)), greedy, 'kept')
  await net.run(lasting.keep({ expiryMs: DAY }))
  await net.a.restart()
  const sessions = await net.run(Sessions.open(net.a.node))
  expect(sessions.places.heldBy(greedy.id)).toBe(1)
  crowd(sessions.places, 1)
  const passing = await take(sessions, greedy, 'one')
  await expect(take(sessions, greedy, 'two')).rejects.toThrow(USED_UP)
  await take(sessions, greedy, 'kept')
  await net.run(sessions.release(passing))
  await take(sessions, greedy, 'two')
  await take(sessions, modest, 'two')
})

test('HTTP bodies: a grant whose unfinished ones fill its share gets 429 until they end, and others do not', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const rights = { publish: [{ type: 't' }], queries: true }
  const bearer = async (name) => ({ authorization: `Bearer ${await net.token(name, { rights })}` })
  const [own, other] = [await bearer('greedy'), await bearer('modest')]
  const publish = (headers, type) => post(broker, '/v1/events/t', `"${'x'.repeat(2 ** 20)}"`, type, headers)
  expect((await publish(own)).body).toEqual({ stored: 1, refused: 0, refusals: [] })
  const unfinished = range(1, 460).map(() => {
    const headers = { ...own, 'content-type': 'application/json', 'content-length': 2 ** 20 }
    const started = request(`${broker.httpUrl}/v1/queries`, { method: 'POST', headers }).on('error', () => {})
    started.flushHeaders()
    return started
  })
  later(() => unfinished.map((each) => each.destroy()))
  await eventually(async () => expect(await publish(own)).toMatchObject({ status: 429, body: { code: 'limit' } }))
  expect((await publish(own, 'application/x-ndjson')).body.refusals[0].reason).toContain(USED_UP)
  expect((await publish(other)).status).toBe(200)
  for (const each of unfinished) each.destroy()
  await eventually(async () => expect((await publish(own)).status).toBe(200))
})

test('HTTP requests under way count as a grant’s connections', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const bearer = async (name, quota) => ({ authorization: `Bearer ${await net.token(name, { quota })}` })
  const [own, other] = [await bearer('small', { connections: 2 }), await bearer('other', {})]
  const publish = (headers) => post(broker, '/v1/events/t', '1', undefined, headers)
  const streams = [await stream(broker, '/v1/events/t', own), await stream(broker, '/v1/events/t', own)]
  expect(await publish(own)).toMatchObject({ status: 429, body: { message: expect.stringContaining('2 connections') } })
  expect((await publish(other)).status).toBe(200)
  streams[0].close()
  await eventually(async () => expect((await publish(own)).status).toBe(200))
})

test('pipelined HTTP requests are given back when their connection breaks', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const headers = { authorization: `Bearer ${await net.token('small', { quota: { connections: 3 } })}` }
  const publish = () => post(broker, '/v1/events/t', '1', undefined, headers)
  const { host, hostname, port } = new URL(broker.httpUrl)
  const socket = connect(Number(port), hostname).resume()
  socket.write(
    `GET /v1/events/t HTTP/1.1\r\nhost: ${host}\r\nauthorization: ${headers.authorization}\r\n\r\n`.repeat(3),
  )
  await once(socket, 'data')
  await eventually(async () => expect((await publish()).status).toBe(429))
  socket.destroy()
  await eventually(async () => expect((await publish()).status).toBe(200))
  for (const _ of range(1, 2)) await stream(broker, '/v1/events/t', headers)
  expect((await publish()).status).toBe(200)
})

test('one grant’s flood of refusals hides no other’s', async () => {
  const { net, as } = await granted('a', { greedy: {}, modest: {} })
  const refusals = await (await as('root', 'a')).subscribe('$sys.refused')
  const apps = [...Array(50).fill(await as('greedy', 'a')), await as('modest', 'a')]
  await net.run(Promise.allSettled(apps.map(({ client }) => client.publish('t', 1))))
  await net.settle()
  expect(refusals.data.map(({ name }) => name).sort()).toEqual([...Array(20).fill('greedy'), 'modest'])
})

test('logs that a cursor names count against its grant until the broker hears of them', async () => {
  const { net, as } = await granted('a - b', { greedy: ALL, modest: ALL }, { heapBytes: 104_000_000 })
  const cursorOver = (logs) => [net.a.node.log.now(), ...logs.map((log) => `${log}:e:1`)].join()
  const madeUp = (n) => ({ cursor: cursorOver(range(1, 500).map((each) => `${n}-${each}`)) })
  const { memory } = net.a.node.router.subscribers
  const app = await as('greedy', 'a')
  const subs = [await app.subscribe('t', '', madeUp(1)), await app.subscribe('t', '', madeUp(2))]
  await expect(app.subscribe('t', '', madeUp(3))).rejects.toThrow(/limit of memory|no memory/)
  for (const sub of subs) await sub.close()
  expect(memory.heldBy('id-greedy')).toBe(0)

  await net.b.stop()
  await net.a.restart()
  const other = await as('modest', 'a')
  const plain = await other.subscribe('t')
  const heldBytes = () => net.a.node.router.subscribers.memory.heldBy('id-modest')
  const plainBytes = heldBytes()
  await plain.close()
  const resumed = await other.subscribe('t', '', { cursor: cursorOver(['b']) })
  expect(heldBytes()).toBeGreaterThan(plainBytes)
  await net.b.start()
  await net.advance(5000)
  expect(heldBytes()).toBe(plainBytes)
  await resumed.close()
  expect(heldBytes()).toBe(0)
})

test('one grant’s long durable subscriptions and queries hide nobody else’s from another broker', async () => {
  const { net, as } = await granted('a - b', { greedy: ALL, modest: ALL })
  const [app, other, { client }] = [await as('greedy', 'a'), await as('modest', 'a'), await as('root', 'b')]
  const long = (n) => String(n).padEnd(300_000, '界')
  await other.subscribe('t', 'a = 1', { durable: 'plain' })
  await net.run(other.client.queries.apply('CREATE QUERY plain AS SELECT * FROM t'))
  for (const n of range(1, 20)) {
    await app.subscribe('t', `a = '${long(n)}'`, { durable: `d${n}` })
    await net.run(app.client.queries.apply(`CREATE TABLE q${n} KEY ("${long(n)}") AS SELECT * FROM t`))
  }
  for (const [listing, whole] of [
    [client.durables, { filter: 'a = 1' }],
    [client.queries, { inputs: ['t'] }],
  ]) {
    const listed = await net.run(listing.list())
    expect(listed).toHaveLength(21)
    expect(listed.find(({ name }) => name === 'plain')).toMatchObject({ state: 'running', ...whole })
    expect(listed.filter(({ reason }) => reason?.includes('too long to list'))).toHaveLength(2)
  }
})
