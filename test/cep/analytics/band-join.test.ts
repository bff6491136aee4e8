import fc from 'fast-check'
import { expect, test } from 'vitest'
import { live } from '../harness.js'

const TABLE = 'CREATE TABLE limits KEY (id) DELETE WHEN gone AS SELECT * FROM changes;'

test('a price is tried only on the thresholds that it crosses', () => {
  let tries = 0
  const query = live(
    `${TABLE} SELECT t.id FROM moves m JOIN limits t
     ON tried(t.id, m.price) AND t.symbol = m.symbol AND m.before < t.above AND m.price >= t.above`,
    { functions: { tried: () => ++tries > 0 } },
  )
  for (let id = 0; id < 1000; id++) query.push('changes', { id, symbol: 'IBM', above: 1000 - id })
  query.push('moves', { symbol: 'IBM', before: null, price: 500 })
  query.push('moves', { symbol: 'IBM', before: 500, price: 502 })
  query.push('changes', { id: 498, gone: true })
  query.push('changes', { id: 0, symbol: 'IBM', above: 501.5 })
  query.push('moves', { symbol: 'IBM', before: 501, price: 503 })
  expect(query.take().map(({ id }) => id)).toEqual([498, 499, 497, 0])
  expect(tries).toBe(6)
})

test('a join by a range gives what trying every row gives, in the same order', () => {
  const odd = fc.constantFrom(
    null,
    'x',
    '',
    '07',
    '1e1',
    true,
    [1],
    2n ** 60n,
    2n ** 60n + 1n,
    Number.POSITIVE_INFINITY,
  )
  const value = fc.oneof({ arbitrary: fc.nat(12), weight: 4 }, odd)
  const change = fc.record({ id: fc.nat(40), a: value, b: value, gone: fc.nat(9).map((n) => n === 0) })
  const move = fc.record({ a: value, b: value })
  const step = fc.oneof({ arbitrary: change, weight: 3 }, { arbitrary: move, weight: 3 }, fc.constant('restart'))
  const condition = fc.constantFrom(
    'm.a < t.a AND m.b >= t.a',
    't.a BETWEEN m.a AND m.b',
    'm.a BETWEEN t.a AND t.b',
    't.a > m.a AND t.a > m.b',
    't.a * 2 <= m.a + m.b',
    't.a - t.b > m.a',
    't.a < t.b AND m.a <> t.a',
  )
  const join = fc.constantFrom('moves m JOIN limits t', 'moves m LEFT JOIN limits t', 'limits t RIGHT JOIN moves m')
  let results = 0
  fc.assert(
    fc.property(condition, join, fc.array(step, { minLength: 90, maxLength: 120 }), (on, from, steps) => {
      const [indexed, naive] = [on, `(${on}) IS TRUE`].map((each) => {
        const query = live(`${TABLE} SELECT t.id, m.a, m.b FROM ${from} ON ${each}`)
        for (const data of steps)
          data === 'restart' ? query.restart() : query.push('id' in data ? 'changes' : 'moves', data)
        return query.take()
      })
      results += naive.length
      expect(indexed).toEqual(naive)
    }),
    { seed: 1, numRuns: 60 },
  )
  expect(results).toBeGreaterThan(5000)
})
