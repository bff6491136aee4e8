import fc from 'fast-check'
import { expectRows, run, runRestoring } from '../harness.js'

export const T0 = Date.UTC(2024, 0, 1)
export const at = (seconds) => T0 + seconds * 1000
export const iso = (ms) => new Date(ms).toISOString()

/** Rows in time order, numbered by `n`, with many ties, NULL keys and NULL values. */
export const streams = fc
  .array(
    fc.record({
      step: fc.constantFrom(0, 0, 1, 1, 1, 2, 3, 9),
      k: fc.constantFrom('a', 'a', 'b', null),
      v: fc.option(fc.integer({ min: -4, max: 9 }), { freq: 6 }),
    }),
    { maxLength: 25, size: 'max' },
  )
  .map((rows) => {
    let seconds = 0
    return rows.map(({ step, k, v }, n) => {
      seconds += step
      return { n, ts: at(seconds), k, v }
    })
  })

export const upTo = (max, min = 1) => fc.integer({ min, max })
export const holds = (...args) => fc.assert(fc.asyncProperty(...args), { seed: 6, numRuns: 40 })

export const byKey = (rows) => [...new Set(rows.map(({ k }) => k))].map((k) => [k, rows.filter((row) => row.k === k)])

const sum = (values) => values.reduce((total, value) => total + value, 0)
const orNull = (work) => (values) => (values.length === 0 ? null : work(values))
const squares = (values) => sum(values.map((value) => (value - sum(values) / values.length) ** 2))

/** Each aggregate, worked out the slow way from a window's values that are not NULL. */
const AGGREGATES = {
  'count(v)': (values) => values.length,
  'count(DISTINCT v)': (values) => new Set(values).size,
  'sum(v)': orNull(sum),
  'sum(DISTINCT v)': orNull((values) => sum([...new Set(values)])),
  'count(*) FILTER (WHERE v > 2)': (values) => values.filter((value) => value > 2).length,
  'avg(v)': orNull((values) => sum(values) / values.length),
  'min(v)': orNull((values) => Math.min(...values)),
  'max(v)': orNull((values) => Math.max(...values)),
  'max_by(v, -v)': orNull((values) => Math.min(...values)),
  'first(v)': orNull((values) => values[0]),
  'last(v)': orNull((values) => values.at(-1)),
  'var_pop(v)': orNull((values) => squares(values) / values.length),
  'stddev(v)': (values) => (values.length < 2 ? null : Math.sqrt(squares(values) / (values.length - 1))),
  'ema(v, 2 / (7 + 1))': orNull((values) => values.reduce((mean, value) => mean + (value - mean) / 4)),
  'array_agg(v) FILTER (WHERE v IS NOT NULL)': orNull((values) => values),
  'array_agg(v ORDER BY v DESC) FILTER (WHERE v IS NOT NULL)': orNull((values) => values.toSorted((a, b) => b - a)),
  'approx_distinct(v)': (values) => new Set(values).size,
  'approx_percentile(v, 0.5)': orNull((values) => values.toSorted((a, b) => a - b)[Math.ceil(values.length / 2) - 1]),
}

export const everyAggregate = (over = '') =>
  Object.keys(AGGREGATES)
    .map((call, i) => `${call} ${over} AS a${i}`)
    .join(', ')

export function aggregatesOf(rows) {
  const values = rows.map(({ v }) => v).filter((v) => v !== null)
  return Object.fromEntries(Object.values(AGGREGATES).map((work, i) => [`a${i}`, work(values)]))
}

/** Checks the answer over a file, and live with a save and a restore after every row. */
export async function expectAnswer(sql, inputs, expected) {
  expectRows(await run(sql, inputs), expected)
  expectRows(runRestoring(sql, inputs), expected)
}
