import { expect, test } from 'vitest'
import { ask, dial, eventually, freePorts, newNetwork, post, serve } from './http-harness.js'

// What needs a database is in test/services.
async function absentDatabase() {
  const port = await freePorts(1)
  return `postgres://ann:s3cret@127.0.0.1:${port}/shop`
}

test('only an administrator has to do with captures and sinks, and does so from any broker', async () => {
  const url = await absentDatabase()
  const net = await newNetwork()
  const sink = { name: 's', url, table: 't', types: 'e' }
  const a = await serve({ join: await net.invite('broker', 'a'), sinks: [sink] })
  const b = await serve({ join: await net.invite('broker', 'b'), peers: a.address })
  const admin = await dial(b, { invitation: await net.invite('client', 'ops') })
  const rights = { subscribe: [{ type: '*', filter: '' }], publish: [{ type: '*', filter: '' }], queries: true }
  const user = await dial(b, { invitation: await net.invite('client', 'user', { rights }) })
  for (const asking of [
    () => user.captures.add({ name: 'c', url, tables: 't' }),
    () => user.captures.list(),
    () => user.sinks.add(sink),
    () => user.sinks.remove('s'),
  ])
    await expect(asking()).rejects.toThrow('administrators')
  await eventually(async () => expect(await admin.sinks.list()).toMatchObject([{ host: 'a', state: 'failing' }]))
  await admin.sinks.remove('s', { force: true })
  expect(await admin.sinks.list()).toEqual([])
})

test('a broker starts while its database is away, and shows that over HTTP with no password', async () => {
  const url = await absentDatabase()
  const broker = await serve({ captures: [{ name: 'c', url, tables: 't' }] })
  const failing = { name: 'c', state: 'failing', error: expect.stringContaining('ECONNREFUSED') }
  await eventually(async () => expect((await ask(broker, '/v1/captures')).body).toMatchObject([failing]))
  const answers = [
    await ask(broker, '/v1/captures'),
    await post(broker, '/v1/captures', JSON.stringify({ name: 'c', url, tables: 'other' })),
    await post(broker, '/v1/sinks', JSON.stringify({ name: 's', url, table: 't', types: 'e' })),
    await post(broker, '/v1/sinks', JSON.stringify({ name: 's', url, table: 't', types: 's.dead' })),
    await ask(broker, '/v1/captures/absent', { method: 'DELETE' }),
  ]
  expect(answers.map(({ status }) => status)).toEqual([200, 409, 503, 400, 404])
  expect(JSON.stringify(answers)).not.toContain('s3cret')
  expect(await (await fetch(`${broker.httpUrl}/metrics`)).text()).toContain('covercast_captures{state="failing"} 1')
  expect((await ask(broker, '/v1/captures/c?force=true', { method: 'DELETE' })).status).toBe(204)
})
