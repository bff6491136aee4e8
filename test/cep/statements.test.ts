import { describe, expect, test } from 'vitest'
import { explainQuery } from '../../src/cep/explain.js'
import { run } from './harness.js'

const t = [
  { k: 'a', v: 1, tags: ['x', 'y'] },
  { k: 'b', v: 5, tags: [] },
]

describe('SELECT', () => {
  test.each([
    ['select k from t where v > 1;', [{ k: 'b' }]],
    ['SELECT t.k key, x.nothing, v * 2 FROM t WHERE v = 1', [{ key: 'a', nothing: null, 'v * 2': 2 }]],
    ['SELECT e.*, v + 1 AS v FROM t AS e WHERE e.v = 5', [{ k: 'b', tags: [], v: 6 }]],
    ['SELECT $type, w FROM (SELECT v AS w FROM t) s WHERE s.w < 5', [{ $type: 't', w: 1 }]],
    ['WITH low AS (SELECT * FROM t WHERE v < 5), t2 AS (SELECT k FROM low) SELECT * FROM t2', [{ k: 'a' }]],
    [
      "SELECT k, v FROM t WHERE v = 1 UNION ALL SELECT 'z', v AS w FROM t WHERE v = 5",
      [
        { k: 'a', v: 1 },
        { k: 'z', v: 5 },
      ],
    ],
    [
      'SELECT k, tag FROM t, UNNEST(tags) AS tag',
      [
        { k: 'a', tag: 'x' },
        { k: 'a', tag: 'y' },
      ],
    ],
    ['SELECT u.tag, n FROM t CROSS JOIN UNNEST(tags) WITH ORDINALITY AS u (tag, n) WHERE n = 2', [{ tag: 'y', n: 2 }]],
    ['SELECT k FROM t LEFT JOIN UNNEST(tags) AS tag ON TRUE WHERE tag IS NULL', [{ k: 'b' }]],
    ['CREATE QUERY big AS SELECT k FROM t WHERE v > 1; SELECT k, $type AS type FROM big', [{ k: 'b', type: 'big' }]],
    ['SELECT sum(v) OVER w AS s FROM t WINDOW w AS (ORDER BY v ROWS 1 PRECEDING)', [{ s: 1 }, { s: 6 }]],
    [
      'SELECT upper(k) AS key, count(*) AS n FROM t GROUP BY 1',
      [
        { key: 'A', n: 1 },
        { key: 'B', n: 1 },
      ],
    ],
  ])('%s', async (sql, expected) => {
    expect(await run(sql, { t })).toEqual(expected)
  })

  test("a field may have its type's name, or a name that objects inherit", async () => {
    expect(await run('SELECT battery.level FROM battery', { battery: [{ battery: { level: 9 } }] })).toEqual([
      { level: 9 },
    ])
    const odd = JSON.parse('{"__proto__": 1, "constructor": 2}')
    for (const columns of ['__proto__, constructor, toString', '*, toString']) {
      const [row] = await run(`SELECT ${columns} FROM constructor`, { constructor: [odd] })
      expect(JSON.stringify(row)).toBe('{"__proto__":1,"constructor":2,"toString":null}')
    }
  })

  test('a star over a join keeps both columns of one name', async () => {
    const rows = await run('SELECT * FROM a JOIN b ON b.ts BETWEEN a.ts AND a.ts + 1 SECOND', {
      a: [{ ts: 1 }],
      b: [{ ts: 2, v: 3 }],
    })
    expect(rows).toEqual([{ ts: 1, 'b.ts': 2, v: 3 }])
  })

  test('a type may have dots and hyphens, and its data may be a bare value', async () => {
    expect(await run('SELECT $data AS v FROM plant-1.temps WHERE $data > 20', { 'plant-1.temps': [19, 21.5] })).toEqual(
      [{ v: 21.5 }],
    )
  })

  test("WHERE may ask about a window's bounds", async () => {
    const sql =
      "SELECT count(*) AS n FROM TUMBLE(t, v, 2 MILLISECONDS) WHERE window_start > TIMESTAMP '1970-01-01' GROUP BY window_start"
    expect(await run(sql, { t })).toEqual([{ n: 1 }])
  })
})

describe('an error points at its place', () => {
  test.each([
    ['', 1, 'expected SELECT'],
    ['SELECT FROM t', 8, 'expected a column'],
    ['SELECT a b c FROM t', 12, 'or FROM'],
    ['SELECT a FROM t WHERE', 22, 'expected a value'],
    ['SELECT a FROM t x y', 19, 'the end of the statement'],
    ['SELECT a, b AS a FROM t', 11, 'two columns are called "a"'],
    ['SELECT prise FROM (SELECT price FROM t)', 8, 'did you mean "price"'],
    ['SELECT x.* FROM t', 8, 'nothing in FROM is called "x"'],
    ['SELECT a FROM t, u', 16, 'FROM (a, b)'],
    ['SELECT a FROM t JOIN t ON true', 22, 'give one an alias'],
    ['SELECT a FROM t UNION SELECT a FROM u', 17, 'UNION ALL'],
    ['SELECT a FROM t UNION ALL SELECT a, b FROM u', 27, 'has 2 columns'],
    ["CREATE QUERY q WITH (latenes = '1s') AS SELECT a FROM t", 22, 'did you mean "lateness"'],
    ["CREATE QUERY q WITH (lateness = 'long') AS SELECT a FROM t", 22, 'must be a duration'],
    ["CREATE QUERY q WITH (time_zone = 'Mars') AS SELECT a FROM t", 22, 'must be a time zone'],
    ['CREATE QUERY q AS SELECT a FROM q', 33, 'cannot read its own results'],
    ['CREATE VIEW q AS SELECT a FROM t', 8, 'QUERY or TABLE'],
  ])('%s', (sql, column, reason) => {
    expect(() => explainQuery(sql)).toThrow(`column ${column}: `)
    expect(() => explainQuery(sql)).toThrow(reason)
  })

  test('a query that is too deep or too large is refused quickly', () => {
    const deep = `${'SELECT * FROM ('.repeat(20_000)}t${')'.repeat(20_000)}`
    const doubling = Array.from(
      { length: 60 },
      (_, n) => `w${n + 1} AS (SELECT * FROM w${n} UNION ALL SELECT * FROM w${n})`,
    )
    const chain = Array.from({ length: 20_000 }, (_, n) => `w${n + 1} AS (SELECT a FROM w${n})`)
    for (const sql of [deep, `WITH ${doubling} SELECT * FROM w60`, `WITH ${chain} SELECT * FROM w20000`]) {
      expect(() => explainQuery(sql)).toThrow(/^Query error/)
    }
  })
})

test('explain shows the steps, and what is pushed into the subscription', () => {
  expect(
    explainQuery('CREATE QUERY q AS SELECT p FROM (SELECT price AS p FROM trades t WHERE t.size > 5) WHERE p < 3'),
  ).toBe(
    [
      'Query q',
      '  Select p',
      '    Filter p < 3',
      '      Select p',
      '        Filter t.size > 5',
      '          Read trades',
      'Subscribes to trades where size > 5 AND price < 3',
    ].join('\n'),
  )
})
