import { afterAll, beforeAll, expect, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'
import { covercast } from '../cli/command.js'
import { newFolder } from '../cli/scratch.js'
import { ask, dial, eventually, newNetwork, post, receiver } from '../gateways/http-harness.js'
import { lasting, lineOf, rawDevice } from '../gateways/mqtt/devices.js'
import { HOUR, onMachine, skipTime } from '../security/network.js'
import { gathered, serveOn } from './brokers.js'
import { Cluster } from './cluster.js'

let cluster: Cluster
beforeAll(async () => {
  cluster = await Cluster.create()
})
afterAll(() => cluster.remove())

const newStore = async () => cluster.url(await cluster.createDatabase())
const takenOverBy = (broker) => eventually(() => expect(broker.isStandby).toBe(false))

test('a standby says what it is, and the active broker lists it', async () => {
  const store = await newStore()
  const [first, second] = [await serveOn(store), await serveOn(store, { advertise: 'localhost:1' })]
  expect([first.isStandby, second.isStandby, second.name]).toEqual([false, true, first.name])
  const standing = expect.stringContaining(`standing by for the one at ${first.address}`)
  expect(await ask(second, '/healthz')).toEqual({ status: 200, body: { status: 'standby' } })
  expect(await ask(second, '/readyz')).toEqual({ status: 503, body: { code: 'standby', message: standing } })
  expect((await post(second, '/v1/events/t', '1')).status).toBe(503)
  await expect(connect(second.address)).rejects.toMatchObject({ message: standing })
  const client = await dial(first)
  const listed = (standbys) =>
    eventually(async () => expect((await client.status()).store).toEqual({ replication: 'none', standbys }))
  await listed(['localhost:1'])
  expect(await (await fetch(`${first.httpUrl}/metrics`)).text()).toMatch(/^covercast_store_synchronous\S* 0$/m)
  await second.stop()
  await listed([])
})

test('a clean stop hands over webhooks, MQTT sessions and the memory of ids, on the same ports', async () => {
  const store = await newStore()
  const [first, second] = [await serveOn(store, { mqtt: '127.0.0.1:0' }), await serveOn(store, { mqtt: '127.0.0.1:0' })]
  const { httpUrl } = second
  let status = 503
  const target = await receiver(() => status)
  const client = await dial({ address: [first.address, second.address] })
  await client.webhooks.add({ name: 'w', url: target.url, types: 't', backoff: 50, maxTries: 1000 })
  const pump = await rawDevice(first, lasting('pump'))
  await pump.subscribe('t/#')
  await pump.leave()
  await client.publish('t', 1, { id: 'once' })

  await first.stop()
  expect(
    await cluster.query(
      `SELECT FROM covercast.leases WHERE holder IS NOT NULL AND address = '${first.address}'`,
      store.split('/').at(-1),
    ),
  ).toEqual([])
  target.requests.length = 0
  status = 204
  await client.publish('t', 1, { id: 'once' })
  await client.publish('t', 2)
  await takenOverBy(second)
  await eventually(() => expect(target.bodies().sort()).toEqual(['1', '2']))
  const back = await rawDevice(second, lasting('pump'))
  expect([lineOf(await back.next()), lineOf(await back.next())]).toEqual(['t 1', 't 2'])
  expect([second.httpUrl, (await ask(second, '/readyz')).status]).toEqual([httpUrl, 200])
})

test('what is reloaded into a standby holds when it takes over', async () => {
  const store = await newStore()
  const [first, second] = [await serveOn(store), await serveOn(store)]
  const peer = await serveOn(store, { name: 'peer' })
  const next = { store, listen: '127.0.0.1:0', name: 'a', peers: [peer.address, first.address], linkTimeout: '9s' }
  expect(await second.reload(next)).toEqual(['linkTimeout'])
  await first.stop()
  await takenOverBy(second)
  const client = await dial(second)
  await eventually(async () => expect((await client.status()).brokers).toEqual(['a', 'peer']))
})

test('brokers that all list the same peers show no link to a standby', async () => {
  const store = await newStore()
  const [first, second] = [await serveOn(store), await serveOn(store)]
  const peers = [first.address, second.address]
  await first.reload({ store, listen: '127.0.0.1:0', name: 'a', peers })
  const other = await serveOn(store, { name: 'b', peers })
  for (const [client, name] of [
    [await dial(first), 'b'],
    [await dial(other), 'a'],
  ])
    await eventually(async () => expect((await client.status()).links).toMatchObject([{ name, up: true }]))
})

test('in a network, a standby on another machine takes the same invitation, and knows what is revoked', async () => {
  const store = await newStore()
  const network = await newNetwork()
  const [join, invitation] = [await network.invite('broker', 'a'), await network.invite('client', 'alice')]
  const first = await serveOn(store, { join })
  const [alice, token] = [await dial(first, { invitation }), await network.token('pump')]
  const alicesHome = process.env.COVERCAST_HOME
  await network.revoke('pump', first)

  onMachine()
  skipTime(2 * HOUR)
  await expect(serveOn(store)).rejects.toThrow('belongs to a network')
  const second = await serveOn(store, { join })
  await eventually(async () => expect((await alice.status()).store.standbys).toEqual([second.address]))
  onMachine(alicesHome)
  const again = await dial(first, { invitation })
  await again.status()
  await first.stop()
  await again.publish('t', 1)
  await takenOverBy(second)
  const refused = await post(second, '/v1/events/t', '1', undefined, { authorization: `Bearer ${token}` })
  expect(refused).toMatchObject({ status: 401, body: { message: expect.stringContaining('revoked') } })
})

test('a full disk refuses publishes and serves reads, and then recovers', async () => {
  const database = await cluster.createDatabase()
  const broker = await serveOn(cluster.url(database))
  const client = await dial(broker)
  await client.publish('t', 1)
  await cluster.query(
    `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE TRIGGER no_room BEFORE INSERT ON covercast.batches FOR EACH ROW EXECUTE FUNCTION no_room()`,
    database,
  )
  await expect(client.publish('t', 2)).rejects.toMatchObject({ code: 'disk_full' })
  expect((await post(broker, '/v1/events/t', '2')).status).toBe(507)
  const got = gathered(await client.subscribe('t', '', { since: 'start' }))
  await eventually(() => expect(got).toEqual([1]))
  await cluster.query('DROP TRIGGER no_room ON covercast.batches', database)
  await client.publish('t', 3)
  await eventually(() => expect(got).toEqual([1, 3]))
})

test('a data folder moves to PostgreSQL, and a backup from there opens as a data folder', async () => {
  const [store, dataDir, copy] = [await newStore(), newFolder(), newFolder()]
  const large = 'x'.repeat(900_000)
  const events = [1, ...Array(6).fill(large)]
  async function visit(options, work) {
    const broker = await startBroker({ listen: '127.0.0.1:0', http: false, ...options })
    const client = await connect(broker.address)
    const got = gathered(await client.subscribe(['t', 'u'], '', { since: 'start' }))
    await work(client)
    await eventually(() => expect(got).toEqual(events))
    await client.close()
    await broker.stop()
    return broker.name
  }
  await visit({ dataDir, name: 'site' }, (client) =>
    Promise.all(events.map((data, at) => client.publish(at % 2 ? 't' : 'u', data, { id: `e${at}` }))),
  )
  expect(await covercast(['restore', dataDir, '--store', store])).toMatchObject({ status: 0 })
  const name = await visit({ store }, async (client) => {
    await client.publish('u', 1, { id: 'e0' })
    await client.publish('t', 2)
    events.push(2)
    await client.backup(copy)
    expect((await covercast(['restore', dataDir, '--store', store, '--replace'])).stderr).toMatch('is running')
  })
  expect([name, await visit({ dataDir: copy }, () => {})]).toEqual(['site', 'site'])
  expect((await covercast(['restore', dataDir], '', { COVERCAST_STORE: store })).stderr).toMatch('--replace')
  await covercast(['restore', dataDir, '--store', store, '--replace'])
  events.pop()
  await visit({ store }, () => {})
})

test.each(['postgres://ann:s3cret@127.0.0.1:1/db', 'postgres://ann:s3cret/x@localhost/db', 'password=s3cret'])(
  'no error about the store %s shows its password',
  async (store) => {
    const { message } = await serveOn(store).catch((error) => error)
    expect(message).toMatch('postgres://')
    expect(message).not.toMatch('s3cret')
  },
)
