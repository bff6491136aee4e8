import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { FUNCTION_NAMES } from '../../src/filters/calls.js'
import { explainFilter } from '../../src/filters/explain.js'
import { compileFilter } from '../../src/filters/filter.js'
import { parseExpression } from '../../src/filters/parser.js'
import { printExpression } from '../../src/filters/printer.js'
import { SourceError } from '../../src/filters/source.js'
import { Tokens } from '../../src/filters/tokens.js'
import { stringifyJson } from '../../src/protocol/json.js'

const parse = (text) => parseExpression(new Tokens({ text, label: 'Query' }))

function errorOf(text) {
  try {
    compileFilter(text)
  } catch (error) {
    if (error instanceof SourceError) return error
    throw error
  }
}

describe('errors', () => {
  test('show the place', () => {
    expect(errorOf('price > AND size < 5').message).toBe(
      ['Filter error at column 9: expected a value after ">"', '  price > AND size < 5', '          ^'].join('\n'),
    )
  })

  test('name the line where there are several, and show only the near part of a long one', () => {
    const lines = errorOf(`a = 1\r\nAND ${'b = 1 AND '.repeat(50)}== \u001b[2J${' c'.repeat(99)}`).message.split('\n')
    expect(lines[0]).toContain('line 2, column 505')
    expect(lines[1].slice(lines[2].indexOf('^'))).toMatch(/^== {2}\[2J[ c]+…$/)
    expect(lines[1].length).toBeLessThan(130)
  })

  // ▸ marks the place.
  test.each([
    ['a ▸== 1', 'write = to compare'],
    ['a = 1 ▸&& b = 2', 'write AND'],
    ['a = 1 ▸|| b = 2', 'write OR'],
    ['(a = 1) ▸|| (b = 2)', 'write OR'],
    ['▸!a', 'write NOT'],
    ['1 < a ▸< 5', 'do not chain'],
    ['a = ▸‘x’', 'curly quote'],
    ["a = ▸'x", 'never closed'],
    ['(a = 1▸', 'expected ")", but the filter ends here'],
    ['a = 1▸)', 'no "("'],
    ['city = New ▸York', 'single quotes'],
    ['▸WHERE a = 1', 'leave out WHERE'],
    ['a IS ▸5', 'write ='],
    ["a IN ▸'x'", 'parentheses'],
    ['a IN (1, ▸)', 'expected a value after ","'],
    ['▸price + 1', 'expected a condition, but this is a number'],
    ["a = 'x' OR ▸'y'", 'expected a condition, but this is text'],
    ['▸avg(price) > 1', 'use it in a query'],
    ['▸count(*) > 1', 'use it in a query'],
    ['▸lenght(a) > 1', 'did you mean "length"?'],
    ['▸constructor(a)', 'unknown function'],
    ['ts > ▸now()', '$time'],
    ['▸lower(a, b) = c', 'takes 1 argument, not 2'],
    ['▸lower(DISTINCT a) = c', 'works on one row'],
    ['any_match(r, ▸r.a > 1)', 'expected a lambda'],
    ['r[▸-1] = 1', 'counted from 0'],
    ["▸$subjet = 'a'", 'did you mean "$subject"?'],
    ["$time > ▸'yesterday'", 'not a time'],
    ['▸$time + 5 > a', 'use a duration'],
    ['a > b + 1 ▸MONTH', 'HOURS or DAYS'],
    ['a > ▸5m', '5 MINUTES'],
    ["hour(a, ▸'Mars/Base') = 1", 'unknown time zone'],
    ["date_trunc(▸'eon', a) = b", "one of 'millisecond'"],
    ['CAST(a AS ▸INTEGR) = 1', 'did you mean "INTEGER"?'],
    ["regexp_like(a, ▸'(a)\\1')", 'no backreferences'],
    ["a LIKE ▸'x!' ESCAPE '!'", 'must be followed by'],
  ])('%s', (marked, advice) => {
    const error = errorOf(marked.replace('▸', ''))
    expect(error.reason).toContain(advice)
    expect(error.offset).toBe(marked.indexOf('▸'))
  })
})

describe('limits', () => {
  test.each([
    ['parentheses', '('.repeat(100_000)],
    ['NOT', `${'NOT '.repeat(100_000)}a`],
    ['calls', 'abs('.repeat(100_000)],
    ['a sum', `${'a+'.repeat(100_000)}a > 1`],
    ['casts', `a${'::int'.repeat(100_000)} > 1`],
    ['sums of sums', `${'('.repeat(200)}a${`${'+a'.repeat(200)})`.repeat(200)} > 1`],
  ])('deep %s are refused', (_, text) => expect(errorOf(text).reason).toContain('levels deep'))

  test('too long a text is refused', () => expect(errorOf(`a = '${'x'.repeat(1e6)}'`).reason).toContain('limit'))

  test('long lists and chains are not deep', () => {
    const ids = Array.from({ length: 20_000 }, (_, id) => id)
    expect(compileFilter(`id IN (${ids})`).matches({ id: 19_999 })).toBe(true)
    expect(compileFilter(`id = ${ids.join(' OR id = ')}`).matches({ id: 19_999 })).toBe(true)
  })
})

describe('canonical text', () => {
  test.each([
    ['((a!=1))and not(b in(1,2.50))', 'a <> 1 AND b NOT IN (1, 2.5)'],
    ['a-(b-c)*-(-d)', 'a - (b - c) * -(-d)'],
    ['"a"."b c"[0] || "end"', 'concat(a."b c"[0], "end")'],
    ['final COUNT(A.*) + running sum(distinct A.$data.x)', 'FINAL count(A.*) + RUNNING sum(DISTINCT A.$data.x)'],
    ['count(*) filter (where A.$TIME > 5 minutes)', "count(*) FILTER (WHERE A.$time > INTERVAL '5' MINUTE)"],
    ['lag(x ignore nulls) over w', 'lag(x) IGNORE NULLS OVER w'],
    [
      'avg(x) over (partition by k, j order by ts desc rows between 19 preceding and current row)',
      'avg(x) OVER (PARTITION BY k, j ORDER BY ts DESC ROWS 19 PRECEDING)',
    ],
    ['max(x) over (range 1 second preceding)', "max(x) OVER (RANGE INTERVAL '1000' MILLISECOND PRECEDING)"],
  ])('%s', (text, canonical) => {
    expect(printExpression(parse(text))).toBe(canonical)
    expect(printExpression(parse(canonical))).toBe(canonical)
  })

  test('an expression stops where a statement goes on', () => {
    for (const rest of ['ROWS', 'FROM t', 'AS b', '-> NOT B', 'PATTERN (A)', 'NOT NULL']) {
      const tokens = new Tokens({ text: `final + 100 ${rest}`, label: 'Query' })
      parseExpression(tokens)
      expect(tokens.peek().start).toBe(12)
    }
  })
})

describe('fuzzing', () => {
  const leaves =
    `a b x.y r[0] "q""" $data $time $id end final interval NULL TRUE 0 -1 2.5 1e300 9007199254740993 '' '7' 'a%'
    'day' 'ms' 'UTC' '2020-01-01' r o when`.split(/\s+/)
  const forms =
    `(#)|-#|NOT #|# AND #|# OR #|# = #|# < #|# + #|# - #|# * #|# / #|# IS NULL|# IS DISTINCT FROM #|# IN (#, #)
    |# IN +#|# NOT BETWEEN # AND #|# ILIKE #|(#)[#]|(#).z|[#, #]|#::date|#::int|#::timestamp|#::text|# + 2 DAYS|# * 1 HOUR
    |CASE # WHEN # THEN # END|CASE WHEN # THEN # ELSE # END|any_match(#, x -> #)|transform(#, x -> #)`.split(/\s*\|/)
  const fill = ([form, parts]) => parts.reduce((text, part) => text.replace('#', () => part), form)
  const { expression } = fc.letrec((tie) => ({
    expression: fc.oneof({ maxDepth: 3 }, fc.constantFrom(...leaves), tie('form'), tie('form'), tie('call')),
    form: fc.tuple(fc.constantFrom(...forms), fc.array(tie('expression'), { minLength: 3, maxLength: 3 })).map(fill),
    call: fc
      .tuple(fc.constantFrom(...FUNCTION_NAMES), fc.array(tie('expression'), { minLength: 1, maxLength: 3 }))
      .map(([name, args]) => `${name}(${args})`),
  }))
  const values = [
    null,
    true,
    0,
    -3.5,
    8.64e15,
    -8.64e15,
    1e308,
    2n ** 70n,
    '',
    '😀',
    '12',
    '2020-01-01',
    [],
    [1, 'a', null],
    { y: 1 },
  ]
  const value = fc.constantFrom(...values)
  const event = fc.record({ a: value, b: value, x: value, r: value, o: value })

  const bare = (node) =>
    JSON.stringify(node, (key, part) =>
      key === 'start' || key === 'end' ? undefined : typeof part === 'bigint' ? `${part}n` : part,
    )

  function check(text, data) {
    if (errorOf(text)) return false
    const filter = compileFilter(text)
    expect(bare(compileFilter(printExpression(filter.expression)).expression)).toBe(bare(filter.expression))
    expect(explainFilter(text, stringifyJson(data)).outcome.result === true).toBe(filter.matches(data))
    return true
  }

  test('an expression is refused with its place, or else prints back to itself and runs on any event', () => {
    const samples = fc.sample(fc.tuple(expression, event), { seed: 1, numRuns: 2500 })
    expect(samples.filter(([text, data]) => check(`(${text}) IS NULL`, data)).length).toBeGreaterThan(700)
  })

  test('so is any run of tokens', () => {
    const token = fc.constantFrom(...leaves, ...forms.join(' ').split(/[ #]+/), ...'\'"`$.*;{\\', '/*', '--', 'abs(')
    const samples = fc.sample(fc.tuple(fc.array(token, { maxLength: 6 }), event), { seed: 2, numRuns: 4000 })
    expect(samples.filter(([tokens, data]) => check(tokens.join(' '), data)).length).toBeGreaterThan(100)
  })

  test('no function throws, whatever an event gives it', () => {
    const triples = fc.sample(fc.tuple(value, value, value), { seed: 3, numRuns: 150 })
    for (const name of FUNCTION_NAMES) {
      for (const args of ['a', 'a, b', 'a, b, c', "'month', a", "'year', a, b", "a, 'Asia/Tokyo'"]) {
        if (errorOf(`${name}(${args}) IS NULL`)) continue
        const filter = compileFilter(`${name}(${args})::text NOT IN ('NaN', 'Invalid DateTime') IS NOT FALSE`)
        const wrong = triples.filter(([a, b, c]) => !filter.matches({ a, b, c }))
        expect(wrong, filter.text).toEqual([])
      }
    }
  })
})
