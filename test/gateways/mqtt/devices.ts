import { once } from 'node:events'
import { connect as dial } from 'node:net'
import { connectAsync } from 'mqtt'
import { generate, parser } from 'mqtt-packet'
import { expect, vi } from 'vitest'
import { connect, startBroker } from '../../../src/index.js'
import { later } from '../../runner/cleanups.js'

export const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 5 })

export async function serve(options = {}) {
  const settings = { memory: !options.dataDir, listen: '127.0.0.1:0', http: false, mqtt: '127.0.0.1:0', ...options }
  const broker = await startBroker(settings)
  later(() => broker.stop())
  return broker
}

export async function native(broker, options = {}) {
  const client = await connect(broker.address, options)
  later(() => client.close())
  return client
}

/** The events of a native subscription, as they come. */
export async function collect(client, type, filter = '', options = {}) {
  const events = []
  const subscription = await client.subscribe(type, filter, options)
  void (async () => {
    for await (const event of subscription) events.push(event)
  })().catch(() => {})
  return events
}

/** A client from the `mqtt` package, which notes what it gets. */
export async function device(broker, { scheme = 'mqtt', ...options } = {}) {
  const client = await connectAsync(`${scheme}://${broker.mqttAddress}`, { reconnectPeriod: 0, ...options }, false)
  later(() => client.end(true))
  const packets = []
  client.on('message', (_topic, _payload, packet) => packets.push(packet))
  const lines = () => packets.map(({ topic, payload }) => `${topic} ${payload}`)
  return Object.assign(client, {
    packets,
    gets: (...expected) => eventually(() => expect(lines()).toEqual(expected)),
  })
}

/** A device that sends and acknowledges only what the test tells it to. */
export async function rawDevice(broker, connectWith = {}) {
  const [host, port] = broker.mqttAddress.split(':')
  const socket = dial({ host, port, noDelay: true }).on('error', () => {})
  later(() => socket.destroy())
  const { protocolVersion = 5 } = connectWith ?? {}
  const inbox = []
  const reader = parser({ protocolVersion }).on('packet', (packet) => inbox.push(packet))
  socket.on('data', (bytes) => reader.parse(bytes))
  const closed = new Promise((resolve) => socket.once('close', resolve))
  const raw = {
    socket,
    inbox,
    closed,
    send: (...packets) => socket.write(Buffer.concat(packets.map((packet) => generate(packet, { protocolVersion })))),
    async next() {
      while (inbox.length === 0) await once(reader, 'packet')
      return inbox.shift()
    },
    ask(packet) {
      raw.send(packet)
      return raw.next()
    },
    subscribe: (topic, qos = 1, options = {}, properties = undefined) =>
      raw.ask({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos, ...options }], properties }),
    async leave(packet = {}) {
      raw.send({ cmd: 'disconnect', ...packet })
      await closed
    },
  }
  const hello = connectWith && { cmd: 'connect', clientId: '', clean: true, protocolVersion, ...connectWith }
  return Object.assign(raw, { connack: hello && (await raw.ask(hello)) })
}

export const lasting = (clientId, more = {}) => ({
  clientId,
  clean: false,
  ...more,
  properties: { sessionExpiryInterval: 3600, ...more.properties },
})

export const publish = (topic, payload, more = {}) => ({ cmd: 'publish', topic, payload, qos: 0, ...more })

export const lineOf = ({ topic, payload }) => `${topic} ${payload}`
