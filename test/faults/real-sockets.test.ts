import { once } from 'node:events'
import { createConnection } from 'node:net'
import { expect, onTestFinished, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'
import { encodeFrame } from '../../src/protocol/frame.js'
import { WIRE_VERSION } from '../../src/protocol/line.js'
import { createTransport } from '../../src/transport/libp2p-transport.js'
import { hasShared, sharedCases } from '../shared.js'

async function start(options = {}) {
  const broker = await startBroker({ memory: true, listen: '127.0.0.1:0', http: false, ...options })
  const client = await connect(broker.address)
  onTestFinished(() => client.close().then(broker.stop))
  return { broker, client }
}

/** A connection that has sent these frames. `closed` resolves with all that it was told. */
async function caller(address, frames) {
  const transport = await createTransport()
  onTestFinished(() => transport.stop())
  const connection = await transport.dial(address)
  const told = []
  const closed = new Promise((resolve) =>
    connection.start({ frame: (bytes) => told.push(bytes), drained() {}, closed: () => resolve(told.join()) }),
  )
  for (const frame of frames) connection.send(frame)
  return { closed }
}

const asClient = encodeFrame({ wire: WIRE_VERSION, role: 'client' })
const asPeer = encodeFrame({ wire: WIRE_VERSION, role: 'peer', name: 'odd', epoch: 'x', nowMs: 0 })

test('a malformed frame closes its own connection, with the reason, and no other', async () => {
  const { broker, client } = await start()
  const subscription = await client.subscribe('t')
  const spoilt = [Buffer.from('rubbish'), encodeFrame({ kind: 'unheard of' }), encodeFrame({ kind: 'publish' })]
  for (const greeting of [[], [asClient], [asPeer]]) {
    for (const frame of spoilt) {
      expect(await (await caller(broker.address, [...greeting, frame])).closed).toMatch(/malformed/i)
    }
  }
  await client.publish('t', 1)
  expect((await subscription[Symbol.asyncIterator]().next()).value.data).toBe(1)
})

test('a caller that speaks another version of the wire format is refused by name', async () => {
  const { broker } = await start()
  const { closed } = await caller(broker.address, [encodeFrame({ wire: 99, role: 'client' })])
  expect(await closed).toContain(`wire format version 99, and the other version ${WIRE_VERSION}`)
})

test('a broker that stops hangs up on callers that have said nothing', async () => {
  const { broker } = await start()
  const silent = await caller(broker.address, [])
  const bare = createConnection(Number(broker.address.split(':')[1]), '127.0.0.1').resume()
  await once(bare, 'connect')
  const hungUp = new Promise((resolve) => bare.on('error', () => {}).on('close', () => resolve(bare.destroyed)))
  await broker.stop()
  expect(await hungUp).toBe(true)
  expect(await silent.closed).not.toMatch(/malformed/i)
})

test.skipIf(!hasShared)('every filter in the answer key holds across a link, and only matches cross it', async () => {
  const cases = sharedCases('filters')
  const a = await start()
  const b = await start({ peers: [a.broker.address] })
  const subscriptions = await Promise.all(cases.map(({ id, filter }) => b.client.subscribe(id, filter)))
  await Promise.all(cases.map(({ id, event }) => a.client.publish(id, event)))
  const matching = cases.flatMap((each, at) => (each.matches ? [{ ...each, subscription: subscriptions[at] }] : []))
  for (const { event, subscription } of matching)
    expect((await subscription[Symbol.asyncIterator]().next()).value.data).toEqual(event)
  const end = await b.client.subscribe('end')
  await a.client.publish('end', 0)
  await end[Symbol.asyncIterator]().next()
  expect((await b.client.status()).links[0].eventsIn).toBe(matching.length + 1)
})
