import { expect, test, vi } from 'vitest'
import { connect } from '../../src/index.js'
import { LEASE_EXPIRED } from '../../src/storage/postgres/lease.js'
import { BrokerProcess } from '../faults/broker-process.js'
import { gathered, serveOn } from './brokers.js'
import { Cluster } from './cluster.js'

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 })

/** A broker and its client, on a primary with a replica of the kind given, if any. */
async function scene({ onTestFinished }, replication?: { synchronous: boolean }) {
  const primary = await Cluster.create()
  const replica = replication && (await primary.replica(replication))
  onTestFinished(async () => void (await Promise.all([primary.remove(), replica?.remove()])))
  const broker = await serveOn(primary.url('postgres', ...(replica ? [replica] : [])), {}, onTestFinished)
  const client = await connect(broker.address)
  onTestFinished(() => client.close())
  const replicates = (how) => eventually(async () => expect((await client.status()).store.replication).toBe(how))
  return { primary, replica, broker, client, replicates }
}

test.concurrent('while the database is away publishes wait, or fail with the cause', async (context) => {
  const { primary, broker, client } = await scene(context)
  const impatient = await connect(broker.address, { offlineMs: 1000 })
  const got = gathered(await client.subscribe('t'))
  await client.publish('t', 1)
  await primary.stop()
  const waiting = client.publish('t', 2)
  const overHttp = fetch(`${broker.httpUrl}/v1/events/u`, {
    method: 'POST',
    body: '1',
    headers: { 'content-type': 'application/json' },
  })
  const refusals = [{ code: 'uncertain', reason: expect.stringContaining('The database is away') }]
  expect([(await overHttp).status, await (await overHttp).json()]).toMatchObject([503, { refusals }])
  await eventually(() => expect(impatient.publish('u', 1)).rejects.toThrow(/waiting for its database.*ECONNREFUSED/))
  await impatient.close()
  await primary.start()
  await waiting
  await client.publish('t', 3)
  await eventually(() => expect(got).toEqual([1, 2, 3]))
})

test.concurrent('nothing is acknowledged or delivered until the synchronous replica has it', async (context) => {
  const { primary, replica, broker, client, replicates } = await scene(context, { synchronous: true })
  await replicates('synchronous')
  const news = gathered(await client.subscribe('$sys.store', "change = 'replication'"))
  const got = gathered(await client.subscribe('t'))
  await client.publish('t', 1)
  await replica.stop()
  const acknowledged = vi.fn()
  const waiting = client.publish('t', 2).then(acknowledged)
  await replicates('waiting')
  expect((await fetch(`${broker.httpUrl}/readyz`)).status).toBe(503)

  // Either way of ending the wait leaves the commit visible on the primary alone.
  const waiters = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
  for (const ending of ['pg_cancel_backend', 'pg_terminate_backend']) {
    const [{ pid }] = await primary.query(`SELECT pid, ${ending}(pid) ${waiters}`)
    await eventually(async () => expect(await primary.query(`SELECT ${waiters} AND pid <> ${pid}`)).toHaveLength(1))
  }
  const replayed = gathered(await client.subscribe('t', '', { since: 'start' }))
  await eventually(() => expect(replayed).toEqual([1]))
  expect([got, acknowledged.mock.calls]).toEqual([[1], []])

  await replica.start()
  await waiting
  await eventually(() => expect([got, replayed]).toEqual(Array(2).fill([1, 2])))
  await eventually(() => expect(news.map(({ replication }) => replication)).toEqual(['waiting', 'synchronous']))
})

test.concurrent('an asynchronous replica that is promoted with less shows as a gap', async (context) => {
  const { primary, replica, client, replicates } = await scene(context, { synchronous: false })
  await replicates('asynchronous')
  const gaps = []
  const got = gathered(await client.subscribe('t', '', { onGap: (gap) => gaps.push(gap) }))
  await client.publish('t', 1)
  const commits = (cluster) => cluster.query('SELECT commits FROM covercast.logs')
  await eventually(async () => expect(await commits(replica)).toEqual(await commits(primary)))
  await replica.stop()
  await client.publish('t', 2)
  await eventually(() => expect(got).toEqual([1, 2]))
  await primary.kill()
  await replica.start()
  await replica.promote()
  await client.publish('t', 3)
  await eventually(() => expect(got).toEqual([1, 2, 3]))
  expect(gaps).toMatchObject([{ source: 'a', reason: 'restored' }])
})

test.concurrent('a primary that freezes is left for its promoted replica', async (context) => {
  const { primary, replica, client } = await scene(context, { synchronous: true })
  const got = gathered(await client.subscribe('t'))
  await client.publish('t', 1)
  primary.freeze()
  const waiting = client.publish('t', 2)
  await replica.promote()
  await waiting
  await client.publish('t', 3)
  await eventually(() => expect(got).toEqual([1, 2, 3]))
})

test.concurrent('with no standby, a broker carries on after a freeze that outlasts its lease', async ({
  onTestFinished,
}) => {
  const cluster = await Cluster.create()
  const broker = new BrokerProcess('a', cluster.url())
  onTestFinished(() => broker.kill().then(() => cluster.remove()))
  await broker.start()
  const client = await connect(broker.address)
  const got = gathered(await client.subscribe('t'))
  broker.freeze()
  const waiting = client.publish('t', 1)
  await eventually(async () =>
    expect(await cluster.query(`SELECT FROM covercast.leases WHERE ${LEASE_EXPIRED}`)).toHaveLength(1),
  )
  broker.thaw()
  await waiting
  await eventually(() => expect(got).toEqual([1]))
  await client.close()
  expect(broker.printed).not.toMatch('given up')
})
