import { describe, test } from 'vitest'
import { expectRows } from '../cep/harness.js'
import { hasShared, sharedCases } from '../shared.js'
import { simulate } from '../simulator/simulation.js'

const KINDS = ['tumble', 'hop', 'session', 'count-window', 'range', 'lag', 'left', 'full', 'asof', 'window-over-window']

describe.skipIf(!hasShared)('answer keys, live across three brokers', () => {
  test.each(KINDS)('%s, with the query’s broker killed midway', async (kind) => {
    const { query, inputs, expected } = sharedCases('streams').find(({ tags }) => tags.includes(kind))
    const net = await simulate('a - b - c')
    const sql = /^CREATE/.test(query)
      ? query.replace(/; (?=SELECT)/, '; CREATE QUERY q AS ')
      : `CREATE QUERY q AS ${query}`
    const applied = await net.run((await net.b.application()).client.queries.apply(sql))
    const results = await net.c.subscribe(applied.at(-1).name)
    const events = Object.entries(inputs)
      .flatMap(([type, rows]) => rows.map((row) => ({ type, row })))
      .sort((x, y) => x.row.ts - y.row.ts)
    for (const [at, { type, row }] of events.entries()) {
      await net.a.publish(type, row)
      if (at !== events.length >> 1) continue
      net.b.kill()
      await net.b.start()
    }
    await net.until(() => results.data.length >= expected.length, 3_600_000)
    await net.settle()
    expectRows(results.data, expected)
  })
})
