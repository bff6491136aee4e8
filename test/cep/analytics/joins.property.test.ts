import fc from 'fast-check'
import { test } from 'vitest'
import { expectAnswer, holds, streams, upTo } from './twins.js'

const kinds = fc.constantFrom('INNER', 'LEFT', 'RIGHT', 'FULL')
const sameKey = (a, b) => a != null && b != null && a.k !== null && a.k === b.k
const shifted = (time, seconds) => `${time} ${seconds < 0 ? '-' : '+'} ${Math.abs(seconds)} SECONDS`
const numbers = ([a, b]) => ({ a: a?.n ?? null, b: b?.n ?? null })

function nestedLoops(kind, lefts, rights, matches) {
  const pairs = lefts.flatMap((a) => rights.filter((b) => matches(a, b)).map((b) => [a, b]))
  const alone = (rows, side) => rows.filter((row) => !pairs.some((pair) => pair[side] === row))
  return [
    ...pairs,
    ...(/LEFT|FULL/.test(kind) ? alone(lefts, 0).map((a) => [a, null]) : []),
    ...(/RIGHT|FULL/.test(kind) ? alone(rights, 1).map((b) => [null, b]) : []),
  ]
}

const conditions = fc.constantFrom(
  ['TRUE', () => true],
  ['a.v > 2', (a) => a?.v > 2],
  ['b.v > 2', (_, b) => b?.v > 2],
  ['b.v IS NULL', (_, b) => (b?.v ?? null) === null],
  ['a.v < b.v', (a, b) => (a?.v ?? Number.NaN) < (b?.v ?? Number.NaN)],
)

test('a join within a time bound gives what nested loops give', () =>
  holds(streams, streams, kinds, upTo(3, -5), upTo(5), conditions, conditions, (t, u, kind, from, span, on, where) => {
    const inBound = (a, b) => b.ts > a.ts + from * 1000 && b.ts <= a.ts + (from + span) * 1000
    const pairs = nestedLoops(kind, t, u, (a, b) => sameKey(a, b) && inBound(a, b) && on[1](a, b))
    return expectAnswer(
      `SELECT a.n AS a, b.n AS b FROM t a ${kind} JOIN u b
       ON b.k = a.k AND b.ts > ${shifted('a.ts', from)} AND ${shifted('b.ts', -from - span)} <= a.ts AND ${on[0]}
       WHERE ${where[0]}`,
      { t, u },
      pairs.filter((pair) => where[1](...pair)).map(numbers),
    )
  }))

test('an as-of join takes the last row in its bound', () =>
  holds(
    streams,
    streams,
    fc.constantFrom('', 'LEFT'),
    fc.constantFrom('>', '>='),
    upTo(2, -2),
    fc.constantFrom(3, 6, 1000),
    conditions,
    (t, u, kind, operator, shift, tolerance, where) => {
      const isBefore = (a, b) => b.ts < a.ts + shift * 1000 + (operator === '>' ? 0 : 1)
      const fits = (a, b) => sameKey(a, b) && isBefore(a, b) && a.ts - b.ts <= tolerance * 1000
      const pairs = t.map((a) => [a, u.findLast((b) => fits(a, b))]).filter(([, b]) => b || kind === 'LEFT')
      return expectAnswer(
        `SELECT a.n AS a, b.n AS b FROM t a ASOF ${kind} JOIN u b
         ON a.k = b.k AND ${shifted('a.ts', shift)} ${operator} b.ts AND a.ts - b.ts <= ${tolerance} SECONDS
         WHERE ${where[0]}`,
        { t, u },
        pairs.filter((pair) => where[1](...pair)).map(numbers),
      )
    },
  ))

test('joins chain, on the time of either earlier side', () =>
  holds(streams, streams, streams, kinds, kinds, upTo(1, 0), (t, u, w, first, second, side) => {
    const within = (a, b) => sameKey(a, b) && b.ts >= a.ts && b.ts <= a.ts + 4000
    const pairs = nestedLoops(first, t, u, within)
    const triples = nestedLoops(second, pairs, w, (pair, c) => within(pair[side], c))
    const x = 'ab'[side]
    return expectAnswer(
      `SELECT a.n AS a, b.n AS b, c.n AS c FROM t a
       ${first} JOIN u b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + 4 SECONDS
       ${second} JOIN w c ON ${x}.k = c.k AND c.ts BETWEEN ${x}.ts AND ${x}.ts + 4 SECONDS`,
      { t, u, w },
      triples.map(([pair, c]) => ({ ...numbers(pair ?? []), c: c?.n ?? null })),
    )
  }))

/** Changes to a table of five rows, in which a NULL value deletes. */
const changes = streams.map((rows) => rows.map((row) => ({ ...row, id: (row.n + row.ts / 1000) % 5 })))
const standing = (rows) => [...new Map(rows.map((row) => [row.id, row])).values()].filter(({ v }) => v !== null)
const tables = `CREATE TABLE a KEY (id) DELETE WHEN v IS NULL AS SELECT * FROM t;
  CREATE TABLE b KEY (id) DELETE WHEN v IS NULL AS SELECT * FROM u;`

test.each(['k', 'id'])('a view of two tables joined on %s ends as the join of their last rows', (key) =>
  holds(changes, changes, kinds, conditions, conditions, (t, u, kind, on, where) => {
    const matches = (a, b) => a[key] !== null && a[key] === b[key] && on[1](a, b)
    const pairs = nestedLoops(kind, standing(t), standing(u), matches)
    return expectAnswer(
      `${tables} SELECT a.n AS a, b.n AS b FROM a ${kind} JOIN b ON a.${key} = b.${key} AND ${on[0]} WHERE ${where[0]}`,
      { t, u },
      pairs.filter((pair) => where[1](...pair)).map(numbers),
    )
  }),
)

test('totals over a table follow its updates and deletions', () =>
  holds(changes, (t) => {
    const groups = [...new Set(standing(t).map(({ k }) => k))].map((k) => {
      const values = standing(t).flatMap((row) => (row.k === k ? [row.v] : []))
      return { k, members: values.length, high: Math.max(...values) }
    })
    return expectAnswer(
      `${tables} SELECT k, count(*) AS members, max(v) AS high FROM a GROUP BY k HAVING max(v) > 0`,
      { t },
      groups.filter(({ high }) => high > 0),
    )
  }))

test('the top of a table follows its updates and deletions', () =>
  holds(changes, upTo(4), (t, limit) => {
    const top = standing(t).sort((x, y) => y.v - x.v || x.id - y.id)
    return expectAnswer(`${tables} SELECT * FROM a ORDER BY v DESC LIMIT ${limit}`, { t }, top.slice(0, limit))
  }))
