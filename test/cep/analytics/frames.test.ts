import fc from 'fast-check'
import { expect, test } from 'vitest'
import { run, runRestoring } from '../harness.js'
import { at } from './twins.js'

test('a frame may end before the current row', async () => {
  const seconds = fc.array(fc.nat(20), { minLength: 1, maxLength: 25 }).map((all) => all.sort((a, b) => a - b))
  const bounds = fc.tuple(fc.integer({ min: 1, max: 3 }), fc.constantFrom(0, 2, Infinity))
  const isRight = async (seconds, [end, length], byTime) => {
    const t = seconds.map((second, place) => ({ ts: at(second), v: 2 ** place }))
    const bound = (size) => (size === Infinity ? 'UNBOUNDED' : `${size} ${byTime ? 'SECONDS' : ''}`)
    const frame = `${byTime ? 'RANGE' : 'ROWS'} BETWEEN ${bound(end + length)} PRECEDING AND ${bound(end)} PRECEDING`
    const sql = `SELECT sum(v) OVER (ORDER BY ts ${frame}) AS total FROM t`
    const places = byTime ? seconds : [...seconds.keys()]
    const expected = places.map((own) => {
      const inFrame = t.filter((_, other) => own - places[other] >= end && own - places[other] <= end + length)
      return { total: inFrame.length > 0 ? inFrame.reduce((sum, { v }) => sum + v, 0) : null }
    })
    expect(await run(sql, { t })).toEqual(expected)
    expect(runRestoring(sql, { t })).toEqual(expected)
  }
  await fc.assert(fc.asyncProperty(seconds, bounds, fc.boolean(), isRight), { seed: 1, numRuns: 60 })
})

test('conditions are counted and combined, skipping NULLs', async () => {
  const t = [{ k: 1, v: null }, { k: 1, v: 5 }, { k: 1, v: 0 }, { k: 2, v: 7 }, { k: 3 }]
  const sql = 'SELECT count_if(v > 1) AS n, bool_or(v > 1) AS ever, bool_and(v > 1) AS always FROM t GROUP BY k'
  expect(await run(sql, { t })).toEqual([
    { n: 1, ever: true, always: false },
    { n: 1, ever: true, always: true },
    { n: 0, ever: null, always: null },
  ])
})

test('a misspelt aggregate over an expression is named as the fault', async () => {
  await expect(run('SELECT k, summ(v * 2) FROM t GROUP BY k', { t: [] })).rejects.toThrow('unknown function "summ"')
})

test('a sum of distinct values slides over a long frame without adding up its rows again', async () => {
  const t = Array.from({ length: 60_000 }, (_, ts) => ({ ts, v: ts < 10 ? 100 : ts % 4 }))
  const rows = await run('SELECT sum(DISTINCT v) OVER (ORDER BY ts ROWS 50000 PRECEDING) AS total FROM t', { t })
  expect([0, 50_009, 50_010].map((place) => rows[place].total)).toEqual([100, 106, 6])
})
