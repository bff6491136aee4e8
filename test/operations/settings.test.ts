import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { checkedSettings } from '../../src/app/settings/settings.js'
import { layeredSettings } from '../../src/cli/config/layers.js'
import { saved } from '../cli/scratch.js'
import { dial, eventually, serve } from '../gateways/http-harness.js'
import { simulate } from '../simulator/simulation.js'
import { addressOf } from '../simulator/site.js'

test.each([
  [{ lisen: 'x' }, 'there is no "lisen"; did you mean "listen"?'],
  [{ data: 'x' }, 'did you mean "dataDir"?'],
  [{ maxAge: '1d' }, 'did you mean "retention.maxAge"?'],
  [{ tls: { cert: 'c', key: 'k', kay: 'k' } }, '"tls.kay"; did you mean "key"?'],
  [{ retention: { types: { t: { max_size: '1MB' } } } }, '"retention.types.t.max_size"; did you mean "maxSize"?'],
  [{ tls: { authority: 'x' } }, 'the choices are cert, key'],
  [{ constructor: 1, nmae: 'a' }, /"constructor".*\n.*"nmae"/],
  [{ retention: { maxTotalSize: 500 } }, 'retention.maxTotalSize: expected a size above zero with its unit'],
  [{ linkTimeout: 20 }, 'linkTimeout: give a duration with its unit'],
])('the settings %j are refused', (settings, message) => {
  expect(() => checkedSettings(settings)).toThrow(message)
})

test('flags override the environment, which overrides the file, key by key', async () => {
  const yaml =
    'name: f\nlisten: f:1\ndataDir: d\nqueries: q.sql\npeers:\ntls: {cert: c, key: k}\nretention: {maxAge: 1d, maxSize: 1MB}'
  const config = saved('covercast.yaml', `\ufeff${yaml.replaceAll('\n', '\r\n')}`)
  const variables = {
    NAME: '007',
    LISTEN: 'e:1',
    MEMORY: 'true',
    HTTP: 'false',
    PEERS: 'a:1, b:1',
    LOG: '',
    CONTEXT: 'main/admin',
  }
  for (const [name, text] of Object.entries({ ...variables, RETENTION_MAX_AGE: '2h', RETENTION_MAX_EVENTS: '5' }))
    vi.stubEnv(`COVERCAST_${name}`, text)
  expect(await layeredSettings({ config, listen: 'g:1', tlsKey: 'other' })).toEqual({
    ...{ name: '007', listen: 'g:1', memory: true, http: false, peers: ['a:1', 'b:1'], log: 'info' },
    queries: join(dirname(config), 'q.sql'),
    tls: { cert: join(dirname(config), 'c'), key: 'other' },
    retention: { maxAge: '2h', maxSize: '1MB', maxEvents: 5 },
  })
})

describe('a reload', () => {
  const upLinks = (site) => site.status().links.flatMap(({ name, up }) => (up ? name : []))

  test('dials new peers, hangs up on old ones, and loses no event', async () => {
    const net = await simulate('a - b - c, d')
    const reader = await net.c.subscribe('t')
    const relink = (site, ...peers) => site.node.links.dialler.relink(peers.map(addressOf), [])
    await net.a.publish('t', 1)
    for (const [site, ...peers] of [
      [net.a, 'a', 'd'],
      [net.b, 'c'],
      [net.d, 'c'],
    ])
      relink(site, ...peers)
    await net.a.publish('t', 2)
    await net.settle()
    expect([upLinks(net.a), reader.data]).toEqual([['d'], [1, 2]])
  })

  test('moves a leaf only if its hub is no longer listed, and never makes it a peer', async () => {
    const net = await simulate('x > a, a - b')
    const relink = (peers, hubs) => net.x.node.links.dialler.relink(peers.map(addressOf), hubs.map(addressOf))
    expect([relink(['b'], []), relink([], ['b', 'a'])]).toEqual([false, true])
    await net.settle()
    expect(upLinks(net.x)).toEqual(['a'])
    relink([], ['b'])
    await net.settle()
    expect(upLinks(net.x)).toEqual(['b'])
  })

  test('applies the query files again, names what needs a restart, and changes nothing if one is wrong', async () => {
    const path = saved('q.sql', 'CREATE QUERY hot AS SELECT * FROM t WHERE v > 1')
    const settings = { memory: true, listen: '127.0.0.1:0', http: false, queries: [path] }
    const [broker, other] = [await serve(settings), await serve({ http: false })]
    const client = await dial(broker)
    expect((await client.queries.show('hot')).sql).toContain('v > 1')
    writeFileSync(path, 'CREATE QUERY hot AS SELECT nope(v) FROM t')
    await expect(broker.reload({ ...settings, peers: [other.address] })).rejects.toThrow(/q\.sql: .*nope/s)
    await expect(serve(settings)).rejects.toThrow(/q\.sql: .*nope/s)
    expect((await client.status()).links).toEqual([])
    writeFileSync(path, 'CREATE QUERY hot AS SELECT * FROM t WHERE v > 2')
    expect(await broker.reload({ ...settings, peers: [other.address], linkTimeout: '9s' })).toEqual(['linkTimeout'])
    expect((await client.queries.show('hot')).sql).toContain('v > 2')
    await eventually(async () => expect((await client.status()).brokers).toHaveLength(2))
  })
})
