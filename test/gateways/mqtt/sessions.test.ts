import { describe, expect, test } from 'vitest'
import { newFolder } from '../../cli/scratch.js'
import { collect, device, eventually, lasting, lineOf, native, publish, rawDevice, serve } from './devices.js'

const will = (more = {}) => ({ topic: 'status/pump', payload: 'gone', qos: 1, ...more })
const durablesAt = async (broker) => (await native(broker)).durables.list()
const leavesNothing = async (broker) => {
  const client = await native(broker)
  await eventually(async () => expect(await client.durables.list()).toEqual([]))
}

/** Gives the broker at which a device was, and then the one to which it comes back. */
const RETURNS = {
  'the same broker': async () => {
    const broker = await serve()
    return [broker, () => broker]
  },
  'a restarted broker': async () => {
    const dataDir = newFolder()
    const broker = await serve({ dataDir })
    return [broker, () => broker.stop().then(() => serve({ dataDir }))]
  },
  'another broker': async () => {
    const hub = await serve()
    return [await serve({ hub: hub.address }), () => serve({ hub: hub.address })]
  },
}

describe.each(Object.keys(RETURNS))('a lasting session, back at %s', (where) => {
  test('gets what it had not acknowledged, under the same packet id, and then what it missed', async () => {
    const [before, next] = await RETURNS[where]()
    const client = await native(before)
    const first = await rawDevice(before, lasting('pump', { protocolVersion: 4 }))
    await first.subscribe('orders/#')
    for (const n of [1, 2]) await client.publish('orders', n)
    first.send({ cmd: 'puback', messageId: (await first.next()).messageId })
    const { messageId } = await first.next()
    await first.leave()
    await client.publish('orders', 3)
    const second = await rawDevice(await next(), lasting('pump', { protocolVersion: 4 }))
    expect([first.connack.sessionPresent, second.connack.sessionPresent]).toEqual([false, true])
    expect(await second.next()).toMatchObject({ messageId, dup: true, payload: Buffer.from('2') })
    expect(lineOf(await second.next())).toBe('orders 3')
  })

  test('stores a QoS 2 message once, though it is sent again', async () => {
    const [before, next] = await RETURNS[where]()
    const first = await rawDevice(before, lasting('meter'))
    await first.ask(publish('bills', '1', { qos: 2, messageId: 9 }))
    first.socket.destroy()
    const after = await next()
    const second = await rawDevice(after, lasting('meter'))
    expect(await second.ask(publish('bills', '1', { qos: 2, messageId: 9, dup: true }))).toMatchObject({
      cmd: 'pubrec',
    })
    expect(await second.ask({ cmd: 'pubrel', messageId: 9 })).toMatchObject({ cmd: 'pubcomp', reasonCode: 0 })
    await second.ask(publish('bills', '2', { qos: 2, messageId: 9 }))
    const bills = await collect(await native(after), 'bills', '', { since: 'start' })
    await eventually(() => expect(bills.map(({ data }) => data).sort()).toEqual([1, 2]))
  })

  test('takes up each QoS 2 delivery at the step that it had reached', async () => {
    const [before, next] = await RETURNS[where]()
    const client = await native(before)
    const first = await rawDevice(before, lasting('valve'))
    await first.subscribe('orders', 2)
    for (const n of [1, 2]) await client.publish('orders', n)
    const [received, unanswered] = [await first.next(), await first.next()]
    expect((await first.ask({ cmd: 'pubrec', messageId: received.messageId })).cmd).toBe('pubrel')
    first.socket.destroy()
    const after = await next()
    const second = await rawDevice(after, lasting('valve'))
    await (await native(after)).publish('orders', 3)
    expect(await second.next()).toMatchObject({ cmd: 'pubrel', messageId: received.messageId })
    expect(await second.next()).toMatchObject({ messageId: unanswered.messageId, dup: true, payload: Buffer.from('2') })
    expect(lineOf(await second.next())).toBe('orders 3')
  })

  test('is ended by a clean start', async () => {
    const [before, next] = await RETURNS[where]()
    const first = await rawDevice(before, lasting('pump'))
    await first.subscribe('orders')
    await first.leave()
    expect(await durablesAt(before)).toMatchObject([
      { name: expect.stringMatching(/^mqtt\/pump\//), types: ['orders'] },
    ])
    const after = await next()
    expect((await rawDevice(after, { clientId: 'pump' })).connack.sessionPresent).toBe(false)
    await leavesNothing(after)
  })
})

test.each(['the same broker', 'another broker'])(
  'a client id that is taken at %s ends the first connection, with the reason',
  async (where) => {
    const [before, next] = await RETURNS[where]()
    const news = await collect(await native(before), ['$sys.mqtt', 'status'])
    const first = await rawDevice(before, { clientId: 'pump', will: will() })
    const second = await rawDevice(await next(), { clientId: 'pump' })
    expect(await first.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x8e })
    await first.closed
    expect((await second.ask({ cmd: 'pingreq' })).cmd).toBe('pingresp')
    await eventually(() =>
      expect(news.map(({ data }) => data)).toMatchObject([{ reason: 'taken_over', client: 'pump' }, 'gone']),
    )
  },
)

test('of many connections at once under one client id, one is left', async () => {
  const broker = await serve()
  const all = await Promise.all(Array.from({ length: 10 }, () => rawDevice(broker, lasting('twin'))))
  await eventually(() => expect(all.filter(({ socket }) => !socket.destroyed)).toHaveLength(1))
})

test('a will is published when the connection breaks or falls silent, and not after a DISCONNECT', async () => {
  const broker = await serve()
  const watcher = await device(broker)
  await watcher.subscribeAsync('status/#')
  await (await rawDevice(broker, { will: will({ payload: 'polite' }) })).leave()
  await (await rawDevice(broker, { will: will({ payload: 'asked' }) })).leave({ reasonCode: 4 })
  ;(await rawDevice(broker, { will: will({ payload: 'broken' }) })).socket.resetAndDestroy()
  const silent = await rawDevice(broker, { keepalive: 1, will: will({ payload: 'silent' }) })
  expect(await silent.next()).toMatchObject({ reasonCode: 0x8d })
  await watcher.gets('status/pump asked', 'status/pump broken', 'status/pump silent')
})

test('a delayed will is dropped if the device returns, and is published when its session expires', async () => {
  const broker = await serve()
  const watcher = await device(broker)
  await watcher.subscribeAsync('status/#')
  const delayed = (payload, sessionExpiryInterval) =>
    lasting('pump', {
      will: will({ payload, properties: { willDelayInterval: 60 } }),
      properties: { sessionExpiryInterval },
    })
  ;(await rawDevice(broker, delayed('first', 60))).socket.destroy()
  const second = await rawDevice(broker, delayed('second', 1))
  await second.subscribe('orders')
  second.socket.destroy()
  await watcher.gets('status/pump second')
  await leavesNothing(broker)
  expect((await rawDevice(broker, lasting('pump'))).connack.sessionPresent).toBe(false)
})

test('subscribing again keeps what is queued, and unsubscribing removes it', async () => {
  const broker = await serve()
  const client = await native(broker)
  const raw = await rawDevice(broker, lasting('pump', { properties: { receiveMaximum: 1 } }))
  await raw.subscribe('orders')
  for (const n of [1, 2]) await client.publish('orders', n)
  const { messageId } = await raw.next()
  await raw.subscribe('orders', 2)
  expect(await raw.ask({ cmd: 'puback', messageId })).toMatchObject({ qos: 2, payload: Buffer.from('2') })
  await raw.ask({ cmd: 'unsubscribe', messageId: 1, unsubscriptions: ['orders'] })
  expect(await durablesAt(broker)).toEqual([])
})

test('a shared subscription is a group across brokers, which ends with its last member', async () => {
  const a = await serve()
  const b = await serve({ peers: a.address })
  const client = await native(a)
  const [quitter, worker] = [await rawDevice(a), await device(b)]
  expect((await quitter.subscribe('$share/crew/jobs/#', 2)).granted).toEqual([1])
  await worker.subscribeAsync('$share/crew/jobs/#', { qos: 1 })
  for (const n of [1, 2, 3, 4]) await client.publish('jobs', n)
  await eventually(() => expect([quitter.inbox.length, worker.packets.length]).toEqual([2, 2]))
  await quitter.leave()
  await eventually(() => expect(worker.packets.map(({ payload }) => Number(payload)).sort()).toEqual([1, 2, 3, 4]))
  await worker.endAsync()
  await leavesNothing(a)
})

test('a shared subscription that both sides of a partition made becomes one when they meet', async () => {
  const dataDir = newFolder()
  const hub = await serve()
  const atHub = await device(hub)
  await atHub.subscribeAsync('$share/crew/jobs', { qos: 1 })
  const cutOff = await serve({ dataDir })
  await (await rawDevice(cutOff, lasting('worker'))).subscribe('$share/crew/jobs')
  await cutOff.stop()
  const worker = await rawDevice(await serve({ dataDir, hub: hub.address }), lasting('worker'))
  const client = await native(hub)
  await eventually(async () => expect(await client.durables.list()).toMatchObject([{ host: hub.name, members: 2 }]))
  for (const n of [1, 2]) await client.publish('jobs', n)
  await eventually(() => expect([atHub.packets.length, worker.inbox.length]).toEqual([1, 1]))
})
