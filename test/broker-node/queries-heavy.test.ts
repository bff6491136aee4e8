import { expect, onTestFinished, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'

test('events are routed while a heavy query still has work to do', { timeout: 30_000 }, async () => {
  let rowsDone = 0
  const toil = (v) => {
    for (const until = performance.now() + 20; performance.now() < until; );
    rowsDone++
    return v
  }
  const broker = await startBroker({ name: 'a', memory: true, listen: '127.0.0.1:0', functions: { toil } })
  const client = await connect(broker.address)
  onTestFinished(() => client.close().then(() => broker.stop()))
  await client.queries.apply('CREATE QUERY heavy AS SELECT toil(v) AS v FROM t')
  const pings = await client.subscribe('ping')

  await Promise.all(Array.from({ length: 500 }, (_, v) => client.publish('t', { v })))
  await client.publish('ping', 1)

  expect((await pings[Symbol.asyncIterator]().next()).value.data).toBe(1)
  expect(rowsDone).toBeGreaterThan(0)
  expect(rowsDone).toBeLessThan(100)
})
