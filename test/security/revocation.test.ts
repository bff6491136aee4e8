import { expect, test } from 'vitest'
import { encodeFrame } from '../../src/protocol/frame.js'
import { statements } from '../../src/security/grants.js'
import { newKeyPair } from '../../src/security/signing.js'
import { closedLater, dial, eventually, HOUR, newNetwork, onMachine, serve, skipTime } from './network.js'

const refused = (message) => ({ code: 'unauthorized', message: expect.stringMatching(message) })
const next = (subscription) => subscription[Symbol.asyncIterator]().next()
const isUp = (node) => node.status().links[0].up

test('a revocation crosses the network and ends all that the client was doing', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const b = await serve({ join: await network.invite('broker', 'b'), peers: a.address })
  const leaf = await serve({ join: await network.invite('leaf', 'north'), hub: b.address })
  const acts = await (await dial(a, { context: 'main/a' })).subscribe('$sys.grant', "act = 'revoked'")
  const alice = await dial(leaf, { invitation: await network.invite('client', 'alice') })
  const pump = await closedLater(b.connectLocal({ token: await network.token('pump') }))
  const kinds = [{}, { durable: 'd' }, { slow: 'latest' }]
  const subscriptions = await Promise.all(kinds.map((options) => alice.subscribe('t', '', options)))

  await network.revoke('alice', a)
  const revoked = refused('"alice" has been revoked')
  expect(await alice.ended).toMatchObject(revoked)
  for (const subscription of subscriptions) await expect(next(subscription)).rejects.toMatchObject(revoked)
  for (const call of [() => alice.publish('t', 1), () => alice.subscribe('t'), () => alice.status()]) {
    await expect(call()).rejects.toMatchObject(revoked)
  }
  expect((await next(acts)).value.data).toMatchObject({ broker: 'a', name: 'alice' })

  await pump.publish('t', 1)
  await network.revoke('pump', a)
  expect(await pump.ended).toMatchObject(refused('revoked'))
})

test('a broker that was offline hears of it, and remembers with nothing but memory for a store', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const join = await network.invite('broker', 'b')
  const token = await network.token('pump')
  await (await serve({ join, peers: a.address })).stop()
  await network.revoke('pump', a)

  const b = await serve({ join, peers: a.address })
  await eventually(() => expect(closedLater(b.connectLocal({ token }))).rejects.toMatchObject(refused('revoked')))
  await b.stop()
  await expect((await serve({ join })).connectLocal({ token })).rejects.toMatchObject(refused('revoked'))
})

test('a revoked broker loses its links and its clients, and does not start again', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const join = await network.invite('broker', 'b')
  const b = await serve({ join, peers: a.address })
  const alice = await dial({ address: [b.address, a.address] }, { invitation: await network.invite('client', 'alice') })
  await network.revoke('b', a)
  await eventually(async () => expect((await alice.status()).name).toBe('a'))
  await eventually(() =>
    expect(b.status().links[0]).toMatchObject({ up: false, error: expect.stringMatching('revoked') }),
  )
  await b.stop()
  await expect(serve({ join })).rejects.toThrow('revoked')
})

test('a client invited after a broker was revoked does not trust it, though the broker has not heard', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const b = await serve({ join: await network.invite('broker', 'b') })
  await network.revoke('b', a)
  const connecting = dial(b, { invitation: await network.invite('client', 'alice') })
  await expect(connecting).rejects.toMatchObject({ code: 'untrusted', message: expect.stringMatching('revoked') })
})

test('expiry ends sessions and links, and a renewal brings them back with no new file', async () => {
  const network = await newNetwork()
  const soon = { expiresAt: Date.now() + 2 * HOUR }
  const a = await serve({ join: await network.invite('broker', 'a') })
  const leaf = await serve({ join: await network.invite('leaf', 'north', soon), hub: a.address })
  const invitation = await network.invite('client', 'alice', soon)
  const alice = await dial(a, { invitation })
  const bob = await dial(a, { invitation: await network.invite('client', 'bob', soon) })
  const token = await network.token('pump', soon)
  await network.renew('bob', 5 * HOUR, a)

  skipTime(3 * HOUR)
  expect(await alice.ended).toMatchObject(refused('"alice" expired at'))
  await expect(a.connectLocal({ token })).rejects.toMatchObject(refused('expired'))
  await eventually(() => expect(isUp(leaf)).toBe(false))
  await bob.publish('t', 1)

  for (const name of ['north', 'alice', 'pump']) await network.renew(name, HOUR, a)
  await closedLater(a.connectLocal({ token }))
  await eventually(async () => expect((await (await dial(leaf, { invitation })).status()).name).toBe('north'))
})

test('the only broker can be renewed after it has expired, and shows the renewal to its clients', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a', { expiresAt: Date.now() + 2 * HOUR }) })
  onMachine()
  const invitation = await network.invite('client', 'alice')
  await (await dial(a, { invitation })).close()
  skipTime(3 * HOUR)
  await expect(dial(a, { invitation })).rejects.toThrow('"a" expired')
  await network.renew('a', HOUR, a)
  expect((await (await dial(a, { invitation })).status()).name).toBe('a')
})

test('a leaf can neither forge a statement nor claim an invitation for someone else', async () => {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const leaf = await serve({ join: await network.invite('leaf', 'north'), hub: a.address })
  const key = await newKeyPair()
  const { id } = a.gatekeeper.self
  const [line] = leaf.gatekeeper.lines.keys()
  line.note(encodeFrame({ entries: [{ id, holder: key.x, at: 0 }] }))
  line.note(encodeFrame({ entries: [await statements.sign({ act: 'revoked', id, name: 'a' }, key)] }))
  await eventually(() => expect(leaf.gatekeeper.lines.has(line)).toBe(false))
  expect((await (await dial(a, { context: 'main/a' })).status()).name).toBe('a')
})
