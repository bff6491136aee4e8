import fc from 'fast-check'
import { expect, test } from 'vitest'
import { inputFilters } from '../../src/cep/plan/pushdown.js'
import { compileFilter } from '../../src/filters/filter.js'
import { printExpression } from '../../src/filters/printer.js'
import { live } from './harness.js'

const functions = { twice: (x) => (typeof x === 'number' ? x * 2 : null) }

/** What an origin would be asked for, by way of text, as it is on the network. */
function filtersOf(query) {
  const filters = [...inputFilters(query.plan.result.node)]
  return new Map(filters.map(([type, filter]) => [type, filter ? printExpression(filter) : '']))
}

function answer(sql, events, { pushed }) {
  const query = live(sql, { functions })
  const filters = new Map([...filtersOf(query)].map(([type, text]) => [type, compileFilter(text)]))
  let kept = 0
  for (const [place, { type, ...fields }] of events.entries()) {
    const data = { ...fields, ts: place * 1000 }
    query.at(data.ts)
    if (!filters.has(type)) continue
    if (pushed && !filters.get(type).matches(data, { type, timeMs: data.ts })) kept++
    else query.push(type, data)
  }
  const rows = query.at(3_600_000).finish().take()
  return { rows: rows.map((row) => JSON.stringify(row)).sort(), kept }
}

const value = fc.constantFrom(0, 1, 2, 3, '2', 'x', null)
const event = fc.record(
  {
    type: fc.constantFrom('t', 't', 'u'),
    k: fc.constantFrom('p', 'q'),
    a: value,
    b: value,
    t: fc.record({ a: value }),
    list: fc.array(value, { maxLength: 2 }),
    day: fc.constantFrom('2024-01-01 23:30:00', '2024-01-02 00:30:00', '2024-01-01T23:30:00Z'),
  },
  { requiredKeys: ['type', 'k'], noNullPrototype: true },
)

/** `@` stands for a qualifier, if the place allows one. */
const atom = fc.constantFrom(
  '@a > 1',
  '@b <= 2',
  '@a = @b',
  '@a IS NULL',
  '@b IS NOT NULL',
  "@a IN (0, 'x')",
  'coalesce(@b, 3) - @a > 0',
  '@t.a < 3',
  "@k = 'p'",
  "@$type = 't'",
  'any_match(@list, a -> a > @b)',
  'twice(@a) > 2',
  "@day < TIMESTAMP '2024-01-01T23:15:00Z'",
  'hour(@day) = 0',
  "@$time > TIMESTAMP '1970-01-01 00:00:05'",
)
const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 2 },
    { weight: 4, arbitrary: atom },
    tie('condition').map((inner) => `NOT (${inner})`),
    fc
      .tuple(tie('condition'), fc.constantFrom('AND', 'AND', 'OR'), tie('condition'))
      .map((parts) => `(${parts.join(' ')})`),
  ),
}))

const REST = 'k, ts, t, list, day'
const MATCH = 'MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.ts AS began, ts AS ended, count(*) AS n'
const BOUND = 'x.k = y.k AND y.ts BETWEEN x.ts AND x.ts + 3 SECONDS'

/** `{x}` is a random condition on the alias x, and `{}` one with no alias. */
const SHAPES = [
  'SELECT * FROM t WHERE {} AND {t}',
  'SELECT a, ts FROM (t, u) x WHERE {x} AND {}',
  `SELECT * FROM (SELECT b AS a, a AS b, ${REST} FROM t WHERE {}) x WHERE {x}`,
  `SELECT * FROM (SELECT t.t.a AS a, a + 1 AS b, ${REST} FROM t) WHERE {}`,
  'SELECT * FROM (SELECT *, b AS a FROM t) WHERE {} AND {}',
  `SELECT * FROM (SELECT a, b, ${REST} FROM t WHERE {} UNION ALL SELECT b, a, ${REST} FROM (t, u)) WHERE {}`,
  'WITH w AS (SELECT * FROM t WHERE {}) SELECT ts FROM w WHERE {} UNION ALL SELECT ts FROM w WHERE {w}',
  'SELECT ts, e FROM t CROSS JOIN UNNEST(list) AS e WHERE {} AND e > 0',
  'SELECT * FROM (SELECT *, count(*) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) AS n FROM t WHERE {}) WHERE {}',
  'SELECT k, window_start, count(*) AS n FROM TUMBLE(t, ts, 5 SECONDS) WHERE {} GROUP BY k, window_start',
  'SELECT ts FROM DEDUPLICATE(t, ts, 4 SECONDS, k) WHERE {}',
  'SELECT at, state FROM t ALERT (PARTITION BY k ORDER BY ts RAISE WHEN {} FOR 2 SECONDS) WHERE {}',
  ...['', 'LEFT', 'RIGHT', 'FULL'].flatMap((kind) => [
    `SELECT x.ts AS l, y.ts AS r FROM t x ${kind} JOIN u y ON ${BOUND} AND {x} AND {y}`,
    `SELECT x.ts AS l, y.ts AS r FROM t x ${kind} JOIN t y ON ${BOUND} WHERE {x} AND {y} AND {}`,
  ]),
  ...['', 'LEFT'].map(
    (kind) =>
      `SELECT x.ts AS l, y.ts AS r FROM t x ASOF ${kind} JOIN u y ON x.k = y.k AND x.ts >= y.ts WHERE {x} AND {y}`,
  ),
  ...[
    'PATTERN (A -> B)',
    'PATTERN (A B)',
    'PATTERN (A -> B+)',
    'PATTERN (A -> B?) WITHIN 4 SECONDS',
    'PATTERN (^ A -> B)',
    'PATTERN (A -> (B | C))',
    'PATTERN (A -> NOT B) WITHIN 4 SECONDS',
    'PATTERN (A -> NOT B -> A | B)',
    ', PREV(ts) AS before PATTERN (A -> B)',
    ', MATCH_NUMBER() AS number AFTER MATCH SKIP TO NEXT ROW PATTERN (A -> B -> A)',
    'ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (A -> B)',
  ].flatMap((clauses) => [
    `SELECT * FROM (t, u) ${MATCH} ${clauses} DEFINE A AS {A}, B AS {})`,
    `SELECT * FROM (SELECT * FROM t WHERE {}) ${MATCH} ${clauses} DEFINE A AS {}, B AS {B} AND {A})`,
  ]),
]

const query = fc
  .tuple(
    fc.constantFrom(...SHAPES),
    fc.array(condition, { minLength: 4, maxLength: 4 }),
    fc.constantFrom('UTC', 'UTC', 'Europe/Paris'),
  )
  .map(([shape, conditions, zone]) => {
    let used = 0
    const select = shape.replace(/\{(\w?)\}/g, (_, alias) => conditions[used++].replaceAll('@', alias && `${alias}.`))
    return `CREATE QUERY q WITH (time_zone = '${zone}') AS ${select}`
  })

test('leaving at their origin the events that fail the pushed filters never changes an answer', () => {
  let useful = 0
  const property = fc.property(query, fc.array(event, { minLength: 8, maxLength: 24, size: 'max' }), (sql, events) => {
    const { rows, kept } = answer(sql, events, { pushed: true })
    expect(rows, sql).toEqual(answer(sql, events, { pushed: false }).rows)
    if (kept > 0 && rows.length > 0) useful++
  })
  fc.assert(property, { seed: 5, numRuns: 600 })
  expect(useful).toBeGreaterThan(50)
})

test.each([
  ['SELECT * FROM t x WHERE x.a > 1 AND twice(b) > 2', 'a > 1'],
  ['SELECT * FROM t x WHERE any_match(list, a -> a > x.a)', 'any_match(list, a -> a > $data.a)'],
  ['SELECT * FROM (SELECT b AS a FROM t) WHERE a > 1', 'b > 1'],
  [`SELECT * FROM t ${MATCH} PATTERN (A -> B) DEFINE A AS a > 1, B AS B.b = 2 AND a > A.a)`, 'a > 1 OR b = 2'],
  [`SELECT * FROM t ${MATCH} PATTERN (A B) DEFINE A AS a > 1, B AS b = 2)`, ''],
  [`SELECT * FROM t ${MATCH} PATTERN (A -> B) DEFINE A AS a > 1, B AS b = 2 AND a > PREV(a))`, ''],
])('%s asks for "%s"', (sql, filter) => {
  expect(filtersOf(live(sql, { functions })).get('t')).toBe(filter)
})
