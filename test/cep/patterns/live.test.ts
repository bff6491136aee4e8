import { describe, expect, test } from 'vitest'
import { live } from '../harness.js'
import { lettered, PATH, pathsIn } from './letters.js'

/** A live query that takes a letter a second, and is restored from its saved state at every step. */
function feeding(pattern, { skip = 'PAST LAST ROW', functions, ...options } = {}) {
  const select = lettered(pattern, { before: `${PATH} AFTER MATCH SKIP ${skip}`, ...options })
  const query = live(`CREATE QUERY q WITH (lateness = '0s') AS ${select}`, { restoring: true, functions })
  let n = -1
  /** Gives the matches that the last letter brought out. A dot is a second with no row. */
  const feed = (letters) => {
    for (const e of letters) {
      expect(query.take()).toEqual([])
      query.at(++n * 1000)
      if (e !== '.') query.push('t', { n, e, ts: n * 1000 })
    }
    return pathsIn(query.take())
  }
  return { query, feed }
}

describe('a match is emitted as soon as no later row could change it', () => {
  test.each([
    ['A B', 'ab', 'A0 B1'],
    ['A B+', 'abbx', 'A0 B1 B2'],
    ['A B+?', 'ab', 'A0 B1'],
    ['A B{1,2}', 'abb', 'A0 B1 B2'],
    ['A | A B', 'a', 'A0'],
    ['A B C | A', 'abx', 'A0'],
    ['A -> B', 'axxb', 'A0 B3'],
  ])('%s after %s', (pattern, letters, match) => {
    expect(feeding(pattern).feed(letters)).toEqual([match])
  })

  test('a greedy match ends when WITHIN runs out, with no further row', () => {
    expect(feeding('A B+', { after: 'WITHIN 4 SECONDS' }).feed('ab...')).toEqual(['A0 B1'])
  })

  test('an absence fires at its deadline, once', () => {
    const { feed } = feeding('A -> NOT B', { after: 'WITHIN 3 SECONDS' })
    expect(feed('a.x.')).toEqual(['A0'])
    expect(feed('.....')).toEqual([])
  })

  test('NEXT waits only where it is read', () => {
    const define = { X: "e = 'x' OR NEXT(e) = 'x'" }
    expect(feeding('A X', { define }).feed('ax')).toEqual(['A0 X1'])
    expect(feeding('A X', { define }).feed('ayx')).toEqual(['A0 X1'])
  })

  test('under SKIP TO NEXT ROW it does not wait for an older attempt', () => {
    const { feed } = feeding('X -> Y', { skip: 'TO NEXT ROW', define: { Y: 'e = X.e' } })
    expect(feed('abb')).toEqual(['X1 Y2'])
    expect(feed('a')).toEqual(['X0 Y3'])
  })
})

const throwing = () => {
  throw new Error('no')
}

describe('an error is reported, and the query goes on', () => {
  test('AFTER MATCH SKIP with nowhere to go', () => {
    const { query, feed } = feeding('A B? C', { skip: 'TO B' })
    expect(feed('ac')).toEqual(['A0 C1'])
    expect(feed('abc')).toEqual(['A2 B3 C4'])
    expect(query.rejected).toMatchObject([{ data: { n: 1 }, reason: expect.stringContaining('has no B row') }])
  })

  test("a user's function that throws", () => {
    const check = (e) => {
      if (e === '!') throw new Error('no marks')
      return e === 'b'
    }
    const { query, feed } = feeding('A B', { define: { B: 'check(e)' }, functions: { check } })
    expect(feed('a!ab')).toEqual(['A2 B3'])
    expect(query.rejected).toMatchObject([{ data: { n: 1 }, reason: expect.stringContaining('no marks') }])
  })

  test('against the row at fault, though it is tried only when an older attempt has failed', () => {
    const { query, feed } = feeding('X B+ C', { define: { X: "e = 'a' OR check(n)" }, functions: { check: throwing } })
    expect(feed('abbx')).toEqual([])
    expect(query.rejected.map(({ data }) => data.n)).toEqual([1, 2, 3])
  })
})

test('$time can be navigated like a field', () => {
  const query = live(`SELECT * FROM t MATCH_RECOGNIZE (
    MEASURES A.$time AS began, B.$time - A.$time AS took, $time - FIRST($time) AS same
    PATTERN (A B) DEFINE B AS $time - PREV($time) > 2 SECONDS)`)
  query.at(1000).push('t', {}).at(2000).push('t', {}).at(5000).push('t', {})
  expect(query.take()).toEqual([{ began: '1970-01-01T00:00:02.000Z', took: 3000, same: 3000 }])
})

test('one-off keys leave nothing behind once WITHIN has passed', () => {
  const query = live(`SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k MEASURES B.v AS v
    PATTERN (A B) WITHIN 5 SECONDS DEFINE B AS v < PREV(v))`)
  for (let k = 0; k < 100; k++) query.push('t', { k, v: 1 })
  expect(query.size.keys).toBe(100)
  expect(query.at(6000).size.keys).toBe(0)
})

test('results keep an envelope field that the pattern is partitioned by', () => {
  const query = live('SELECT $type, n FROM t MATCH_RECOGNIZE (PARTITION BY $type MEASURES count(*) AS n PATTERN (A))')
  expect(query.push('t', {}).take()).toEqual([{ $type: 't', n: 1 }])
})

test("a window waits for matches that are emitted after their last row's time", () => {
  const query = live(`SELECT window_start, count(*) AS n FROM TUMBLE((SELECT * FROM t MATCH_RECOGNIZE (
    PARTITION BY k MEASURES B.v AS v PATTERN (A B+) WITHIN 30 SECONDS DEFINE B AS v > 0)), 10 SECONDS) GROUP BY window_start`)
  query.at(1000).push('t', { k: 'slow', v: 1 }).push('t', { k: 'slow', v: 1 })
  query.at(12_000).push('t', { k: 'quick', v: 1 }).push('t', { k: 'quick', v: 1 }).push('t', { k: 'quick', v: 0 })
  expect(query.at(100_000).take()).toMatchObject([{ n: 1 }, { n: 1 }])
  expect(query.rejected).toEqual([])
})
