import { expect, onTestFinished, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'

/** A broker whose function `toil` takes `eachMs` for each row. */
async function toiling(eachMs) {
  const done = { rows: 0 }
  const toil = (v) => {
    for (const until = performance.now() + eachMs; performance.now() < until; );
    done.rows++
    return v
  }
  const broker = await startBroker({ name: 'a', memory: true, listen: '127.0.0.1:0', functions: { toil } })
  const client = await connect(broker.address)
  onTestFinished(() => client.close().then(() => broker.stop()))
  return { client, done }
}

const firstOf = async (subscription) => (await subscription[Symbol.asyncIterator]().next()).value.data

test('events are routed while a heavy query still has work to do', { timeout: 30_000 }, async () => {
  const { client, done } = await toiling(20)
  await client.queries.apply('CREATE QUERY heavy AS SELECT toil(v) AS v FROM t')
  const pings = await client.subscribe('ping')

  await Promise.all(Array.from({ length: 500 }, (_, v) => client.publish('t', { v })))
  await client.publish('ping', 1)

  expect(await firstOf(pings)).toBe(1)
  expect(done.rows).toBeGreaterThan(0)
  expect(done.rows).toBeLessThan(100)
})

test.each([
  { by: 'silence', lateness: '100ms', laterRows: [] },
  { by: 'a later row', lateness: '1h', laterRows: [{ ts: 9e6 }, { ts: 9e6 }] },
])('events are routed while a heavy query reads rows that $by has freed together', async ({ lateness, laterRows }) => {
  const { client, done } = await toiling(2)
  await client.queries.apply(`CREATE QUERY heavy WITH (lateness = '${lateness}') AS
    SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A) DEFINE A AS toil(v) >= 0)`)
  const results = await client.subscribe('heavy')
  const rows = [...Array.from({ length: 2000 }, (_, v) => ({ ts: 0, v })), ...laterRows]

  await Promise.all(rows.map((row) => client.publish('t', row)))

  expect(await firstOf(results)).toEqual({ v: 0 })
  expect(done.rows).toBeLessThan(1000)
})
