import { afterAll, afterEach, beforeAll, beforeEach, expect, vi } from 'vitest'
import { connect, startBroker } from '../../dist/src/index.js'
import { newFolder } from '../cli/scratch.js'
import { BrokerProcess } from '../faults/broker-process.js'
import { Cluster } from './cluster.js'

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 })

/** A server for the test file, and for each test an empty database and a broker in this process. */
export function scene(...settings: string[]) {
  const cleanups = []
  const given = {
    cluster: undefined as Cluster,
    database: '',
    url: '',
    broker: undefined,
    client: undefined,
    later: (cleanup) => void cleanups.push(cleanup),
    sql: (text: string) => given.cluster.query(text, given.database),
    async serve(options = {}) {
      const broker = await startBroker({
        memory: !options.dataDir && !options.store,
        listen: '127.0.0.1:0',
        ...options,
      })
      given.later(() => broker.stop())
      return broker
    },
    /** Points `client` at this broker. */
    async use({ address }) {
      const client = await connect(address)
      given.later(() => client.close())
      given.client = client
    },
    /** A broker that can be killed. */
    async useProcess(...flags: string[]) {
      const broker = new BrokerProcess('p', newFolder())
      given.later(() => broker.kill())
      await broker.start(['--no-http', ...flags])
      await given.use(broker)
      return broker
    },
    /** A list that fills with the type's events, from the first. */
    async events(type: string) {
      const events = []
      const subscription = await given.client.subscribe(type, '', { since: 'start' })
      subscription.forEach((event) => void events.push(event)).catch(() => {})
      return events
    },
    hasRows: (query: string, rows) => eventually(async () => expect(await given.sql(query)).toEqual(rows)),
  }
  beforeAll(async () => {
    given.cluster = await Cluster.create('fsync = off', 'max_replication_slots = 40', ...settings)
  })
  afterAll(() => given.cluster.remove())
  beforeEach(async () => {
    given.database = await given.cluster.createDatabase()
    given.url = given.cluster.url(given.database)
    given.broker = await given.serve()
    await given.use(given.broker)
  })
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup()
  })
  return given
}
