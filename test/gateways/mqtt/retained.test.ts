import { expect, onTestFinished, test, vi } from 'vitest'
import { newFolder } from '../../cli/scratch.js'
import { collect, device, eventually, lineOf, native, publish, rawDevice, serve } from './devices.js'

const retained = { qos: 1, retain: true }

/** The retained messages that a new subscription is sent. */
async function retainedFor(broker, topicFilter, properties = undefined) {
  const raw = await rawDevice(broker)
  await raw.subscribe(topicFilter, 0, {}, properties)
  await raw.subscribe('end', 0).then((packet) => raw.inbox.unshift(packet))
  raw.send(publish('end', ''))
  await eventually(() => expect(raw.inbox.at(-1).topic).toBe('end'))
  return raw.inbox.flatMap((packet) => (packet.retain ? lineOf(packet) : [])).sort()
}

test('a new subscriber gets each topic’s last retained message, from whichever broker has it', async () => {
  const hub = await serve()
  const [north, south] = [await serve({ hub: hub.address }), await serve({ hub: hub.address })]
  const [atHub, atNorth] = [await device(hub), await device(north)]
  for (const topic of ['a/1', 'a/2', 'a/3', 'b/1', 'a', 'a/', '/1', '$x/1'])
    await atNorth.publishAsync(topic, '1', retained)
  await atNorth.publishAsync('a/1', 'not retained', { qos: 1 })
  const publishedAtMs = Date.now()
  await eventually(() => expect(Date.now()).toBeGreaterThan(publishedAtMs))
  await atHub.publishAsync('a/2', '2', retained)
  await atHub.publishAsync('a/3', '', retained)
  expect(await retainedFor(south, 'a/#')).toEqual(['a 1', 'a/ 1', 'a/1 1', 'a/2 2'])
  expect(await retainedFor(south, '+/1')).toEqual(['/1 1', 'a/1 1', 'b/1 1'])
  expect(await retainedFor(south, '#', { userProperties: { filter: '$data > 1' } })).toEqual(['a/2 2'])
})

test('a retained message outlasts a restart, is marked, and is news to no query', async () => {
  const dataDir = newFolder()
  const first = await serve({ dataDir })
  await (await device(first)).publishAsync('temps/oven', '{"t":70}', retained)
  await first.stop()
  const broker = await serve({ dataDir })
  const client = await native(broker)
  await client.queries.apply('CREATE QUERY seen AS SELECT t FROM temps')
  const events = await collect(client, '*')
  const display = await device(broker)
  await display.subscribeAsync('temps/#', { qos: 1 })
  await display.publishAsync('temps/oven', '{"t":71}', retained)
  await display.gets('temps/oven {"t":70}', 'temps/oven {"t":71}')
  expect(display.packets.map(({ retain }) => retain)).toEqual([true, false])
  await eventually(() => expect(events.map(({ type, data }) => `${type} ${data.t}`)).toEqual(['temps 71', 'seen 71']))
})

test('Retain Handling and Retain As Published are obeyed', async () => {
  const raw = await rawDevice(await serve())
  await raw.ask(publish('a', 'old', { ...retained, messageId: 1 }))
  await raw.subscribe('a/#', 0, { rh: 1 })
  expect(lineOf(await raw.next())).toBe('a old')
  await raw.subscribe('a/#', 0, { rh: 1, rap: true })
  await raw.subscribe('+', 0, { rh: 2 })
  raw.send(publish('a', 'new', { retain: true }))
  const got = [await raw.next(), await raw.next()]
  expect(got.map((packet) => `${lineOf(packet)} ${packet.retain}`).sort()).toEqual(['a new false', 'a new true'])
})

test('a message past its expiry is not sent, and one before it says how long it has left', async () => {
  const broker = await serve()
  const sender = await device(broker, { protocolVersion: 5 })
  for (const seconds of [5, 100])
    await sender.publishAsync(`a/${seconds}`, 'x', { ...retained, properties: { messageExpiryInterval: seconds } })
  const { now } = Date
  onTestFinished(() => void vi.restoreAllMocks())
  vi.spyOn(Date, 'now').mockImplementation(() => now() + 50_000)
  const raw = await rawDevice(broker)
  await raw.subscribe('a/#')
  const { topic, properties } = await raw.next()
  expect(topic).toBe('a/100')
  expect(properties.messageExpiryInterval).toBeLessThanOrEqual(50)
})
