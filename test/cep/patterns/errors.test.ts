import { expect, test } from 'vitest'
import { run } from '../harness.js'

/** ▸ marks where the error must point. */
test.each([
  ['MEASURES A.x AS x ▸DEFINE A AS x > 1', 'expected PATTERN'],
  ['PATTERN (A B) DEFINE A AS x > 1 ▸WITHIN 5 SECONDS', 'the order is'],
  ['ORDER BY ▸ts DESC PATTERN (A)', 'cannot be DESC'],
  ['MEASURES A.x ▸PATTERN (A)', 'expected AS'],
  ['PARTITION BY k MEASURES A.k AS ▸k PATTERN (A)', 'already has a column called "k"'],
  ['AFTER MATCH SKIP ▸NEXT ROW PATTERN (A)', 'TO NEXT ROW'],
  ['AFTER MATCH SKIP TO LAST ▸C PATTERN (A B)', 'C is not in PATTERN'],
  ['PATTERN (A | ▸)', 'expected a pattern variable'],
  ['PATTERN (A -> ▸)', 'expected a pattern variable'],
  ['PATTERN (A▸, B)', 'expected a pattern variable, "->", "|" or ")"'],
  ['PATTERN (A+▸+)', 'cannot follow another'],
  ['PATTERN (A▸{3,2})', 'is above the greatest'],
  ['PATTERN (A▸{0})', 'at least one repeat'],
  ['PATTERN (A{▸1.5})', 'a whole number'],
  ['PATTERN (A{▸-1})', 'a whole number'],
  ['PATTERN (A (B{1000})▸{1000})', 'over 100000 steps'],
  ['PATTERN (()▸{99999999999999999999})', 'over 100000 steps'],
  ['PATTERN (▸PERMUTE(A+, B+, C+, D+, E+, F+, G+, H+, I+))', 'over 100000 steps'],
  ['PATTERN (▸S (A?){5000} B)', 'too many ways'],
  ['PATTERN (A ▸NOT B)', 'NOT must follow'],
  ['PATTERN (A -> NOT B ▸C)', 'after a NOT step'],
  ['PATTERN (A -> NOT (B ▸C) -> D)', 'NOT takes single rows'],
  ['PATTERN (A ▸-> NOT B)', 'add WITHIN'],
  ['PATTERN ((A ▸-> NOT B) C) WITHIN 1 SECOND', 'must end the whole pattern'],
  ['PATTERN (A) WITHIN ▸5', 'expected a duration'],
  ['PATTERN (A) WITHIN ▸0 SECONDS', 'above zero'],
  ['ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (A ▸{- B -})', 'cannot be excluded'],
  ['PATTERN (A B) SUBSET ▸A = (B)', 'already a variable'],
  ['PATTERN (A B) SUBSET U = (A, ▸C)', 'C is not in PATTERN'],
  ['PATTERN (A B) SUBSET U = (A) DEFINE ▸U AS x > 1', 'U is a subset'],
  ['PATTERN (Opened) DEFINE ▸Opend AS x > 1', 'did you mean "OPENED"?'],
  ['PATTERN (A) DEFINE A AS x > 1, ▸a AS x > 2', 'defined twice'],
  ['PATTERN (A B) DEFINE B AS x > ▸C.x', 'C is not in PATTERN'],
  ['MEASURES ▸Opend.ts AS ts PATTERN (Opened)', 'did you mean "OPENED"?'],
  ['MEASURES count(▸C.*) AS n PATTERN (A)', 'C is not in PATTERN'],
  ['PATTERN (A) DEFINE A AS ▸FINAL sum(x) > 1', 'FINAL cannot be used in DEFINE'],
  ['MEASURES ▸FINAL PREV(x) AS m PATTERN (A)', 'only before FIRST, LAST or an aggregate'],
  ['MEASURES sum(A.x * ▸B.x) AS m PATTERN (A B)', 'name a SUBSET'],
  ['MEASURES sum(▸max(x)) AS m PATTERN (A)', 'MAX cannot be inside SUM'],
  ['MEASURES FIRST(▸PREV(x)) AS m PATTERN (A)', 'PREV cannot be inside FIRST'],
  ['MEASURES PREV(1 + ▸LAST(x)) AS m PATTERN (A)', 'unless it is the whole argument'],
  ['MEASURES PREV(x, ▸-1) AS m PATTERN (A)', 'whole number from 0'],
  ['MEASURES LAST(x, ▸y) AS m PATTERN (A)', 'whole number from 0'],
  ['MEASURES ▸PREV() AS m PATTERN (A)', 'takes a value'],
  ['MEASURES ▸CLASSIFIER(1) AS m PATTERN (A)', 'the name of a subset'],
  ['MEASURES ▸sum(x) OVER (ORDER BY ts) AS m PATTERN (A)', 'OVER cannot be used'],
  ['MEASURES any_match(xs, x -> PREV(▸x) > 1) AS m PATTERN (A)', "lambda's parameter"],
  ['MEASURES ▸previ(x) AS m PATTERN (A)', 'did you mean "prev"?'],
])('%s', async (clauses, reason) => {
  const marked = `SELECT * FROM t MATCH_RECOGNIZE (${clauses})`
  await expect(async () => run(marked.replace('▸', ''), { t: [] })).rejects.toMatchObject({
    reason: expect.stringContaining(reason),
    offset: marked.indexOf('▸'),
  })
})

test('a pattern nested too deeply is refused, without overflowing the stack', async () => {
  const sql = `SELECT * FROM t MATCH_RECOGNIZE (PATTERN ${'('.repeat(20_000)}A${')'.repeat(20_000)})`
  await expect(async () => run(sql, { t: [] })).rejects.toMatchObject({ name: 'SourceError' })
})
