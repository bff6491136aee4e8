import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { dialler } from '../../src/app/dial.js'
import { contextFrom } from '../../src/app/network/contexts.js'
import { checkExposure } from '../../src/app/settings/exposure.js'
import { startBroker } from '../../src/index.js'
import { parseRule } from '../../src/security/authority.js'
import { credentialOf, verifyHello } from '../../src/security/credentials.js'
import { newFolder } from '../cli/scratch.js'
import { closedLater, dial, eventually, HOUR, newNetwork, onMachine, serve, skipTime } from './network.js'

async function oneBroker() {
  const network = await newNetwork()
  const a = await serve({ join: await network.invite('broker', 'a') })
  const home = process.env.COVERCAST_HOME
  onMachine()
  return { network, a, home }
}

function withClaims(jws, changes) {
  const [header, claims, signature] = jws.split('.')
  const changed = { ...JSON.parse(Buffer.from(claims, 'base64url').toString()), ...changes }
  return [header, Buffer.from(JSON.stringify(changed)).toString('base64url'), signature].join('.')
}

const refused = (message) => ({ code: 'unauthorized', message: expect.stringMatching(message) })
const linkError = (node) => node.status().links[0].error

describe('safe by default', () => {
  test('a broker in no network refuses to listen off loopback, and gives the commands', async () => {
    await expect(startBroker({ memory: true, listen: '0.0.0.0:0' })).rejects.toThrow(
      /network init\n.*invite broker NAME\n.*serve --join/,
    )
  })

  test('a gateway off loopback needs a network and TLS', () => {
    const check = (address, options) => () => checkExposure(address, { gateway: 'HTTP', ...options })
    expect(check('127.0.0.1:80', { inNetwork: false })).not.toThrow()
    expect(check('[::]:80', { inNetwork: false, tls: {} })).toThrow('network init')
    expect(check('[::]:80', { inNetwork: true })).toThrow('--tls-cert')
    expect(check('[::]:80', { inNetwork: true, tls: {} })).not.toThrow()
  })

  test('in a network even loopback needs a grant, which the broker’s own user finds among others', async () => {
    const { network, a, home } = await oneBroker()
    await expect(dial(a)).rejects.toMatchObject(refused('covercast join'))
    await expect(a.connectLocal()).rejects.toMatchObject(refused('token is needed'))
    const elsewhere = await (await newNetwork()).invite('client', 'newer')
    for (const each of [home, network.home]) {
      onMachine(each)
      await contextFrom({ invitation: elsewhere })
      expect((await (await dial(a)).status()).name).toBe('a')
    }
  })

  test('a broker in no network serves a user who has contexts, unless one is named', async () => {
    onMachine((await newNetwork()).home)
    const open = await serve({ name: 'open' })
    expect((await (await dial(open)).status()).name).toBe('open')
    await expect(dial(open, { context: 'main/admin' })).rejects.toMatchObject({ code: 'untrusted' })
  })

  test('a data folder that has been in a network starts only in that network', async () => {
    const [other, network] = [await newNetwork(), await newNetwork()]
    const dataDir = newFolder()
    await (await serve({ dataDir, join: await network.invite('broker', 'a') })).stop()
    await expect(serve({ dataDir })).rejects.toThrow('--context main/a')
    await expect(serve({ dataDir, join: await other.invite('broker', 'a') })).rejects.toThrow('another network')
    expect((await serve({ dataDir, context: 'main/a' })).name).toBe('a')
  })

  test('every file of keys is private, and the invitation’s key is not kept', async () => {
    const network = await newNetwork()
    const invitation = await network.invite('broker', 'a')
    await serve({ join: invitation })
    const paths = [network.home, process.env.COVERCAST_HOME].flatMap((home) =>
      readdirSync(home, { recursive: true }).map((name) => join(home, name)),
    )
    const files = paths.filter((path) => statSync(path).isFile())
    expect(files).toHaveLength(5)
    for (const path of paths) expect(statSync(path).mode & 0o077).toBe(0)
    const secret = JSON.parse(readFileSync(invitation, 'utf8')).key.d
    for (const path of files) expect(readFileSync(path, 'utf8')).not.toContain(secret)
  })
})

describe('invitations', () => {
  test('one works once, for its holder alone, and goes on working for it after its time', async () => {
    const { network, a } = await oneBroker()
    const b = await serve({ join: await network.invite('broker', 'b'), peers: a.address })
    const invitation = await network.invite('client', 'alice')
    const alice = onMachine()
    await dial(a, { invitation })
    onMachine()
    await expect(dial(a, { invitation })).rejects.toMatchObject(refused('used by someone else'))
    skipTime(2 * HOUR)
    onMachine(alice)
    await eventually(() => dial(b, { invitation }))
  })

  test('one that has expired is refused, by the broker too', async () => {
    const { network, a } = await oneBroker()
    const [kept, unopened] = [await network.invite('client', 'alice'), await network.invite('client', 'bob')]
    await contextFrom({ invitation: kept })
    skipTime(2 * HOUR)
    for (const invitation of [kept, unopened]) {
      await expect(dial(a, { invitation })).rejects.toMatchObject(refused('expired unused'))
    }
  })

  test('a broker joins one whose own invitation expired long ago', async () => {
    const { network, a } = await oneBroker()
    skipTime(2 * HOUR)
    const b = await serve({ join: await network.invite('broker', 'b'), peers: a.address })
    await eventually(() => expect(b.status().brokers).toEqual(['a', 'b']))
  })

  test('a client that joins at a leaf becomes known at the hub', async () => {
    const { network, a } = await oneBroker()
    const leaf = await serve({ join: await network.invite('leaf', 'north'), hub: a.address })
    const joins = await (await closedLater(a.connectLocal({ token: await network.token('t') }))).subscribe('$sys.grant')
    const invitation = await network.invite('client', 'alice')
    await dial(leaf, { invitation })
    for await (const { data } of joins) if (data.broker === 'a' && data.name === 'alice') break
    skipTime(2 * HOUR)
    expect((await (await dial(a, { invitation })).status()).name).toBe('a')
  })

  test('of two who used one on either side of a partition, the later is cut off when it heals', async () => {
    const { network, a } = await oneBroker()
    const b = await serve({ join: await network.invite('broker', 'b') })
    const invitation = await network.invite('client', 'alice')
    const first = await dial(a, { invitation })
    onMachine()
    const second = await dial(b, { invitation })
    await serve({ join: await network.invite('broker', 'c'), peers: [a.address, b.address] })
    expect(await second.ended).toMatchObject(refused('used by someone else'))
    await first.publish('t', 1)
  })
})

describe('refusals', () => {
  test('foreign, altered, copied and misplaced grants are refused, and reported', async () => {
    const foreign = await newNetwork()
    const { network, a } = await oneBroker()
    const token = await network.token('pump')
    const reports = await (await closedLater(a.connectLocal({ token }))).subscribe('$sys.refused')
    const { membership } = await contextFrom({ invitation: await network.invite('client', 'alice') })
    const showing = (grantFor) => dialler([a.address])(async (identity) => ({ grant: await grantFor(identity) }))
    const altered = { ...membership, grant: withClaims(membership.grant, { kind: 'broker' }) }
    const attempts = [
      ['foreign', async () => dial(a, { invitation: await foreign.invite('client', 'eve') })],
      ['foreign', async () => a.connectLocal({ token: await foreign.token('pump') })],
      ['altered', () => showing((identity) => credentialOf(altered, identity))],
      ['altered', () => a.connectLocal({ token: withClaims(token, { name: 'other' }) })],
      ['altered', () => a.connectLocal({ token: 'nonsense' })],
      // A hello is no secret, so neither it nor its grant may work for anyone else.
      ['misused', () => showing(() => credentialOf(membership, 'another identity'))],
      ['altered', () => a.connectLocal({ token: membership.grant })],
      ['altered', () => showing(() => token)],
    ]
    const events = reports[Symbol.asyncIterator]()
    for (const [reason, attempt] of attempts) {
      await expect(attempt()).rejects.toMatchObject({ code: 'unauthorized' })
      const { value } = await events.next()
      expect(value.data.reason).toBe(reason)
      expect(value.json).not.toContain(token.split('.')[2])
    }
  })

  test('a flood of refusals is thinned', async () => {
    const { a } = await oneBroker()
    const before = a.log.head
    await Promise.allSettled(Array.from({ length: 200 }, () => a.connectLocal({ token: 'nonsense' })))
    await a.stop()
    expect(a.log.head - before).toBeGreaterThan(0)
    expect(a.log.head - before).toBeLessThan(100)
  })

  test.each([
    ['client', { role: 'hub', name: 'x' }],
    ['leaf', { role: 'peer', name: 'x' }],
    ['broker', { role: 'leaf', name: 'x' }],
    ['broker', { role: 'peer', name: 'y' }],
  ])('the %s "x" cannot be %o', async (kind, hello) => {
    const { membership, grant } = await contextFrom({ invitation: await (await newNetwork()).invite(kind, 'x') })
    const checking = verifyHello({ ...hello, grant: await credentialOf(membership, 'id') }, 'id', grant.network)
    await expect(checking).rejects.toMatchObject({ reason: 'misused' })
  })

  test('brokers link with none that is foreign or in no network, whichever dials', async () => {
    const foreign = await newNetwork()
    const { network, a } = await oneBroker()
    const open = await serve({ name: 'open', peers: a.address })
    const stranger = await serve({ join: await foreign.invite('broker', 'x'), peers: a.address })
    const b = await serve({ join: await network.invite('broker', 'b'), peers: open.address })
    await eventually(() => {
      expect(linkError(open)).toMatch('Start that one with --join')
      expect(linkError(stranger)).toMatch('another network')
      expect(linkError(b)).toMatch('belongs to no network')
    })
    expect([a, b].map((node) => node.status().brokers)).toEqual([['a'], ['b']])
  })

  test('a leaf takes another leaf as its hub only if it is named under it', async () => {
    const { network, a } = await oneBroker()
    const north = await serve({ join: await network.invite('leaf', 'north'), hub: a.address })
    const south = await serve({ join: await network.invite('leaf', 'south'), hub: north.address })
    const shed = await serve({ join: await network.invite('leaf', 'north/shed'), hub: north.address })
    const grant = await credentialOf((await contextFrom({ context: 'main/north' })).membership, 'id')
    const admitting = south.gatekeeper.admit({ role: 'hub', name: 'north', grant }, 'id', 'dialled')
    await expect(admitting).rejects.toThrow('must start with "north/"')
    await eventually(() => expect(shed.status().links).toMatchObject([{ name: 'north', up: true }]))
  })
})

test('a right is a type, with or without a filter', () => {
  expect(parseRule('readings')).toEqual({ type: 'readings', filter: '' })
  expect(parseRule(" a b WHERE note = ' where ' ")).toEqual({ type: 'a b', filter: "note = ' where '" })
  for (const text of ['', "readings site = 'x'", 'readings where', 'readings where ']) {
    expect(() => parseRule(text)).toThrow('is not a right')
  }
})
