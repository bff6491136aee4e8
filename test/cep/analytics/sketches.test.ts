import { describe, expect, test } from 'vitest'
import { approximateDistinct, approximatePercentile } from '../../../src/cep/aggregates/approximate.js'
import { emptyBloomFilter, remember } from '../../../src/cep/sketches/bloom.js'
import { hashText } from '../../../src/cep/sketches/hash.js'

const range = (count, make = (n) => n) => Array.from({ length: count }, (_, n) => make(n))
const stateOf = (aggregate, values) => values.reduce((state, value) => aggregate.add(state, value), aggregate.create())
/** Evenly spread over [0, 1), in no order. */
const scattered = (n) => (n * 0.6180339887498949) % 1

describe('approx_distinct', () => {
  const estimate = (values) => approximateDistinct.result(stateOf(approximateDistinct, values))

  test('is exact up to 128 values, however often they repeat', () => {
    expect(estimate([])).toBe(0)
    expect(estimate(range(5000, (n) => `device-${n % 128}`))).toBe(128)
  })

  test.each([200, 3000, 10_000, 40_000])(
    'has a standard error near 1.6 percent, and no bias, at %i values',
    (count) => {
      const errors = range(20, (trial) => estimate(range(count, (n) => trial * count + n)) / count - 1)
      const mean = (values) => values.reduce((sum, value) => sum + value) / values.length
      expect(Math.sqrt(mean(errors.map((error) => error ** 2)))).toBeLessThan(0.022)
      expect(Math.abs(mean(errors))).toBeLessThan(0.01)
    },
  )

  test('keeps 4 KB for half a million values', () => {
    const state = stateOf(
      approximateDistinct,
      range(500_000, (n) => `user-${n}@example.com`),
    )
    expect(state.ranks.byteLength).toBe(4096)
    expect(Math.abs(approximateDistinct.result(state) / 500_000 - 1)).toBeLessThan(0.05)
  })

  test.each([10, 100, 5000])('gives the same when merged from overlapping parts, the first of %i values', (split) => {
    const values = range(6000)
    const older = stateOf(approximateDistinct, values.slice(0, split))
    const merged = approximateDistinct.merge(older, stateOf(approximateDistinct, values.slice(split - 5)))
    expect(approximateDistinct.result(merged)).toBe(estimate(values))
  })
})

describe('approx_percentile', () => {
  function worstError(values) {
    const state = stateOf(approximatePercentile(0), values)
    const sorted = values.toSorted((a, b) => a - b)
    const errors = range(101, (percent) => {
      const exact = sorted[Math.max(Math.ceil((percent * values.length) / 100) - 1, 0)]
      const found = approximatePercentile(percent / 100).result(state)
      return found === exact ? 0 : Math.abs(found / exact - 1)
    })
    return { error: Math.max(...errors), buckets: state.buckets.length }
  }

  test('is exact up to 2,048 distinct values', () => {
    expect(worstError(range(20_000, (n) => ((n * 7) % 2048) / 10 - 50)).error).toBe(0)
    expect(worstError(range(100, (n) => n + 1)).error).toBe(0)
  })

  test.each([
    ['latencies over nine powers of ten', (n) => 10 ** (9 * scattered(n) - 3), 0.008],
    ['values of both signs', (n) => 1000 * Math.tan(3 * scattered(n) - 1.5), 0.008],
    ['prices within a few percent', (n) => 180 + 5 * scattered(n), 0.00002],
  ])('keeps to its error in 2,048 buckets on %s', (_, make, allowed) => {
    const { error, buckets } = worstError(range(50_000, make))
    expect(error).toBeLessThan(allowed)
    expect(buckets).toBeLessThanOrEqual(2048)
  })

  test('keeps to its error over the whole range of numbers', () => {
    expect(worstError(range(5000, (n) => 10 ** (600 * scattered(n) - 300))).error).toBeLessThan(0.008)
  })

  test('forgets a part that is taken out', () => {
    const median = approximatePercentile(0.5)
    const huge = stateOf(
      median,
      range(5000, (n) => 1e12 + n),
    )
    const both = median.merge(median.copy(huge), stateOf(median, [1, 2, 3]))
    expect(median.result(median.subtract(both, huge))).toBeCloseTo(2, 6)
  })
})

describe('seen_before', () => {
  const capacity = 5000

  test('never misses one of the latest values, and is wrong under 1% of the time however long it runs', () => {
    const filter = emptyBloomFilter()
    const isSeen = (into, n) => remember(into, hashText(`id-${n}`), capacity)
    const wrong = range(20 * capacity).filter((n) => isSeen(filter, n))
    expect(wrong.length / (20 * capacity)).toBeLessThan(0.01)
    expect(wrong.length).toBeGreaterThan(0)
    for (const n of range(100, (step) => 19 * capacity + 50 * step))
      expect(isSeen(structuredClone(filter), n)).toBe(true)
    expect(filter.current.length + filter.previous.length).toBeLessThanOrEqual(3 * capacity)
  })
})
