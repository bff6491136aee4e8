import { once } from 'node:events'
import fc from 'fast-check'
import { generate } from 'mqtt-packet'
import { describe, expect, test } from 'vitest'
import { contentOf } from '../../../src/gateways/mqtt/messages.js'
import { collect, device, eventually, lineOf, native, publish, rawDevice, serve } from './devices.js'

describe.each([3, 4, 5])('protocol level %i', (protocolVersion) => {
  const version = { protocolVersion, protocolId: protocolVersion === 3 ? 'MQIsdp' : 'MQTT' }

  test('a message has the lower of its own QoS and its subscription’s', async () => {
    const broker = await serve()
    const [sender, ...readers] = await Promise.all([0, 1, 2, 3].map(() => device(broker, version)))
    for (const [qos, reader] of readers.entries()) await reader.subscribeAsync('plant/+/temp', { qos })
    await sender.publishAsync('plant/pump7/speed', 'no')
    for (const qos of [0, 1, 2]) await sender.publishAsync('plant/pump7/temp', `${qos}`, { qos })
    for (const reader of readers) await reader.gets('plant/pump7/temp 0', 'plant/pump7/temp 1', 'plant/pump7/temp 2')
    expect(readers.map(({ packets }) => packets.map(({ qos }) => qos).join(''))).toEqual(['000', '011', '012'])
  })

  test('every topic and every payload comes back unchanged', async () => {
    const client = await device(await serve(), version)
    const topics = [
      'a',
      'a/',
      '/',
      '/a',
      'a//b',
      '$aws/x',
      '*/x',
      'mqtt.other',
      ' é/😀',
      'x'.repeat(65_535),
      `a${'/'.repeat(65_534)}`,
    ]
    const payloads = [
      '21.5',
      'ON',
      '',
      '"quoted"',
      ' {"a" : 1.0}\n',
      '{"a":',
      '007',
      '\uFEFF{}',
      '\x01\0',
      'é\uFFFD',
      '['.repeat(300) + ']'.repeat(300),
      '{"é":"😀\\u00e9"}',
      JSON.stringify({ place: '東京\u0085 '.repeat(500) }),
      `é\n${'😀'.repeat(500)}`,
    ]
      .map((text) => Buffer.from(text))
      .concat(Buffer.from([0xff, 0, 0xc3]), Buffer.alloc(2_000_000))
    await client.subscribeAsync(topics, { qos: 1 })
    for (const topic of topics) await client.publishAsync(topic, '1', { qos: 1 })
    for (const payload of payloads) await client.publishAsync('a', payload, { qos: 1 })
    await eventually(() => expect(client.packets).toHaveLength(topics.length + payloads.length))
    expect(client.packets.splice(0, topics.length).map(({ topic }) => topic)).toEqual(topics)
    expect(client.packets.filter(({ payload }, at) => !payload.equals(payloads[at]))).toEqual([])
  })
})

test('a payload that is checked as bytes gives the data that its text would', () => {
  const text = fc.string({ unit: 'binary' })
  const json = fc.record({ text, more: fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }) })
  const stray = fc.constantFrom('', '', '\u00a0', '\u0085', '\u2028', 'é', '"', '\\')
  const agree = (data, isLong, inserted, at) => {
    const whole = [...JSON.stringify({ ...data, pad: isLong ? 'ü'.repeat(600) : '' })]
    const payload = whole.toSpliced(at % (whole.length + 1), 0, inserted).join('')
    const content = contentOf(Buffer.from(payload))
    expect({ ...content, json: content.json.toString() }).toEqual(plainContentOf(payload))
  }
  const plainContentOf = (payload) => {
    try {
      JSON.parse(payload)
      return { json: payload }
    } catch {
      return { json: JSON.stringify(payload), encoding: 'text' }
    }
  }
  fc.assert(fc.property(json, fc.boolean(), stray, fc.nat(), agree), { seed: 1, numRuns: 300 })
})

test('filters see a payload as $data, and the rest of the topic as $subject', async () => {
  const broker = await serve()
  const events = await collect(await native(broker), 'home', "$data > 20 OR $data = 'ON' OR t > 20")
  const sensor = await device(broker)
  for (const payload of ['19', '21.5', 'OFF', 'ON', '{"t":19}', '{"t":22}']) sensor.publish('home/hall/1', payload)
  await eventually(() => expect(events.map(({ data }) => data)).toEqual([21.5, 'ON', { t: 22 }]))
  expect(events[1]).toMatchObject({ type: 'home', subject: 'hall/1', encoding: 'text' })
})

test('native events and query results reach a device', async () => {
  const broker = await serve()
  const client = await native(broker)
  await client.queries.apply('CREATE QUERY hot AS SELECT t FROM temps WHERE t > 50')
  const display = await device(broker)
  await display.subscribeAsync(['hot/#', 'orders/#'])
  await client.publish('orders', 'c++', { subject: 'c++/7' })
  await display.publishAsync('temps/oven', '{"t":70}')
  await display.gets('orders/c%2B%2B/7 "c++"', 'hot/oven {"t":70}')
})

test('the user property "filter" is a content filter, and a bad one is explained', async () => {
  const reader = await rawDevice(await serve())
  const refusal = await reader.subscribe('t/#', 0, {}, { userProperties: { filter: 'v >' } })
  expect(refusal).toMatchObject({ granted: [0x83], properties: { reasonString: expect.stringContaining('column') } })
  await reader.subscribe('t/#', 0, {}, { userProperties: { filter: 'v > 5' } })
  reader.send(publish('t/a', '{"v":1}'), publish('t/a', '{"v":9}'))
  expect(lineOf(await reader.next())).toBe('t/a {"v":9}')
})

test('a publish that follows a subscribe at once is delivered, and none after an unsubscribe', async () => {
  const raw = await rawDevice(await serve())
  const subscriptions = ['a', 'b', 'c/#/d'].map((topic) => ({ topic, qos: 0 }))
  raw.send({ cmd: 'subscribe', messageId: 1, subscriptions }, publish('a', '1'), publish('b', '2'), publish('a', '3'))
  expect(await raw.next()).toMatchObject({ granted: [0, 0, 0x8f] })
  for (const line of ['a 1', 'b 2', 'a 3']) expect(lineOf(await raw.next())).toBe(line)
  raw.send({ cmd: 'unsubscribe', messageId: 2, unsubscriptions: ['a', 'z'] }, publish('a', '4'), publish('b', '5'))
  expect(await raw.next()).toMatchObject({ granted: [0, 0x11] })
  expect(lineOf(await raw.next())).toBe('b 5')
})

test('MQTT 5 properties pass through, and aliases and subscription identifiers work', async () => {
  const raw = await rawDevice(await serve())
  await raw.subscribe('a/b', 0, {}, { subscriptionIdentifier: 77 })
  const properties = {
    contentType: 'text/plain',
    payloadFormatIndicator: true,
    responseTopic: 'answers/1',
    correlationData: Buffer.from([0, 255]),
    userProperties: { constructor: ['1', '2'], unit: '°C' },
  }
  const first = await raw.ask(publish('a/b', 'x', { properties: { ...properties, topicAlias: 3 } }))
  expect(first.properties).toEqual({ ...properties, subscriptionIdentifier: 77 })
  expect(lineOf(await raw.ask(publish('', 'y', { properties: { topicAlias: 3 } })))).toBe('a/b y')
})

test('No Local leaves out a device’s own messages, and one that is too large for it is skipped', async () => {
  const broker = await serve()
  const news = await collect(await native(broker), '$sys.mqtt')
  const raw = await rawDevice(broker, { properties: { maximumPacketSize: 100 } })
  await raw.subscribe('a', 1, { nl: true })
  await raw.ask(publish('a', 'own', { qos: 1, messageId: 1 }))
  const other = await device(broker)
  for (const payload of ['x'.repeat(100), 'small']) other.publish('a', payload)
  expect(lineOf(await raw.next())).toBe('a small')
  await eventually(() => expect(news).toMatchObject([{ data: { reason: 'too_large' } }]))
})

test('a whole conversation may come in one piece, or a byte at a time', async () => {
  const broker = await serve()
  const events = await collect(await native(broker), 'a')
  const packets = [{ cmd: 'connect', clientId: '' }, publish('a', '"x"'.padEnd(200)), { cmd: 'disconnect' }]
  const bytes = Buffer.concat(packets.map((packet) => generate(packet)))
  const [hasty, slow] = [await rawDevice(broker, null), await rawDevice(broker, null)]
  for (const raw of [hasty, slow]) raw.socket.removeAllListeners('data')
  hasty.socket.end(bytes)
  for (const byte of bytes)
    await new Promise((resolve) => slow.socket.write(Buffer.of(byte), () => setImmediate(resolve)))
  await eventually(() => expect(events.map(({ data }) => data)).toEqual(['x', 'x']))
})

test.each([
  ['a wildcard in a topic', generate(publish('a/+', '1'), { protocolVersion: 5 }), 0x90],
  ['a topic that is not UTF-8', Buffer.from([0x30, 4, 0, 1, 0xff, 0]), 0x81],
  ['a topic longer than its packet', Buffer.from([0x30, 3, 0, 9, 0x61]), 0x81],
  ['QoS 3', Buffer.from([0x36, 6, 0, 1, 0x61, 0, 1, 0]), 0x81],
  ['a packet id of 0', Buffer.from([0x32, 6, 0, 1, 0x61, 0, 0, 0]), 0x82],
  ['an unknown alias', Buffer.from([0x30, 6, 0, 0, 3, 0x23, 0, 1]), 0x82],
  ['a length of five bytes', Buffer.from([0x30, 0xff, 0xff, 0xff, 0xff, 1]), 0x81],
  ['a packet of 200 MB', Buffer.from([0x30, 0xff, 0xff, 0xff, 0x5f]), 0x95],
  ['a PUBREL with half an id', Buffer.from([0x62, 1, 0]), 0x81],
  ['a second CONNECT', generate({ cmd: 'connect', clientId: 'x', protocolVersion: 5 }), 0x82],
])('%s closes that connection, with the reason', async (_what, bytes, reasonCode) => {
  const broker = await serve()
  const raw = await rawDevice(broker)
  raw.socket.write(bytes)
  expect(await raw.next()).toMatchObject({ cmd: 'disconnect', reasonCode })
  await raw.closed
  expect((await rawDevice(broker)).connack.reasonCode).toBe(0)
})

test('no damaged packet harms the broker', async () => {
  const broker = await serve()
  const properties = { userProperties: { filter: 'TRUE' }, subscriptionIdentifier: 300 }
  const conversation = Buffer.concat(
    [
      {
        cmd: 'connect',
        clientId: 'x',
        protocolVersion: 5,
        will: { topic: 'a', payload: 'w' },
        properties: { sessionExpiryInterval: 9 },
      },
      { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'a/#', qos: 2 }], properties },
      publish('a', '1', { qos: 2, messageId: 2, retain: true, properties: { topicAlias: 1, responseTopic: 'r' } }),
      ...['pubrel', 'pubrec', 'pubcomp', 'puback'].map((cmd) => ({ cmd, messageId: 1 })),
      { cmd: 'unsubscribe', messageId: 3, unsubscriptions: ['a/#'] },
      { cmd: 'disconnect', properties: { sessionExpiryInterval: 1 } },
    ].map((packet) => generate(packet, { protocolVersion: 5 })),
  )
  for (const at of conversation.keys()) {
    for (const byte of [1, 0x80]) {
      const raw = await rawDevice(broker, null)
      raw.socket
        .removeAllListeners('data')
        .resume()
        .end(Buffer.from(conversation).fill(byte, at, at + 1))
      await raw.closed
    }
  }
  expect(await (await rawDevice(broker)).ask(publish('a', '1', { qos: 1, messageId: 1 }))).toMatchObject({
    reasonCode: 0,
  })
})

test('what is not supported is refused as the protocol provides', async () => {
  const broker = await serve()
  const { connack } = await rawDevice(broker, { properties: { authenticationMethod: 'SCRAM-SHA-1' } })
  expect(connack.reasonCode).toBe(0x8c)
  const future = await rawDevice(broker, null)
  future.socket.removeAllListeners('data').write(Buffer.from('100c00044d5154540602003c0000', 'hex'))
  expect([...(await once(future.socket, 'data'))[0]]).toEqual([0x20, 2, 0, 1])
})

test('a message that is not stored is not acknowledged', async () => {
  const broker = await serve()
  const forged = publish('$sys.link', '{}', { qos: 1, messageId: 1 })
  expect(await (await rawDevice(broker)).ask(forged)).toMatchObject({ cmd: 'puback', reasonCode: 0x87 })
  const old = await rawDevice(broker, { protocolVersion: 4 })
  old.send(forged)
  await old.closed
  expect(old.inbox).toEqual([])
})

test('a device that stops reading slows no other, and later gets everything', async () => {
  const broker = await serve()
  const [stalled, brisk, client] = [await rawDevice(broker), await rawDevice(broker), await native(broker)]
  for (const raw of [stalled, brisk]) await raw.subscribe('big', 0)
  stalled.socket.pause()
  await Promise.all(Array.from({ length: 300 }, (_, n) => client.publishJson('big', `${n}`.padEnd(100_000))))
  for (const raw of [brisk, stalled]) {
    raw.socket.resume()
    for (let n = 0; n < 300; n++) expect(Number((await raw.next()).payload)).toBe(n)
  }
})

test('no more than a device’s Receive Maximum is in flight', async () => {
  const raw = await rawDevice(await serve(), { properties: { receiveMaximum: 2 } })
  await raw.subscribe('a')
  raw.send(...[1, 2, 3].map((n) => publish('a', `${n}`, { qos: 1, messageId: n })))
  await eventually(() => expect(raw.inbox).toHaveLength(5))
  const [first] = raw.inbox.splice(0).filter(({ cmd }) => cmd === 'publish')
  expect((await raw.ask({ cmd: 'pingreq' })).cmd).toBe('pingresp')
  expect(lineOf(await raw.ask({ cmd: 'puback', messageId: first.messageId }))).toBe('a 3')
})

test('a query’s name alone takes its results, though they keep their subjects', async () => {
  const broker = await serve()
  await (await native(broker)).queries.apply('CREATE QUERY hot AS SELECT * FROM plant WHERE $data > 20')
  const [sender, plain, picky] = await Promise.all([0, 1, 2].map(() => device(broker)))
  await plain.subscribeAsync(['hot', 'plant'], { qos: 1 })
  await picky.subscribeAsync('hot/pump7/#', { qos: 1 })
  for (const pump of [6, 7]) await sender.publishAsync(`plant/pump${pump}/temp`, `2${pump}`, { qos: 1 })
  await plain.gets('hot 26', 'hot 27')
  await picky.gets('hot/pump7/temp 27')
})
