import { describe, expect, test } from 'vitest'
import { run } from '../harness.js'
import { matches, measured } from './letters.js'

describe('->', () => {
  test.each([
    ['A -> B', 'axbb', ['A0 B2']],
    ['A -> B+', 'axbbxb', ['A0 B2 B3']],
    ['A -> B C', 'abxbc', []],
    ['A+ -> B', 'aaxab', ['A0 A1 B4']],
    ['A -> (B | C)', 'axcb', ['A0 C2']],
    ['A -> B? -> C', 'axbxc', ['A0 B2 C4']],
    ['A -> B? -> C', 'axcbc', ['A0 C2']],
    ['A -> B?? -> C', 'axbxc', ['A0 C4']],
    ['A -> B*', 'axbbx', ['A0 B2 B3']],
    ['A -> B*', 'axx', ['A0']],
    ['(A -> B)+', 'axbaxbxab', ['A0 B2 A3 B5', 'A7 B8']],
    ['A? -> B', 'xxb', ['B2']],
    ['A -> B | C', 'cab', ['C0', 'A1 B2']],
    ['A -> NOT B -> C', 'abcaxc', ['A3 C5']],
    ['A -> NOT X -> C', 'axcac', ['A3 C4']],
    ['A -> NOT B -> NOT D -> C', 'abcadcaxc', ['A6 C8']],
    ['A -> NOT (B | D) -> C', 'abcadcaxc', ['A6 C8']],
    ['A -> B? -> NOT D -> C', 'adc', []],
    ['A -> B? -> NOT D -> C', 'adbc', ['A0 B2 C3']],
  ])('%s on %s', async (pattern, letters, expected) => {
    expect(await matches(pattern, letters)).toEqual(expected)
  })

  test('skipped rows are in no aggregate or output, but PREV sees them', async () => {
    expect(await measured('count(*) || PREV(e)', 'A -> B', 'waxyb')).toEqual(['1w', '2y'])
  })
})

describe('WITHIN 3 SECONDS', () => {
  test.each([
    ['A -> B', 'a.b', ['A0 B2']],
    ['A -> B', 'a..b', []],
    ['A+ B', 'aaaab', ['A2 A3 B4']],
    ['A B+', 'abbbb', ['A0 B1 B2']],
    ['A -> NOT B', 'a.b.x', []],
    ['A -> NOT B', 'a..b', ['A0']],
    ['A -> NOT B', 'aa..x', ['A0', 'A1']],
    ['A -> NOT B', 'aa.b', ['A0']],
    ['A -> NOT B', 'a.x', []],
    ['A -> C -> NOT B', 'a.cb', ['A0 C2']],
    ['A -> NOT B | A C', 'acb', ['A0 C1']],
  ])('%s on %s', async (pattern, letters, expected) => {
    expect(await matches(pattern, letters, { after: 'WITHIN 3 SECONDS' })).toEqual(expected)
  })
})

test("a result's time is that of its last row, or the deadline of an absence", async () => {
  const t = [1000, 2000, 9000].map((ts) => ({ ts }))
  const timeOf = async (pattern) => {
    const sql = `SELECT $time AS at FROM t MATCH_RECOGNIZE (ORDER BY ts PATTERN (${pattern}) WITHIN 5 SECONDS)`
    return (await run(sql, { t }))[0].at
  }
  expect(await timeOf('A B+')).toBe('1970-01-01T00:00:02.000Z')
  expect(await timeOf('A B -> NOT C')).toBe('1970-01-01T00:00:06.000Z')
})

test('a pattern reads several types in time order', async () => {
  const sql = `SELECT * FROM (orders, fills) MATCH_RECOGNIZE (PARTITION BY id ORDER BY ts
    MEASURES F.ts - O.ts AS took, F.$type AS ended
    PATTERN (O -> F) DEFINE O AS $type = 'orders', F AS F.$type = 'fills')`
  const orders = [1, 2].map((id) => ({ id, ts: id * 10 }))
  const fills = [1, 2].map((id) => ({ id, ts: 15 }))
  expect(await run(sql, { orders, fills })).toEqual([{ id: 1, took: 5, ended: 'fills' }])
})
