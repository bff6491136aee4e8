import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { connect as connectTcp } from 'node:net'
import { noise } from '@chainsafe/libp2p-noise'
import { webSockets } from '@libp2p/websockets'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { expect, test, vi } from 'vitest'
import { WebSocket } from 'ws'
import { PROTOCOL } from '../../src/transport/libp2p-transport.js'
import { later } from '../runner/cleanups.js'
import { dial, eventually, listening, newNetwork, serve } from './http-harness.js'

/** Tunnels every CONNECT to the broker, whatever name it asks for. */
async function proxyTo(broker) {
  const asked = []
  const tunnels = []
  const proxy = createServer().on('connect', ({ url }, near) => {
    const far = connectTcp(Number(new URL(broker.httpUrl).port), '127.0.0.1')
    asked.push(url)
    tunnels.push(near, far)
    near.write('HTTP/1.1 200 OK\r\n\r\n')
    for (const end of [near, far]) end.on('error', () => {})
    near.pipe(far).pipe(near)
  })
  const url = `http://127.0.0.1:${await listening(proxy)}`
  for (const name of ['http_proxy', 'HTTP_PROXY', 'npm_config_http_proxy']) vi.stubEnv(name, url)
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy']) vi.stubEnv(name, '')
  const cut = () => tunnels.splice(0).map((end) => end.destroy())
  later(cut)
  return { asked, cut }
}

test('a leaf links through a proxy, and loses nothing when that drops it', async () => {
  const net = await newNetwork()
  const hub = await serve({ join: await net.invite('broker', 'hub'), allowHosts: ['hub.invalid'] })
  const proxy = await proxyTo(hub)
  const leaf = await serve({ join: await net.invite('leaf', 'north'), hub: 'ws://hub.invalid/covercast' })
  const invitation = await net.invite('client', 'ops')
  const subscription = await (await dial({ address: hub.httpUrl }, { invitation })).subscribe('t')
  const publisher = await dial(leaf, { invitation })
  await eventually(async () => expect((await publisher.status()).brokers).toContain('hub'))
  const pad = 'x'.repeat(10_000)
  await Promise.all(Array.from({ length: 500 }, (_, n) => publisher.publish('t', { n, pad })))
  proxy.cut()
  await publisher.publish('t', { n: 500 })
  const got = []
  for await (const { data } of subscription) if (got.push(data.n) === 501) break
  expect(got).toEqual([...Array(501).keys()])
  expect(proxy.asked.slice(0, 2)).toEqual(['hub.invalid:80', 'hub.invalid:80'])
})

test('a name that the broker does not know is refused, with the way out', async () => {
  await proxyTo(await serve())
  await expect(dial({ address: 'ws://hub.invalid' })).rejects.toThrow('--allow-host')
})

test("libp2p's own WebSocket transport reaches a broker", async () => {
  const broker = await serve()
  vi.stubGlobal('WebSocket', WebSocket)
  const node = await createLibp2p({
    transports: [webSockets()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux()],
  })
  later(() => node.stop())
  const address = multiaddr(`/ip4/127.0.0.1/tcp/${new URL(broker.httpUrl).port}/ws`)
  expect((await node.dialProtocol(address, PROTOCOL)).protocol).toBe(PROTOCOL)
})

test('a WebSocket that talks nonsense or nothing harms nobody, and does not hold up a stop', async () => {
  const broker = await serve()
  const [noisy, silent] = [0, 1].map(() => new WebSocket(`ws://${broker.httpAddress}`))
  await Promise.all([once(noisy, 'open'), once(silent, 'open')])
  noisy.send('hello')
  await once(noisy, 'close')
  await Promise.all([broker.stop(), once(silent, 'close')])
})

test('an offer of HTTP/2 is passed over', async () => {
  const broker = await serve()
  const headers = { connection: 'upgrade', upgrade: 'h2c' }
  const sent = request(`${broker.httpUrl}/v1/events/t`, { method: 'POST', headers, agent: false }).end('1')
  const [response] = await once(sent, 'response')
  expect(response.resume().statusCode).toBe(200)
})
