import { expect, test } from 'vitest'
import { explainQuery } from '../../src/cep/explain.js'
import { partOfSlot, slotsOf } from '../../src/cep/plan/split.js'
import { KEY_SLOTS, keySlot } from '../../src/filters/key-slots.js'
import { compileFilter } from '../../src/index.js'
import { parseJson } from '../../src/protocol/json.js'

const TABLES = 'CREATE TABLE limits KEY (k) AS SELECT * FROM changes;'
const explained = (sql, options = 'parallelism = 2') =>
  explainQuery(`${TABLES} CREATE QUERY q WITH (${options}) AS ${sql}`)
const sharesOf = (sql) => [...explained(sql).matchAll(/Each takes (?:its share of )?(.*)/g)].map(([, share]) => share)

const DIPS = 't MATCH_RECOGNIZE (PARTITION BY k, site MEASURES B.v AS low PATTERN (A B) DEFINE B AS v < PREV(v))'
const count = (from, key) => `SELECT count(*) AS n FROM TUMBLE(${from}, $time, 1 MINUTE) GROUP BY ${key}, window_start`
const within = (on) => `${on} AND b.ts BETWEEN a.ts AND a.ts + 1 SECOND`

test.each([
  [`SELECT * FROM ${DIPS}`, ['t, by key_slot(k, site)']],
  [count(`(SELECT site AS plant FROM ${DIPS})`, 'plant'), ['t, by key_slot(site)']],
  [count('(SELECT device AS d, * FROM t)', 'lower(d.name)'), ['t, by key_slot(lower(device.name))']],
  [count('(t, u)', '$subject'), ['t, by key_slot($subject)', 'u, by key_slot($subject)']],
  ['SELECT k, lag(v) OVER (PARTITION BY k ORDER BY ts) AS before FROM t', ['t, by key_slot(k)']],
  [`SELECT * FROM t a FULL JOIN u b ON ${within('a.id = b.ref')}`, ['t, by key_slot(id)', 'u, by key_slot(ref)']],
  [`SELECT * FROM t a JOIN t b ON ${within('a.x = b.y AND a.k = b.k')}`, ['t, by key_slot(k)']],
  ['SELECT * FROM t a JOIN limits l ON a.machine = l.k', ['t, by key_slot(machine)', 'limits, by key_slot(k)']],
  ['SELECT * FROM t a JOIN limits l ON a.model = l.model', ['t, by key_slot(model)', 'all of limits']],
  [count('(SELECT a.* FROM t a JOIN limits l ON a.model = l.k)', 'id'), ['t, by key_slot(id)', 'all of limits']],
])('a query is split by the values that all its keys share: %s', (sql, shares) => {
  expect(sharesOf(sql)).toEqual(shares)
})

test.each([
  ['SELECT * FROM t', 'no PARTITION BY, GROUP BY or join key'],
  ['SELECT count(*) FROM TUMBLE(t, ts, 1 MINUTE) GROUP BY window_start', 'brings all keys together'],
  [`${count('t', 'k')} ORDER BY n LIMIT 3`, 'brings all keys together'],
  ['SELECT k, count(*) FROM t GROUP BY k', "a table's rows are kept at one broker"],
  [count(`(SELECT * FROM ${DIPS})`, 'low'), 'cannot be worked out from each event alone'],
  [`SELECT * FROM t a JOIN t b ON ${within('a.x = b.y')}`, 'cannot be worked out from each event alone'],
  [count(`(SELECT b.k FROM t a LEFT JOIN u b ON ${within('a.k = b.k')})`, 'k'), 'cannot be worked out'],
  [count(`(SELECT l.area FROM (SELECT * FROM ${DIPS}) a JOIN limits l ON a.k = l.k)`, 'area'), 'cannot be worked out'],
  [`${count('t', 'k')} UNION ALL ${count('t', 'site')}`, 'share no key'],
  [`${count('t', 'k')} UNION ALL SELECT v FROM u`, 'no step gives the events of "u" a key'],
])('one whose parts would give other results is refused: %s', (sql, reason) => {
  expect(() => explained(sql)).toThrow(reason)
})

test.each([
  ["parallelism = 2, clock = 'data'", "each key's clock depends on"],
  ["parallelism = 2, at = 'a'", 'cannot go with at'],
  ['parallelism = 0', 'a whole number from 1 to 128'],
])('WITH (%s) is refused', (options, reason) => {
  expect(() => explained(count('t', 'k'), options)).toThrow(reason)
})

test('values that group together have one slot, which a filter finds', () => {
  const groups = [
    ['{"k":7}', '{"k":"7"}', '{"k":7.0}'],
    ['{"k":null}', '{}'],
    ['{"k":9007199254740993}', '{"k":"9007199254740993"}'],
    ['{"k":{"a":1,"b":2}}', '{"k":{"b":2,"a":1}}'],
  ]
  for (const events of groups) {
    const filter = compileFilter(`key_slot(k) = ${keySlot([parseJson(events[0]).k])}`)
    for (const event of events) expect(filter.matches(parseJson(event)), event).toBe(true)
  }
})

test('slots stay where stored state expects them', () => {
  expect([['IBM'], [7], [null], ['a', 'b']].map(keySlot)).toMatchInlineSnapshot(`
    [
      367,
      969,
      649,
      499,
    ]
  `)
})

test('every slot belongs to one part', () => {
  for (const parts of [1, 3, 7, 128]) {
    const owners = Array.from({ length: parts }, (_, part) => {
      const [first, last] = slotsOf(part, parts)
      return new Array(last - first + 1).fill(part)
    })
    expect(owners.flat()).toEqual(Array.from({ length: KEY_SLOTS }, (_, slot) => partOfSlot(slot, parts)))
  }
})
