import { expect, test, vi } from 'vitest'
import { HostedQuery } from '../../src/broker-node/queries/hosted-query.js'
import { simulate } from '../simulator/simulation.js'

test("a crowd of queries each get their own events, and are not all told of each other's names", async () => {
  const net = await simulate('a')
  const { queries } = (await net.a.application()).client
  const keys = Array.from({ length: 70 }, (_, k) => k)
  const told = vi.spyOn(HostedQuery.prototype, 'routeChanged')
  const sum = (k) => `CREATE QUERY q${k} AS SELECT k, sum(v) OVER (ROWS 2 PRECEDING) AS total FROM t WHERE k = ${k}`
  await net.run(queries.apply(keys.map(sum).join(';')))
  const results = await net.a.subscribe(keys.map((k) => `q${k}`))
  for (const v of [1, 2, 4]) {
    await net.a.publishAll(
      't',
      keys.map((k) => ({ k, v })),
    )
  }
  await net.until(() => results.data.length === 3 * keys.length)
  for (const k of keys) expect(results.data.filter((row) => row.k === k).map(({ total }) => total)).toEqual([1, 3, 7])
  expect(told.mock.calls.length).toBeLessThan(5 * keys.length)
  told.mockRestore()
})

test('a state that is loaded in several steps comes back whole', async () => {
  const net = await simulate('a')
  const sql = 'CREATE QUERY q AS SELECT k, count(*) OVER (PARTITION BY k) AS n FROM t'
  await net.run((await net.a.application()).client.queries.apply(sql))
  const rows = Array.from({ length: 2500 }, (_, k) => ({ k }))
  await net.a.publishAll('t', rows)
  await net.advance(1000)
  await net.a.restart()
  const results = await net.a.subscribe('q')
  await net.a.publishAll('t', rows)
  await net.until(() => results.data.length === rows.length)
  expect(results.data).toEqual(rows.map(({ k }) => ({ k, n: 2 })))
})
