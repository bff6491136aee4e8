import assert from 'node:assert/strict'
import { type Broker, type Client, connect, startBroker } from '../../src/index.js'
import { BrokerProcess } from '../faults/broker-process.js'
import { Load, until } from '../faults/load.js'
import { Cluster } from './cluster.js'

export type Outage = 'stop' | 'kill' | 'freeze' | 'database'

const WINDOW_ROWS = 170
const SUMS = `CREATE QUERY sums AS
  SELECT min(n) AS low, sum(n) AS total FROM TUMBLE(readings, $time, ${WINDOW_ROWS} ROWS) GROUP BY window_start`

interface Scene {
  primary: Cluster
  replica?: Cluster
  first: BrokerProcess
  second: BrokerProcess
}

/**
 * Strikes a broker on PostgreSQL, or its database, under load. Its clients, its peer and its leaf are given only the
 * first broker's address. Throws if an event or a query's result is lost, repeated or changed, and returns how long it
 * took for a new event to reach them all.
 */
export async function surviveTakeover(outage: Outage): Promise<number> {
  const primary = await Cluster.create()
  const replica = outage === 'database' ? await primary.replica() : undefined
  const url = replica ? primary.url('postgres', replica) : primary.url()
  const [first, second] = [new BrokerProcess('a', url), new BrokerProcess('a', url)]
  const brokers: Broker[] = []
  const clients: Client[] = []
  const load = new Load()
  try {
    await first.start()
    await second.start()
    for (const link of [{ peers: first.address }, { hub: first.address }])
      brokers.push(await startBroker({ memory: true, listen: '127.0.0.1:0', http: false, ...link }))
    const publisher = await connect(first.address)
    await until(async () => (await publisher.status()).store!.standbys.length > 0, 'the standby to be listed')
    for (const { address } of [first, ...brokers]) clients.push(await connect(address))
    const [member, atPeer, atLeaf] = clients as [Client, Client, Client]
    clients.push(publisher)
    await publisher.queries.apply(SUMS)
    const sums = gathered<{ low: number; total: number }>(await atPeer.subscribe('sums'))
    const readers = [await atLeaf.subscribe('readings'), await member.subscribe('readings', '', { durable: 'audit' })]
    const streams = readers.map((reader) => gathered<{ n: number }>(reader))
    const flowing = async (): Promise<void> => {
      const mark = load.published
      await load.flowing()
      await until(() => streams.every((stream) => stream.length > mark), 'the other readers to go on')
    }
    await load.start(publisher, atPeer)
    await until(() => sums.length > 20, 'the query to have run for a while')

    const struckAtMs = performance.now()
    await strike(outage, { primary, replica, first, second })
    await flowing()
    const resumeMs = performance.now() - struckAtMs
    if (outage === 'freeze') await thaw(first, publisher)
    await flowing()

    await load.finish()
    await until(() => streams.every(({ length }) => length >= load.published), 'the other readers to finish')
    for (const stream of streams) assert(stream.length === load.published && stream.every(({ n }, at) => n === at))
    await checkSums(sums, load.published)
    await Promise.all(clients.map((client) => client.close()))
    return resumeMs
  } finally {
    load.pause()
    await Promise.all([first.kill(), second.kill(), ...brokers.map((broker) => broker.stop())])
    await Promise.all([primary.remove(), replica?.remove()])
  }
}

export function gathered<Data>(events: AsyncIterable<{ data: unknown }>): Data[] {
  const all: Data[] = []
  void (async () => {
    for await (const { data } of events) all.push(data as Data)
  })()
  return all
}

async function strike(outage: Outage, { primary, replica, first }: Scene): Promise<void> {
  if (outage !== 'database') return first[outage]()
  await primary.kill()
  await replica!.promote()
}

/** The former owner must become the standby, and leave the new owner's links alone. */
async function thaw(first: BrokerProcess, client: Client): Promise<void> {
  const news = gathered(await client.subscribe('$sys.link', 'up = false'))
  first.thaw()
  await until(async () => (await client.status()).store!.standbys.includes(first.address), 'it to stand by')
  assert.deepEqual(news, [])
}

async function checkSums(sums: unknown[], published: number): Promise<void> {
  const rows = WINDOW_ROWS
  const expected = Array.from({ length: Math.floor(published / rows) }, (_, at) => ({
    low: at * rows,
    total: at * rows * rows + (rows * (rows - 1)) / 2,
  }))
  await until(() => sums.length >= expected.length, 'the last results')
  assert.deepEqual(sums, expected)
}
