import { describe, expect, test } from 'vitest'
import { run } from '../harness.js'
import { lettered, matches, measured, rowsFrom } from './letters.js'

describe('preference', () => {
  test.each([
    ['X+ B', 'abab', ['X0 X1 X2 B3']],
    ['X+? B', 'abab', ['X0 B1', 'X2 B3']],
    ['A | A B', 'ab', ['A0']],
    ['(A | A B) C', 'abc', ['A0 B1 C2']],
    ['A{2,3}', 'aaaaaa', ['A0 A1 A2', 'A3 A4 A5']],
    ['A{2,3}?', 'aaaaa', ['A0 A1', 'A2 A3']],
    ['A{,2} B', 'aaab', ['A1 A2 B3']],
    ['PERMUTE(A, B, C)', 'cabbca', ['C0 A1 B2', 'B3 C4 A5']],
    ['PERMUTE(X, A)', 'aa', ['X0 A1']],
    ['PERMUTE(A+, B, X)', 'aabc', ['A0 A1 B2 X3']],
    ['(A*)* B', 'aab', ['A0 A1 B2']],
    ['(A?){3} B', 'ab', ['A0 B1']],
    ['(() | A)* B', 'ab', ['A0 B1']],
    ['X (A | () | B)*', 'cab', ['X0 A1', 'X2']],
    ['A*', 'bab', ['', 'A1', '']],
  ])('%s on %s', async (pattern, letters, expected) => {
    expect(await matches(pattern, letters)).toEqual(expected)
  })

  test('PERMUTE takes ten variables', async () => {
    const names = [...'EFGHIJKLMN']
    const define = Object.fromEntries(names.map((name, place) => [name, `n = ${9 - place}`]))
    expect(await matches(`PERMUTE(${names})`, 'x'.repeat(10), { define })).toEqual(['N0 M1 L2 K3 J4 I5 H6 G7 F8 E9'])
  })
})

describe('anchors', () => {
  test.each([
    ['^ A', 'aaa', ['A0']],
    ['^ A', 'baa', []],
    ['A $', 'aaa', ['A2']],
    ['^ A+ $', 'aaa', ['A0 A1 A2']],
    ['^ A+ $', 'aab', []],
    ['A+? $', 'baa', ['A1 A2']],
    ['A (B | $)', 'abaca', ['A0 B1', 'A4']],
    ['(^ | B) A', 'aaba', ['A0', 'B2 A3']],
    ['A ^ B', 'ab', []],
    ['A $ B', 'ab', []],
    ['^', 'ab', ['']],
    ['$', 'ab', []],
  ])('%s on %s', async (pattern, letters, expected) => {
    expect(await matches(pattern, letters)).toEqual(expected)
  })

  test('hold for each partition', async () => {
    const t = [...'xyxy'].map((k, ts) => ({ k, ts }))
    const sql = 'SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES ts AS at PATTERN (^ A))'
    expect(await run(sql, { t })).toEqual([
      { k: 'x', at: 0 },
      { k: 'y', at: 1 },
    ])
  })
})

describe('measures under ALL ROWS PER MATCH, for A B+ C on xabbcy', () => {
  test.each([
    ['FIRST(B.n)', [null, 2, 2, 2]],
    ['RUNNING FIRST(B.n, 1)', [null, null, 3, 3]],
    ['FINAL FIRST(B.n)', [2, 2, 2, 2]],
    ['LAST(B.n, 1)', [null, null, 2, 2]],
    ['FINAL LAST(n, 1)', [3, 3, 3, 3]],
    ['PREV(e)', ['x', 'a', 'b', 'b']],
    ['PREV(e, 2)', [null, 'x', 'a', 'b']],
    ['NEXT(e)', ['b', 'b', 'c', 'y']],
    ['NEXT(e, 2)', ['b', 'c', 'y', null]],
    ['NEXT(B.n)', [null, 3, 4, 4]],
    ['NEXT(FIRST(B.n), 3)', [null, 5, 5, 5]],
    ['PREV(FINAL LAST(B.n), 3)', [0, 0, 0, 0]],
    ['CLASSIFIER()', ['A', 'B', 'B', 'C']],
    ['FINAL LAST(CLASSIFIER())', ['C', 'C', 'C', 'C']],
    ['PREV(CLASSIFIER())', [null, 'A', 'B', 'B']],
    ['NEXT(CLASSIFIER())', ['B', 'B', 'C', null]],
    ['PREV(FIRST(CLASSIFIER(B)))', [null, 'A', 'A', 'A']],
    ['count(DISTINCT e)', [1, 2, 2, 3]],
    ['sum(n - PREV(n))', [1, 2, 3, 4]],
    ['count(*) FILTER (WHERE n > 2)', [0, 0, 1, 2]],
    ['max_by(e, -n)', ['a', 'a', 'a', 'a']],
    ['array_agg(B.n)', [null, [2], [2, 3], [2, 3]]],
  ])('%s', async (measure, expected) => {
    expect(await measured(measure, 'A B+ C', 'xabbcy')).toEqual(expected)
  })

  test('excluded rows count in measures but are not emitted', async () => {
    expect(await measured('count(*)', 'A {- B+ -} C', 'abbc')).toEqual([1, 4])
  })
})

describe('DEFINE', () => {
  test('NEXT looks past the match, and is NULL past the end', async () => {
    expect(await matches('X', 'abaab', { define: { X: "NEXT(e) = 'b'" } })).toEqual(['X0', 'X3'])
    expect(await matches('X', 'abc', { define: { X: 'NEXT(e, 2) IS NULL' } })).toEqual(['X1', 'X2'])
    expect(await matches('A X', 'aabb', { define: { X: 'NEXT(A.e, 2) = e' } })).toEqual(['A1 X2'])
  })

  test('can read the classifier of earlier rows', async () => {
    const define = { X: "PREV(CLASSIFIER()) = 'B'" }
    expect(await matches('(A | B) X', 'acbc', { define })).toEqual(['B2 X3'])
    expect(await matches('(A | B) -> X', 'bcac', { define })).toEqual(['B0 X1'])
  })

  test('can read the match number', async () => {
    expect(await matches('X+', 'aaaaaa', { define: { X: 'count(*) <= MATCH_NUMBER()' } })).toEqual([
      'X0',
      'X1 X2',
      'X3 X4 X5',
    ])
  })
})

describe('rows in no match', () => {
  const numbers = async (pattern, letters, option) => {
    const before = `MEASURES MATCH_NUMBER() AS m ALL ROWS PER MATCH ${option}`
    return (await run(lettered(pattern, { before }), { t: rowsFrom(letters) })).map(({ e, m }) => e + (m ?? '-'))
  }

  test('WITH UNMATCHED ROWS emits them once, with NULL measures', async () => {
    expect(await numbers('A B', 'xaabya', 'WITH UNMATCHED ROWS')).toEqual(['x-', 'a-', 'a1', 'b1', 'y-', 'a-'])
  })

  test('a row in an earlier, overlapping match is not unmatched', async () => {
    const option = 'WITH UNMATCHED ROWS AFTER MATCH SKIP TO NEXT ROW'
    expect(await numbers('A+ B', 'aabx', option)).toEqual(['a1', 'a1', 'b1', 'a2', 'b2', 'x-'])
  })

  test('empty matches are numbered whether or not they are shown', async () => {
    expect(await numbers('A*', 'xax', 'SHOW EMPTY MATCHES')).toEqual(['x1', 'a2', 'x3'])
    expect(await numbers('A*', 'xax', 'WITH UNMATCHED ROWS')).toEqual(['x1', 'a2', 'x3'])
    expect(await numbers('A*', 'xax', 'OMIT EMPTY MATCHES')).toEqual(['a2'])
  })
})

describe('AFTER MATCH SKIP', () => {
  test.each([
    ['PAST LAST ROW', ['X0 X1 Y2 Y3']],
    ['TO NEXT ROW', ['X0 X1 Y2 Y3', 'X1 X2 Y3 Y4', 'X2 X3 Y4 Y5', 'X3 X4 Y5 Y6']],
    ['TO FIRST Y', ['X0 X1 Y2 Y3', 'X2 X3 Y4 Y5']],
    ['TO LAST Y', ['X0 X1 Y2 Y3', 'X3 X4 Y5 Y6']],
    ['TO Y', ['X0 X1 Y2 Y3', 'X3 X4 Y5 Y6']],
  ])('%s', async (skip, expected) => {
    expect(await matches('X{2} Y{2}', 'aaaaaaa', { skip })).toEqual(expected)
  })

  test('fails where there is no later row to skip to', async () => {
    await expect(matches('A B', 'ab', { skip: 'TO A' })).rejects.toThrow("that is the match's first row")
    await expect(matches('A B? C', 'ac', { skip: 'TO B' })).rejects.toThrow('the match has no B row')
  })
})

describe('names', () => {
  test('variables ignore case unless they are quoted', async () => {
    const define = { up: 'UP.n = 0', '"down"': '"down".n = Up.n + 1' }
    expect(await matches('Up "down"', 'xx', { define })).toEqual(['UP0 down1'])
  })

  test('a path that starts with no variable leads into the row', async () => {
    const t = [1, 2].map((ts) => ({ ts, reading: { level: ts * 10 } }))
    const sql = `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.reading.level AS low, array_agg(B.*) AS later
      PATTERN (A B) DEFINE B AS reading.level > A.reading.level)`
    expect(await run(sql, { t })).toEqual([{ low: 10, later: [t[1]] }])
  })

  test("the input's alias can be used, and keys that end alike keep their whole names", async () => {
    const t = [{ ts: 1, site: { id: 1 }, device: { id: 2 } }]
    const sql = `SELECT * FROM t I MATCH_RECOGNIZE (PARTITION BY site.id, device.id ORDER BY I.ts
      MEASURES I.$type AS type, max(I.ts) AS ts PATTERN (A))`
    expect(await run(sql, { t })).toEqual([{ 'site.id': 1, 'device.id': 2, type: 't', ts: 1 }])
  })

  test('a column may be called __proto__', async () => {
    const t = [JSON.parse('{"ts":1,"__proto__":5}')]
    const sql = 'SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts ALL ROWS PER MATCH PATTERN (A))'
    expect(JSON.stringify(await run(sql, { t }))).toBe('[{"ts":1,"__proto__":5}]')
  })
})

test('further ORDER BY keys order the rows of one time', async () => {
  const t = [2, 1, 3, 5, 4].map((seq) => ({ ts: seq > 3 ? 2 : 1, seq }))
  const sql = (order) => `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ${order} MEASURES array_agg(seq) AS s PATTERN (A+))`
  expect(await run(sql('ts, seq'), { t })).toEqual([{ s: [1, 2, 3, 4, 5] }])
  expect(await run(sql('ts, seq DESC'), { t })).toEqual([{ s: [3, 2, 1, 5, 4] }])
})
