import fc from 'fast-check'
import { expect, test } from 'vitest'
import { run, runRestoring } from '../harness.js'
import { findMatches, spell, TooSlow } from './twin.js'

const rowsOf = ({ rows, taken }, name?) =>
  taken.filter(({ variable }) => name === undefined || variable === name).map(({ at }) => rows[at])
const total = (rows) => (rows.length > 0 ? rows.reduce((sum, { v }) => sum + v, 0) : null)
const value = ({ rows, at }) => rows[at].v

/** Each condition in SQL, and for the twin, where comparing with undefined is false as it is with NULL. */
const CONDITIONS = [
  ['TRUE', () => true],
  ['v > 0', (m) => value(m) > 0],
  ['v < 3', (m) => value(m) < 3],
  ['v = 1', (m) => value(m) === 1],
  ['v <> 1', (m) => value(m) !== 1],
  ['v = 3', (m) => value(m) === 3],
  ['v <= PREV(v)', (m) => value(m) <= m.rows[m.at - 1]?.v],
  ['v >= NEXT(v, 2)', (m) => value(m) >= m.rows[m.at + 2]?.v],
  ['v >= A.v', (m) => value(m) >= rowsOf(m, 'A').at(-1)?.v],
  ['v = FIRST(v)', (m) => value(m) === rowsOf(m)[0].v],
  ['n - FIRST(n) < 40', (m) => m.at - m.taken[0].at < 40],
  ['v <= coalesce(LAST(B.v, 1), 2)', (m) => value(m) <= (rowsOf(m, 'B').at(-2)?.v ?? 2)],
  ['count(A.*) < 4', (m) => rowsOf(m, 'A').length < 4],
  ['sum(v) % 3 <> 0', (m) => total(rowsOf(m)) % 3 !== 0],
  ['count(DISTINCT v) < 3', (m) => new Set(rowsOf(m).map(({ v }) => v)).size < 3],
  ['v <> MATCH_NUMBER() % 4', (m) => value(m) !== m.number % 4],
]

/** Each measure in SQL, and for the twin: `m` is the match so far, and `whole` all of it. */
const MEASURES = {
  path: ['array_agg(CLASSIFIER() || n)', (m) => (m.taken.length ? m.taken.map((t) => t.variable + t.at) : null)],
  size: ['FINAL count(*)', (_, whole) => whole.taken.length],
  total: ['sum(A.v)', (m) => total(rowsOf(m, 'A'))],
  first_b: ['FIRST(B.n)', (m) => rowsOf(m, 'B')[0]?.n],
  second: ['FIRST(n, 1)', (m) => rowsOf(m)[1]?.n],
  last_but_one: ['LAST(A.n, 1)', (m) => rowsOf(m, 'A').at(-2)?.n],
  before_c: ['PREV(C.v)', (m) => m.rows[rowsOf(m, 'C').at(-1)?.n - 1]?.v],
}

const name = fc.constantFrom('A', 'B', 'C')
const variable = name.map((name) => ({ kind: 'variable', name }))
const group = (kind, part) => fc.array(part, { minLength: 2, maxLength: 3 }).map((parts) => ({ kind, parts }))
const repeat = (body, ...bounds) =>
  fc
    .tuple(body, fc.constantFrom(...bounds), fc.constantFrom(true, true, false))
    .map(([body, [min, max], greedy]) => ({ kind: 'repeat', body, min, max, greedy }))

const { pattern } = fc.letrec((tie) => ({
  pattern: fc.oneof(
    { maxDepth: 3 },
    { weight: 3, arbitrary: variable },
    { weight: 5, arbitrary: repeat(tie('pattern'), [0], [1], [1], [0, 1], [2], [1, 3], [2, 2], [20]) },
    { weight: 6, arbitrary: group('sequence', tie('pattern')) },
    { weight: 2, arbitrary: group('alternation', tie('pattern')) },
    { weight: 1, arbitrary: group('permute', fc.oneof(variable, repeat(variable, [0], [1]))) },
    { weight: 1, arbitrary: fc.record({ kind: fc.constant('exclusion'), body: tie('pattern') }) },
    { weight: 1, arbitrary: fc.record({ kind: fc.constant('text'), name: fc.constantFrom('^', '$', '()') }) },
    {
      weight: 2,
      arbitrary: fc.record({
        kind: fc.constant('gap'),
        before: fc.oneof(variable, repeat(variable, [1], [1, 2])),
        not: fc.option(name),
        after: fc.oneof(variable, repeat(variable, [1], [2]), group('alternation', variable)),
      }),
    },
  ),
}))

const query = fc
  .record({
    pattern,
    absent: fc.oneof(fc.constant(null), fc.constant(null), fc.constant(null), name),
    conditions: fc.array(fc.constantFrom(...CONDITIONS.slice(0, 6), ...CONDITIONS), { minLength: 3, maxLength: 3 }),
    within: fc.constantFrom(undefined, undefined, 3, 10, 45),
    skip: fc.constantFrom('PAST LAST ROW', 'PAST LAST ROW', 'TO NEXT ROW', 'TO NEXT ROW', 'TO LAST B', 'TO FIRST C'),
    rows: fc.constantFrom('ONE ROW PER MATCH', 'ONE ROW PER MATCH', 'ALL ROWS PER MATCH'),
    isNumbered: fc.boolean(),
  })
  .map(({ pattern, absent, conditions, ...rest }) => ({
    ...rest,
    pattern: absent && rest.within ? { kind: 'absence', before: pattern, not: absent } : pattern,
    sql: conditions.map(([sql], place) => `${'ABC'[place]} AS ${sql}`),
    define: Object.fromEntries(conditions.map(([, fits], place) => ['ABC'[place], fits])),
  }))

/** Stretches of one value, some long enough for later attempts to start following the first. */
const stretch = fc.tuple(fc.nat(3), fc.constantFrom(1, 1, 1, 2, 5, 40), fc.constantFrom(1, 1, 0, 2))
const input = fc.array(stretch, { minLength: 3, maxLength: 9 }).map((stretches) => {
  let ts = 0
  const rows = stretches.flatMap(([v, length, step]) => Array.from({ length }, () => ({ v, step })))
  return rows.slice(0, 100).map(({ v, step }, n) => {
    ts += step
    return { n, v, ts }
  })
})

function sqlOf({ pattern, sql, within, skip, rows, isNumbered }) {
  const measures = Object.entries(MEASURES).map(([name, [sql]]) => `${sql} AS ${name}`)
  // The branch that can never match makes every variable part of the pattern.
  return `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts
    MEASURES ${measures.join(', ')}${isNumbered ? ', MATCH_NUMBER() AS number' : ''} ${rows} AFTER MATCH SKIP ${skip}
    PATTERN (${spell(pattern)} | $ A B C) ${within ? `WITHIN ${within} MILLISECONDS` : ''} DEFINE ${sql.join(', ')})`
}

function resultsOf(query, rows, { start, number, taken }) {
  const measure = (sofar) => ({
    ...Object.fromEntries(
      Object.entries(MEASURES).map(([name, [, of]]) => [name, of({ rows, taken: sofar }, { taken }) ?? null]),
    ),
    ...(query.isNumbered && { number }),
  })
  if (query.rows.startsWith('ONE')) return [measure(taken)]
  if (taken.length === 0) return [{ ...measure([]), ...rows[start] }]
  return taken.flatMap(({ at, excluded }, place) =>
    excluded ? [] : [{ ...measure(taken.slice(0, place + 1)), ...rows[at] }],
  )
}

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort()

function agreesWithTwin(runner) {
  return fc.asyncProperty(query, input, async (query, rows) => {
    let matches: ReturnType<typeof findMatches>
    try {
      matches = findMatches(query, rows)
    } catch (error) {
      fc.pre(!(error instanceof TooSlow))
      throw error
    }
    const sql = sqlOf(query)
    const actual = async () => runner(sql, { t: rows })
    if (matches === 'error') await expect(actual(), sql).rejects.toThrow('AFTER MATCH SKIP')
    else expect(sorted(await actual()), sql).toEqual(sorted(matches.flatMap((match) => resultsOf(query, rows, match))))
  })
}

const seed = Number(process.env.SEED ?? 1)
const scale = Number(process.env.SCALE ?? 1)

test('any pattern gives what backtracking gives', { timeout: 60_000 * scale }, async () => {
  await fc.assert(agreesWithTwin(run), { seed, numRuns: 500 * scale })
})

test('also when it is saved and restored between any two rows', { timeout: 60_000 * scale }, async () => {
  await fc.assert(agreesWithTwin(runRestoring), { seed: seed + 1, numRuns: 150 * scale })
})
