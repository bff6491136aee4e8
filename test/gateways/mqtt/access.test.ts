import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { newFolder } from '../../cli/scratch.js'
import { newNetwork } from '../../security/network.js'
import { device, eventually, lasting, lineOf, publish, rawDevice, serve } from './devices.js'

const may = (publishes, reads) => {
  const rules = (list) => list.map(([type, filter = '']) => ({ type, filter }))
  return { rights: { publish: rules(publishes), subscribe: rules(reads) } }
}
const login = (token) => ({ username: 'any', password: Buffer.from(token) })
const retain = (topic, payload) => publish(topic, payload, { qos: 1, messageId: 1, retain: true })

async function inNetwork() {
  const net = await newNetwork()
  return { net, broker: await serve({ join: await net.invite('broker', 'a') }) }
}

test('in a network the password is a token, and its revocation ends the connection', async () => {
  const { net, broker } = await inNetwork()
  expect((await rawDevice(broker)).connack.reasonCode).toBe(0x86)
  expect((await rawDevice(broker, { ...login('guess'), protocolVersion: 4 })).connack.returnCode).toBe(4)
  const pump = await rawDevice(broker, login(await net.token('pump', may([['readings', "$subject = 'pump7'"]], []))))
  expect((await pump.ask(retain('readings/pump7', '1'))).reasonCode).toBe(0)
  expect((await pump.ask(retain('readings/pump8', '1'))).reasonCode).toBe(0x87)
  expect((await pump.subscribe('readings/#')).granted).toEqual([0x87])
  await net.revoke('pump', broker)
  expect(await pump.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x87 })
})

test('retained messages are read and replaced only under the rights on their own type', async () => {
  const { net, broker } = await inNetwork()
  const admin = await rawDevice(broker, login(await net.token('owner')))
  for (const topic of ['secret/north', 'readings/south', 'readings/north']) await admin.ask(retain(topic, '1'))
  const rights = may([['other']], [['*', "$type <> 'secret' AND $subject = 'north'"]])
  const reader = await rawDevice(broker, login(await net.token('reader', rights)))
  expect((await reader.ask(retain('readings/north', '2'))).reasonCode).toBe(0x87)
  await reader.subscribe('#', 0)
  expect(lineOf(await reader.next())).toBe('readings/north 1')
  expect((await reader.ask({ cmd: 'pingreq' })).cmd).toBe('pingresp')
})

test('a client id and its session belong to one token', async () => {
  const { net, broker } = await inNetwork()
  const owner = await rawDevice(broker, lasting('pump', login(await net.token('owner'))))
  const stranger = await rawDevice(broker, lasting('pump', login(await net.token('stranger'))))
  expect(stranger.connack).toMatchObject({ reasonCode: 0, sessionPresent: false })
  expect((await owner.ask({ cmd: 'pingreq' })).cmd).toBe('pingresp')
})

test('leaves with narrow grants pass retained messages and takeovers on', async () => {
  const { net, broker: hub } = await inNetwork()
  const leaf = async (name, rights) => serve({ join: await net.invite('leaf', name, rights), hub: hub.address })
  const north = await leaf('north', may([['readings']], [['orders']]))
  const south = await leaf('south', may([['readings']], [['orders'], ['readings']]))
  const token = login(await net.token('pump', may([['readings'], ['orders']], [['readings'], ['orders']])))
  await (await rawDevice(hub, token)).ask(retain('orders/1', 'go'))
  const first = await rawDevice(north, lasting('pump', token))
  await first.ask(retain('readings/1', '7'))
  for (const line of ['orders/1 go', 'readings/1 7']) {
    await first.subscribe(line.split(' ')[0])
    expect(lineOf(await first.next())).toBe(line)
  }
  const second = await rawDevice(south, lasting('pump', token))
  expect(await first.next()).toMatchObject({ reasonCode: 0x8e })
  expect(second.connack).toMatchObject({ reasonCode: 0, sessionPresent: false })
  await second.subscribe('readings/#')
  expect(lineOf(await second.next())).toBe('readings/1 7')
})

test('WebSocket shares the port, and a page of another origin must be allowed', async () => {
  const broker = await serve({ allowOrigins: ['https://app.example.com'] })
  const from = (origin, headers = {}) => device(broker, { scheme: 'ws', wsOptions: { origin, headers } })
  for (const client of [await from(undefined), await from('https://app.example.com')]) {
    await client.subscribeAsync(client.options.clientId)
    await client.publishAsync(client.options.clientId, 'hello', { qos: 1 })
    await client.gets(`${client.options.clientId} hello`)
  }
  await expect(from('https://other.example.com')).rejects.toThrow()
  await expect(from('http://rebound.example.com', { host: 'rebound.example.com' })).rejects.toThrow()
})

test('with a certificate it serves TLS, for MQTT and for WebSocket, and nothing in the clear', async () => {
  const tls = { cert: join(newFolder(), 'cert.pem'), key: join(newFolder(), 'key.pem') }
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'.split(' ')
  execFileSync('openssl', [...request, '-out', tls.cert, '-keyout', tls.key], { stdio: 'ignore' })
  const broker = await serve({ tls })
  const ca = readFileSync(tls.cert)
  const [secure, page] = [await device(broker, { scheme: 'mqtts', ca }), await device(broker, { scheme: 'wss', ca })]
  await page.subscribeAsync('a')
  await secure.publishAsync('a', 'hello')
  await page.gets('a hello')
  const plain = await rawDevice(broker, null)
  plain.socket.removeAllListeners('data').resume()
  plain.send({ cmd: 'connect', clientId: 'plain' })
  await eventually(() => expect(plain.socket.destroyed).toBe(true))
})

test('MQTT is off unless asked for, stays on loopback in no network, and names a port that is in use', async () => {
  expect((await serve({ mqtt: undefined })).mqttAddress).toBeUndefined()
  await expect(serve({ mqtt: '0.0.0.0:0' })).rejects.toThrow('loopback only')
  const { mqttAddress } = await serve()
  await expect(serve({ mqtt: mqttAddress })).rejects.toThrow(`Cannot listen for MQTT on ${mqttAddress}`)
})
