import { PassThrough } from 'node:stream'
import { generate } from 'mqtt-packet'
import { expect, test } from 'vitest'
import { Wire } from '../../../src/gateways/mqtt/wire.js'
import { publish } from './devices.js'

test('what a device sent before it reset the connection is read, though the broker was busy then', async () => {
  const stream = new PassThrough()
  const received = []
  const resetMeanwhile = async () => {
    for (const packet of [publish('t', '1'), { cmd: 'disconnect' }]) stream.push(generate(packet))
    stream.destroy(new Error('ECONNRESET'))
  }
  stream.push(generate({ cmd: 'connect', clientId: 'pump7' }))
  await new Wire(stream).read({
    heard: () => undefined,
    receive: ({ cmd }) => (received.push(cmd) === 1 ? resetMeanwhile() : undefined),
  })
  expect(received).toEqual(['connect', 'publish', 'disconnect'])
})
