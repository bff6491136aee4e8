import { once } from 'node:events'
import { get } from 'node:http'
import { expect, test } from 'vitest'
import { ask, dial, eventually, freePorts, newNetwork, serve, stream } from './http-harness.js'

async function statusWith(broker, headers) {
  const [response] = await once(get(`${broker.httpUrl}/v1/status`, { headers, agent: false }), 'response')
  return response.resume()
}

test('HTTP is at the next port up, and gives way to brokers on consecutive ports', async () => {
  const port = await freePorts(4)
  const a = await serve({ name: 'a', listen: `127.0.0.1:${port}` })
  expect(a.httpAddress).toBe(`127.0.0.1:${port + 1}`)
  const open = await stream(a, '/v1/events/t')
  const c = await serve({ name: 'c', listen: `127.0.0.1:${port + 2}` })
  const b = await serve({ name: 'b', listen: `127.0.0.1:${port + 1}`, peers: [a.address, c.address] })
  for (const broker of [a, b, c]) expect((await ask(broker, '/v1/status')).body.name).toBe(broker.name)
  await (await dial(b)).publish('t', 1)
  await eventually(() => expect(open.data()).toEqual(['1']))
})

test('a port that was asked for is never given up', async () => {
  const a = await serve({ http: '127.0.0.1:0' })
  await expect(serve({ listen: a.httpAddress })).rejects.toThrow('the port is in use')
  await expect(serve({ http: a.httpAddress })).rejects.toThrow('the port is in use')
})

test('HTTP can be off, and is refused off loopback in no network', async () => {
  expect((await serve({ http: false })).httpAddress).toBeUndefined()
  await expect(serve({ http: '0.0.0.0:0' })).rejects.toThrow('loopback only')
})

test('other origins and unexpected hosts are refused unless allowed', async () => {
  const broker = await serve({ allowOrigins: ['https://app.example/'], allowHosts: ['proxy.example'] })
  const status = async (headers) => (await statusWith(broker, headers)).statusCode
  for (const headers of [{}, { host: 'localhost:80' }, { host: 'Proxy.example' }, { origin: broker.httpUrl }])
    expect(await status(headers)).toBe(200)
  for (const headers of [
    { host: 'other.example' },
    { host: 'other.example', origin: 'http://other.example' },
    { host: '127.0.0.1.other.example' },
    { origin: 'https://other.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'image' },
  ])
    expect(await status(headers)).toBe(403)
  const allowed = await statusWith(broker, { origin: 'https://app.example' })
  expect(allowed.headers['access-control-allow-origin']).toBe('https://app.example')
})

test('in a network a caller has the rights of its token, until that is revoked', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const token = await net.token('desk', { rights: { subscribe: [{ type: 't', filter: 'v > 1' }] } })
  const headers = { authorization: `Bearer ${token}` }
  expect((await ask(broker, '/v1/events/t')).status).toBe(401)
  expect((await ask(broker, '/v1/events/t', { headers: { authorization: `Bearer ${token}x` } })).status).toBe(401)
  expect((await ask(broker, '/v1/events/secret', { headers })).status).toBe(403)
  expect((await ask(broker, '/v1/status', { headers })).status).toBe(403)
  const reader = await stream(broker, '/v1/events/t', headers)
  const admin = await dial(broker)
  await Promise.all([admin.publish('t', { v: 1 }), admin.publish('t', { v: 2 })])
  await eventually(() => expect(reader.data()).toEqual(['{"v":2}']))
  await net.revoke('desk', broker)
  await reader.ended
  expect(reader.events.at(-1)).toMatchObject({ event: 'failure', data: expect.stringContaining('unauthorized') })
  expect((await ask(broker, '/v1/events/t', { headers })).status).toBe(401)
})

test('probes may ask with HEAD, which opens no stream', async () => {
  const broker = await serve()
  const answers = ['/healthz', '/readyz', '/v1/events/t'].map((path) => ask(broker, path, { method: 'HEAD' }))
  expect((await Promise.all(answers)).map(({ status }) => status)).toEqual([200, 200, 404])
})

test('OpenAPI describes the routes', async () => {
  const { body } = await ask(await serve(), '/v1/openapi.json')
  expect(body.paths['/v1/status'].get.responses[200].content['application/json'].schema.required).toContain('brokers')
  expect(body.paths['/v1/events/{type}'].post.requestBody.content).toHaveProperty(['application/x-ndjson'])
  expect(body.paths['/v1/events/{type}'].get.parameters.map(({ name }) => name)).toContain('filter')
})
