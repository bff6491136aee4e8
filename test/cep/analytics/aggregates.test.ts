import { describe, expect, test } from 'vitest'
import { run, runRestoring } from '../harness.js'
import { at } from './twins.js'

const rowsOf = (values) => values.map((v, n) => ({ ts: at(n), v }))

async function over(values, call, options = {}) {
  const [{ result }] = await run(`SELECT ${call} AS result FROM TUMBLE(t, ts, 1 DAY)`, { t: rowsOf(values) }, options)
  return result
}

describe('values', () => {
  const mixed = [41, '41.5', '100', '9', '', 'n/a', null, true, undefined]

  test.each([
    ['count(*) FILTER (WHERE v > 40)', 3],
    ['count(v)', 7],
    ['sum(v)', 191.5],
    ['avg(v)', 191.5 / 4],
    ['min(v)', 9],
    ['max(v)', 100],
    ['last(v)', true],
    ['last_value(v)', null],
    ['last_value(v) IGNORE NULLS', true],
    ['cardinality(array_agg(v))', 9],
  ])('%s over numbers, quoted numbers and junk', async (call, expected) => {
    expect(await over(mixed, call)).toBe(expected)
  })

  test('text has a least and a greatest', async () => {
    expect(await over(['pear', 'apple', 'quince'], 'ARRAY[min(v), max(v)]')).toEqual(['apple', 'quince'])
  })

  test('integers beyond 2^53 stay apart and exact', async () => {
    const ids = [9007199254740993n, 9007199254740992n, 9007199254740993n]
    expect(await over(ids, 'ARRAY[count(DISTINCT v), approx_distinct(v), max(v)]')).toEqual([2, 2, ids[0]])
  })

  test('array_agg(*) carries the rows', async () => {
    expect(await over([1, 2], 'array_agg(*)')).toEqual(rowsOf([1, 2]))
  })
})

describe('rounding', () => {
  test('small values survive beside large ones', async () => {
    expect(await over([1e16, 1, -1e16], 'sum(v)')).toBe(1)
    expect(await over([1e15 + 4, 1e15 + 7, 1e15 + 13, 1e15 + 16], 'variance(v)')).toBeCloseTo(30, 12)
  })

  test('a total too large for a number is NULL', async () => {
    expect(await over([1e308, 1e308], 'sum(v)')).toBe(null)
  })

  test.each([1e18, 1e308])('%d leaves a sliding sum and deviation as if it had never been there', async (huge) => {
    const t = rowsOf([0.5, huge, huge, 0.25, 1, 2, 3])
    for (const frame of ['ROWS 2', 'RANGE 2 SECONDS']) {
      const sql = `SELECT sum(v) OVER w AS s, stddev(v) OVER w AS d FROM t WINDOW w AS (ORDER BY ts ${frame} PRECEDING)`
      expect((await run(sql, { t })).slice(-2)).toEqual([
        { s: 3.25, d: expect.closeTo(0.8779711460710616, 14) },
        { s: 6, d: 1 },
      ])
    }
    const hops = await run('SELECT sum(v) AS s, stddev(v) AS d FROM HOP(t, ts, 1 SECOND, 3 SECONDS)', { t })
    expect(hops.at(-3)).toEqual({ s: 6, d: 1 })
  })
})

describe("users' aggregates", () => {
  const spell = {
    create: () => [],
    add(letters, letter, suffix = '') {
      if (letter === '!') throw new Error('not a letter')
      letters.push(letter + suffix)
      return letters
    },
    result: (letters) => letters.join(''),
  }
  const merging = { ...spell, merge: (older, newer) => Object.assign(newer, [...older, ...newer]) }
  const t = rowsOf(['a', 'b', null, 'c'])

  test.each([
    ['with', merging],
    ['without', spell],
  ])('%s merge work in every kind of window, through restores', (_, aggregate) => {
    const words = (sql) => runRestoring(sql, { t }, { functions: { Spell: aggregate } }).map(({ w }) => w)
    expect(words("SELECT spell(v, '.') AS w FROM TUMBLE(t, ts, 1 DAY)")).toEqual(['a.b.c.'])
    expect(words('SELECT spell(v) AS w FROM HOP(t, ts, 1 SECOND, 3 SECONDS)').join()).toBe('a,ab,ab,bc,c,c')
    expect(words('SELECT spell(v) OVER (ORDER BY ts ROWS 2 PRECEDING) AS w FROM t').join()).toBe('a,ab,ab,bc')
    expect(words('SELECT spell(v ORDER BY v DESC) AS w FROM t')).toEqual(['cba'])
  })

  test('a row that one throws on is rejected, and is in no other aggregate', async () => {
    const rejected = []
    const options = { functions: { spell }, onReject: ({ reason }) => rejected.push(reason) }
    expect(await over(['!', 'a', '!', 'b'], 'count(*) || spell(v)', options)).toBe('2ab')
    expect(rejected).toEqual(Array(2).fill('spell.add() failed: not a letter'))
  })
})
