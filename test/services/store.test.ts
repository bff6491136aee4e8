import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { PostgresLease } from '../../src/storage/postgres/lease.js'
import { PostgresStore } from '../../src/storage/postgres/postgres-store.js'
import { SharedLog } from '../../src/storage/postgres/shared-log.js'
import { until } from '../faults/load.js'
import { batch, storeContract, texts } from '../storage/store-contract.js'
import { Cluster } from './cluster.js'
import { faultyLink, sharingPooler } from './faulty-link.js'

let cluster: Cluster
let logs = 0
beforeAll(async () => {
  cluster = await Cluster.create()
})
afterAll(() => cluster.remove())

async function open(name = `log${++logs}`, url = cluster.url()) {
  const log = await SharedLog.open(url, name, '')
  const lease = await log.contend('here:1')
  expect(lease).toBeInstanceOf(PostgresLease)
  const store = await PostgresStore.open(lease)
  onTestFinished(() => store.close().then(() => log.close()))
  return store
}

const held = async (store) => texts(await store.read(0, undefined, 1e9))
const commitsOf = async (name) =>
  (await cluster.query(`SELECT commits FROM covercast.logs WHERE name = '${name}'`))[0].commits
const expireLease = () =>
  cluster.query("UPDATE covercast.leases SET holder = gen_random_uuid(), renewed = '2000-01-01'")

// Each is another log in the same database, so these also show that logs are kept apart.
describe('the PostgreSQL store', () => storeContract(() => open()))

test('an unknown format is refused by name', async () => {
  const database = await cluster.createDatabase()
  await (await open('a', cluster.url(database))).close()
  await cluster.query("UPDATE covercast.format SET version = 'covercast-postgres-9'", database)
  await expect(open('a', cluster.url(database))).rejects.toThrow(
    /format "covercast-postgres-9".*only "covercast-postgres-1"/,
  )
})

test('with no name, it is the only log there is', async () => {
  const url = cluster.url(await cluster.createDatabase())
  const nameGiven = async (name, first) => {
    const log = await SharedLog.open(url, name, first)
    log.close()
    return log.name
  }
  const names = await Promise.all([nameGiven(undefined, 'x'), nameGiven(undefined, 'y')])
  expect(names[0]).toBe(names[1])
  expect(await nameGiven("it's \\", '')).toBe("it's \\")
  await expect(nameGiven(undefined, 'z')).rejects.toThrow(/several brokers' logs.*--name/)
})

test('a role that owns only its schema can keep a log', async () => {
  const database = await cluster.createDatabase()
  await cluster.query('CREATE USER plain; CREATE SCHEMA covercast AUTHORIZATION plain', database)
  const store = await open('a', cluster.url(database).replace('postgres@', 'plain@'))
  await store.commit({ batches: [batch(0, 2)] })
  expect([await held(store), store.lease.status.replication]).toEqual([['0@2'], 'none'])
})

test('a pooler in transaction mode is refused', async () => {
  await expect(open('a', await sharingPooler(cluster))).rejects.toThrow('a pool in session mode')
})

test.each(['request', 'answer'] as const)('a commit whose %s is lost is made exactly once', async (lost) => {
  const link = await faultyLink(cluster)
  const store = await open(lost, link.url)
  await store.commit({ batches: [batch(0, 2)] })
  link.lose(lost, 'doubtful')
  await store.commit({ batches: [batch(0, 4, 'doubtful')] })
  await store.commit({ batches: [batch(0, 6)] })
  expect([link.faults, await commitsOf(lost), await held(store)]).toEqual([1, '3', ['0@2', 'doubtful', '0@6']])
})

test('an owner that stalls in mid-commit, with the log locked, is fenced off and writes nothing', async () => {
  const link = await faultyLink(cluster)
  const former = await open('stalled', link.url)
  await former.commit({ batches: [batch(0, 2)] })
  link.stallBeforeSync('stale')
  const stale = former.commit({ batches: [batch(0, 4, 'stale')] }).catch((error) => error)
  const locked = "SELECT FROM covercast.logs WHERE name = 'stalled' FOR UPDATE SKIP LOCKED"
  await until(async () => (await cluster.query(locked)).length === 0, 'the commit to lock the log')
  await expireLease()
  const next = await open('stalled')
  await next.commit({ batches: [batch(0, 4)] })
  link.resume()
  expect(await stale).toMatchObject({ code: 'uncertain' })
  await expect(former.read(0, undefined, 1000)).rejects.toThrow('given up its log')
  expect(await held(next)).toEqual(['0@2', '0@4'])
})

test('the fence stops a writer that still believes in its lease', async () => {
  const store = await open('fenced')
  await cluster.query("UPDATE covercast.logs SET writer = gen_random_uuid() WHERE name = 'fenced'")
  const changes = [['k', Buffer.from('v')]]
  await expect(store.commit({ batches: [batch(0, 2)], changes })).rejects.toThrow('Another broker has taken over')
  await store.close()
  const next = await open('fenced')
  expect([await held(next), await next.get('k')]).toEqual([[], undefined])
})
