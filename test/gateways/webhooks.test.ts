import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { newFolder } from '../cli/scratch.js'
import { dial, eventually, newNetwork, receiver, serve } from './http-harness.js'

const firstOf = async (subscription) => (await subscription[Symbol.asyncIterator]().next()).value

test('matching events are posted in order, unchanged and signed', async () => {
  const a = await serve({ name: 'a' })
  const [atA, atB] = [await dial(a), await dial(await serve({ peers: [a.address] }))]
  const target = await receiver()
  const url = target.url.replace('//', '//me:hush@')
  const { secret } = await atA.webhooks.add({ name: 'w', url, types: 't', filter: 'v > 1' })
  const bodies = ['{"v":1}', '{ "v": 2.0, "é": 12345678901234567890 }', '{"v":3}', '{"v":4}']
  await Promise.all(bodies.map((json) => atB.publishJson('t', json)))
  await eventually(() => expect(target.bodies()).toEqual(bodies.slice(1)))
  for (const { body, headers } of target.requests) expect(new Webhook(secret).verify(body, headers)).toHaveProperty('v')
  expect(new Set(target.requests.map(({ headers }) => headers['webhook-id'])).size).toBe(3)
  expect(target.requests[0].headers.authorization).toBe(`Basic ${btoa('me:hush')}`)
  await eventually(async () => expect(await atB.webhooks.list()).toMatchObject([{ host: 'a', lag: 0, delivered: 3 }]))
  expect(JSON.stringify(await atB.webhooks.list())).not.toMatch(/hush|whsec/)
  await expect(atB.webhooks.add({ name: 'w', url, types: 't' })).rejects.toThrow('already')
  await atB.webhooks.remove('w')
  expect([await atA.webhooks.list(), await atA.durables.list()]).toEqual([[], []])
  await expect(atB.webhooks.remove('w')).rejects.toThrow('no webhook "w"')
})

test('an error, a redirect and a silence are tried again under one id, and end as a dead letter', async () => {
  const client = await dial(await serve())
  const answers = [500, 307, undefined]
  const target = await receiver(({ body }, response) => {
    response.setHeader('location', '/elsewhere')
    return body === '"bad"' ? answers.shift() : 200
  })
  const dead = await client.subscribe('w.dead')
  const news = await client.subscribe('$sys.webhook')
  await client.webhooks.add({ name: 'w', url: target.url, types: 't', maxTries: 3, backoff: 1, timeout: 1000 })
  await Promise.all([client.publish('t', 'bad'), client.publish('t', 'good')])
  expect((await firstOf(dead)).data).toBe('bad')
  expect((await firstOf(news)).data.message).toContain('status 500')
  const tries = target.requests.filter(({ body }) => body === '"bad"')
  expect(tries.map(({ path, headers }) => path + headers['webhook-id'])).toEqual(
    Array(3).fill(`/hook${tries[0].headers['webhook-id']}`),
  )
  expect(target.bodies()).toContain('"good"')
})

test('a webhook, and what it owes, survive a restart; a removed one does not', async () => {
  const dataDir = newFolder()
  let status = 503
  const target = await receiver(() => status)
  const first = await serve({ dataDir })
  const client = await dial(first)
  const { secret } = await client.webhooks.add({ name: 'w', url: target.url, types: 't', envelope: true })
  await client.webhooks.add({ name: 'gone', url: target.url, types: 'u' })
  await client.webhooks.remove('gone')
  await client.publish('t', 1, { subject: 's' })
  await eventually(async () => expect(await client.webhooks.list()).toMatchObject([{ error: 'status 503', lag: 1 }]))
  await client.close()
  await first.stop()
  status = 200
  const again = await dial(await serve({ dataDir }))
  await eventually(async () => expect(await again.webhooks.list()).toMatchObject([{ name: 'w', delivered: 1, lag: 0 }]))
  const { body, headers } = target.requests.at(-1)
  expect(new Webhook(secret).verify(body, headers)).toMatchObject({ type: 't', subject: 's', data: 1 })
  expect(headers['webhook-id']).toBe(target.requests[0].headers['webhook-id'])
})

test('no more requests are under way than the concurrency', async () => {
  const client = await dial(await serve())
  const held = []
  const target = await receiver((_, response) => void held.push(response))
  await client.webhooks.add({ name: 'w', url: target.url, types: 't', concurrency: 3 })
  await Promise.all([1, 2, 3, 4].map((n) => client.publish('t', n)))
  await eventually(() => expect(held).toHaveLength(3))
  expect(await client.durables.list()).toMatchObject([{ unacknowledged: 3, lag: 4 }])
  for (const response of held.splice(0)) response.end()
  await eventually(() => expect(held).toHaveLength(1))
  held[0].end()
})

test('a bad webhook is refused, and leaves nothing behind', async () => {
  const client = await dial(await serve())
  const sound = { name: 'w', url: (await receiver()).url, types: 't' }
  await expect(client.webhooks.add({ ...sound, url: 'ftp://127.0.0.1/' })).rejects.toThrow('http://')
  await expect(client.webhooks.add({ ...sound, filter: 'v >' })).rejects.toThrow('column')
  await expect(client.webhooks.add({ ...sound, secret: 'short' })).rejects.toThrow('whsec_')
  await expect(client.webhooks.add({ ...sound, types: '*', maxTries: 3 })).rejects.toThrow('its own dead letters')
  await client.webhooks.add({ ...sound, types: '*' })
  expect(await client.webhooks.list()).toMatchObject([{ name: 'w', types: ['*'] }])
})

test('in a network only an administrator has to do with webhooks', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const admin = await dial(broker)
  const rights = { subscribe: [{ type: '*', filter: '' }], publish: [{ type: '*', filter: '' }], queries: true }
  const user = await dial(broker, { invitation: await net.invite('client', 'user', { rights }) })
  const target = await receiver()
  const options = { name: 'w', url: target.url, types: 't' }
  await expect(user.webhooks.add(options)).rejects.toThrow('administrators')
  await admin.webhooks.add(options)
  await expect(user.webhooks.list()).rejects.toThrow('administrators')
  await expect(user.webhooks.remove('w')).rejects.toThrow('administrators')
  await expect(user.durables.remove('webhook:w')).rejects.toThrow('another grant')
  await user.publish('t', 1)
  await eventually(() => expect(target.bodies()).toEqual(['1']))
})

test("a webhook at a leaf gets what the leaf's grant allows", async () => {
  const net = await newNetwork()
  const hub = await serve({ join: await net.invite('broker', 'hub') })
  const rights = { subscribe: [{ type: 't', filter: 'v > 1' }], publish: [{ type: 'w.dead', filter: '' }] }
  const leaf = await serve({ join: await net.invite('leaf', 'north', { rights }), hub: hub.address })
  const invitation = await net.invite('client', 'ops')
  const [atHub, atLeaf] = [await dial(hub, { invitation }), await dial(leaf, { invitation })]
  const target = await receiver()
  await atLeaf.webhooks.add({ name: 'w', url: target.url, types: 't' })
  await Promise.all([atHub.publish('t', { v: 1 }), atHub.publish('t', { v: 2 })])
  await eventually(() => expect(target.bodies()).toEqual(['{"v":2}']))
  expect(await atHub.webhooks.list()).toMatchObject([{ host: 'north', url: target.url }])
  await atHub.webhooks.remove('w')
  expect(await atLeaf.webhooks.list()).toEqual([])
})

test('a webhook posts nothing more once the grant that made it is revoked', async () => {
  const net = await newNetwork()
  const broker = await serve({ join: await net.invite('broker', 'a') })
  const admin = await dial(broker)
  const leaver = await dial(broker, { invitation: await net.invite('client', 'leaver') })
  const target = await receiver()
  await leaver.webhooks.add({ name: 'w', url: target.url, types: 't' })
  await admin.publish('t', 1)
  await eventually(() => expect(target.bodies()).toEqual(['1']))
  await net.revoke('leaver', broker)
  await admin.publish('t', 2)
  await eventually(async () =>
    expect(await admin.webhooks.list()).toMatchObject([{ lag: 1, error: expect.stringContaining('revoked') }]),
  )
  expect(target.bodies()).toEqual(['1'])
})
