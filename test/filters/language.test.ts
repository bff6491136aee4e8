import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { compileExpression } from '../../src/filters/evaluator.js'
import { compileFilter } from '../../src/filters/filter.js'
import { parseExpression } from '../../src/filters/parser.js'
import { pathReader } from '../../src/filters/paths.js'
import { findText } from '../../src/filters/text-search.js'
import { Tokens } from '../../src/filters/tokens.js'
import { fieldsRead } from '../../src/filters/tree.js'
import { groupKey, sortOrder, valueKey } from '../../src/filters/values.js'
import { parseJson } from '../../src/protocol/json.js'

const matches = (filter, data, envelope) => compileFilter(filter).matches(data, envelope)

function evaluate(text, data = {}, more = {}) {
  const source = { text, label: 'Query' }
  const tokens = new Tokens(source)
  const expression = parseExpression(tokens)
  expect(tokens.atEnd).toBe(true)
  return compileExpression(expression, { source, path: ({ steps }) => pathReader(steps), ...more })(data)
}

/** Each line is `expression => value as JSON`. */
function examples(data, lines, scope) {
  const cases = lines.trim().split('\n')
  test.each(cases.map((line) => line.trim().split(/ +=> /)))('%s is %s', (text, json) => {
    expect(evaluate(text, data, scope)).toEqual(parseJson(json))
  })
}

describe('three-valued logic', () => {
  examples(
    { yes: true, one: 1 },
    `gone AND FALSE => false
    gone AND yes => null
    gone OR yes => true
    FALSE OR gone OR FALSE => null
    NOT gone => null
    NOT one => null
    (gone > 1) IS NOT TRUE => true
    one NOT IN (2, NULL) => null
    one IN (NULL, 1) => true
    one BETWEEN gone AND 0 => false
    gone IS DISTINCT FROM NULL => false
    one IS DISTINCT FROM gone => true
    one IS NOT DISTINCT FROM '1' => true
    CASE WHEN gone THEN 1 WHEN yes THEN 2 END => 2
    CASE one + 1 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END => "b"
    CASE one WHEN 5 THEN 'a' END => null
    if(gone, 1, 2) => 2
    coalesce(gone, NULL, one) => 1
    nullif(one, 1) => null
    nullif(one, 2) => 1`,
  )
})

describe('numbers and text', () => {
  test('devices may quote their numbers', () => {
    const values = [41, '41.5', '100', '9', '', 'n/a', null, true, undefined, ' 50', '0x40', 'Infinity', [50]]
    expect(values.filter((p) => matches('p > 40', { p }))).toEqual([41, '41.5', '100'])
    expect(values.filter((p) => matches('NOT p > 40', { p }))).toEqual(['9'])
  })

  examples(
    { id: 7, padded: '007', seven: '7', nine: '9', ten: '10', word: 'abc', yes: true },
    `id = '7' => true
    id = '007' => false
    id IN ('007', '8') => false
    id LIKE '7%' => true
    padded = 7 => true
    padded IN (7, 'x') => true
    padded = id => true
    padded = seven => false
    nine < ten => true
    nine < '10' => false
    CAST(nine AS VARCHAR) < CAST(ten AS VARCHAR) => false
    nine < word => true
    word <> id => null
    yes = 1 => null
    yes = 'true' => null
    nine + ten => 19
    word * 2 => null
    7 / 2 => 3.5
    -7 % 3 => -1
    id / 0 => null
    id % 0 => null
    1e308 * 10 => null
    -id * 0 => 0
    2 + 3 * 4 - 6 / 2 - 1 => 10
    word || '-' || id + 1 => "abc-8"
    word || gone => null
    '😀' > '～' => true
    CAST(' 41.5 ' AS INTEGER) => 42
    CAST(-2.5 AS BIGINT) => -3
    CAST(word AS DOUBLE) => null
    CAST(1.005 AS DECIMAL(10, 2)) => 1.01
    yes::text => "true"
    CAST('FALSE' AS BOOLEAN) => false`,
  )
})

describe('integers beyond 2^53', () => {
  examples(
    parseJson('{"id":9007199254740993,"below":9007199254740992,"text":"9007199254740993","float":1e20}'),
    `id = 9007199254740993 => true
    id = 9007199254740992 => false
    id > below => true
    id = text => true
    id = '9007199254740993' => true
    below IN (9007199254740993, 1) => false
    text BETWEEN 9007199254740993 AND 9007199254740993 => true
    float IN (100000000000000000000) => true
    greatest(below, id) => 9007199254740993
    CAST(text AS BIGINT) => 9007199254740993
    bitwise_and(id, 1) => 1`,
  )
})

describe('keys and order', () => {
  test('values group when they are spelt alike', () => {
    const apart = [null, 'null', '\0null', true, 'true', 7, '007', 9007199254740993n, 2 ** 53, [7], '[7]', { a: 1 }]
    expect(new Set(apart.map(valueKey)).size).toBe(apart.length)
    expect(valueKey('7')).toBe(valueKey(7))
    expect(valueKey({ a: 1, b: 2 })).toBe(valueKey({ b: 2, a: 1 }))
    expect(groupKey(['a', 'bc'])).not.toBe(groupKey(['ab', 'c']))
  })

  test('any values can be sorted together', () => {
    const sorted = [2, '9', 10, '100', '1a', 'b', false, true, [1], null]
    expect(sorted.toReversed().sort(sortOrder)).toEqual(sorted)
  })
})

describe('paths and arrays', () => {
  examples(
    parseJson(`{"r":[{"a":1,"b":9},{"a":9,"b":1}],"tags":["x",7,null],"none":[],"n":1,"x":5,"odd name":{"a.b":2},
      "word":"abc","__proto__":3,"o":{"length":4}}`),
    `r[0].a = 1 => true
    any_match(r, x -> x.a > 5 AND x.b > 5) => false
    any_match(r, x -> x.a > $data.x) => true
    all_match(r, x -> any_match(r, y -> y.a = x.b)) => true
    all_match(none, x -> FALSE) => true
    none_match(r, x -> x.c = 1) => null
    any_match(gone, x -> TRUE) => null
    transform(filter(r, x -> x.a > n), x -> x.b * 2) => [2]
    'x' IN tags => true
    '7' IN tags => true
    'y' IN tags => null
    'y' NOT IN none => true
    'a' IN word => null
    n IN [1, 2] => true
    contains(tags, 7) AND contains(word, 'bc') => true
    r[n].a => 9
    r[2].a => null
    r[0] = r[1] => false
    "odd name"."a.b" + \`odd name\`['a.b'] => 4
    word[0] => null
    tags."0" => null
    tags.length => null
    word.length => null
    o.length => 4
    constructor => null
    o.toString => null
    __proto__ => 3
    R => null`,
  )

  test('keywords are ordinary field names', () => {
    const names =
      'value time type open close date count timestamp interval from end order case final array filter in all'
    for (const name of names.split(' ')) {
      expect(matches(`${name} = 1 AND 1 = ${name} AND abs(${name}) IN (${name})`, { [name]: 1 }), name).toBe(true)
    }
  })

  test('the envelope, and data that is a bare value', () => {
    const envelope = { type: 't', subject: 'plant1/pump7', source: 'a', id: '42', timeMs: Date.UTC(2024, 0, 2) }
    const filter = "$type = 't' AND $subject LIKE 'plant1/%' AND $source = 'a' AND $id = 42 AND $time >= '2024-01-02'"
    expect(matches(`${filter} AND $data > 20`, 21.5, envelope)).toBe(true)
    expect(matches(filter, {})).toBe(false)
  })

  test('empty text matches everything, and comments are skipped', () => {
    expect(matches(' -- all\n', null)).toBe(true)
    expect(matches('\ufeffa /* one */ = 1 -- why\r\nAND\u00a0é = 2', { a: 1, é: 2 })).toBe(true)
  })

  test('the fields that an expression reads', () => {
    const read = (text) => fieldsRead(compileFilter(text).expression)
    expect(read("a.b > 1 AND any_match(r, x -> x.y = c) AND $type = 't'")).toEqual(['a', 'r', 'c'])
    expect(read('$data > 1')).toBeUndefined()
  })
})

describe('times', () => {
  const data = { iso: '2023-03-25T23:30:00Z', seconds: 1679787005, later: '2023-03-26 00:30:00', ts: 1500 }
  examples(
    data,
    `TIMESTAMP '2013-10-07T00:00:00-04:00' + ts * INTERVAL '1' MILLISECOND => "2013-10-07T04:00:01.500Z"
    seconds BETWEEN iso AND iso + 5 SECONDS => true
    seconds <= iso + 5 SECONDS => true
    seconds < iso + INTERVAL '5 seconds' => false
    seconds - iso = 5 SECONDS => true
    abs(iso - seconds) BETWEEN 4 SECONDS AND 6 SECONDS => true
    (later - iso) / 1 MINUTE => 60
    later - iso => 3600000
    iso > DATE '2023-03-25' => true
    iso - 1.5 DAYS => "2023-03-24T11:30:00.000Z"
    from_unixtime(ts) => "1970-01-01T00:25:00.000Z"
    from_unixtime(ts, 'ms') => "1970-01-01T00:00:01.500Z"
    from_unixtime(1679787005123456789, 'ns') => "2023-03-25T23:30:05.123Z"
    to_unixtime(iso) => 1679787000
    to_unixtime(seconds, 'ms') => 1679787005000
    CAST(seconds AS TIMESTAMP) => "2023-03-25T23:30:05.000Z"
    EXTRACT(HOUR FROM iso) => 23
    hour(iso, 'Asia/Tokyo') => 8
    [year(iso), quarter(iso), month(iso), week(iso), day(iso), dow(iso), doy(iso)] => [2023,1,3,12,25,6,84]
    date_trunc('hour', iso, 'Asia/Kolkata') => "2023-03-25T23:30:00.000Z"
    date_trunc('month', iso) => "2023-03-01T00:00:00.000Z"
    date_add('month', 1, '2023-01-31') => "2023-02-28T00:00:00.000Z"
    date_diff('minute', iso, later) => 60
    date_diff('month', '2023-01-15', iso) => 2
    format_datetime(iso, 'dd MMM yyyy') => "25 Mar 2023"
    parse_datetime('25/03/2023', 'dd/MM/yyyy') => "2023-03-25T00:00:00.000Z"`,
  )

  describe("in the query's zone", () => {
    examples(
      data,
      `date(iso) => "2023-03-26"
      later = TIMESTAMP '2023-03-25T23:30:00Z' => true
      date_trunc('day', iso) => "2023-03-25T23:00:00.000Z"
      date_add('day', 1, iso) - iso = 23 HOURS => true`,
      { timeZone: 'Europe/Paris' },
    )
  })
})

describe('functions', () => {
  examples(
    { s: ' Zürich😀 ', path: 'plant1/pump7', list: [3, '10', null, 3], ad: 'House with GARDEN, garage; café.' },
    String.raw`length(trim(s)) => 7
    upper(rtrim(s)) => " ZÜRICH😀"
    TRIM(LEADING '0' FROM '0070') => "70"
    substr(s, -2, 1) => "😀"
    SUBSTRING(path FROM 8 FOR 4) => "pump"
    left(path, 5) || right(path, 1) => "plant7"
    POSITION('/' IN path) => 7
    split(path, '/')[1] => "pump7"
    split_part(path, '/', 3) => null
    replace(path, 'p', '$&') => "$&lant1/$&um$&7"
    lpad(7, 3, '0') || rpad('abc', 2) => "007ab"
    reverse('a😀') || repeat('x', 2) => "😀axx"
    starts_with(path, 'plant') AND ends_with(path, 7) => true
    concat_ws('-', 'a', gone, 1) => "a-1"
    s ILIKE '%ZÜRICH_ ' => true
    'ΟΔΟΣ' ILIKE 'οδοσ' => true
    'aXa' LIKE 'aX%Xa' => false
    '5%' LIKE '_!%' ESCAPE '!' => true
    path LIKE left(path, 3) || '%' => true
    regexp_like(path, '(?i)PUMP\d$') => true
    regexp_like(path, '(' || path) => null
    regexp_extract(path, '(\d)/', 1) => "1"
    regexp_replace(path, '([a-z]+)(\d)', '$2\$$1') => "1$plant/7$pump"
    contains_words(ad, 'garage garden CAFÉ') => true
    contains_words(ad, 'gar') => false
    [round(2.5), round(-2.5), round(1234.5678, 2), round(1250, -2), trunc(-1.99, 1)] => [3,-3,1234.57,1300,-1.9]
    [floor(-1.5), ceil(-0.5), sign('-3'), power(2, 10), log(2, 8), mod(7, 4)] => [-2,0,-1,1024,3,3]
    [sqrt(-1), ln(0), least(1, gone), greatest(1, 'a')] => [null,null,null,null]
    round(geo_distance(48.8566, 2.3522, '51.5074', -0.1278) / 1000) => 344
    round(geo_distance(0, 179.9995, 0, -179.9995)) => 111
    geo_distance(91, 0, 0, 0) => null
    [cardinality(list), array_min(list), array_max(list), array_sum(list)] => [4,3,"10",16]
    array_sort(array_distinct(list)) => [3,"10",null]
    array_join(slice(list, 2, 3), '+') => "10+3"
    element_at(list, -1) + element_at(list, 2) => 13
    arrays_overlap(list, ARRAY[10]) => true
    json_parse('{"a":[1]}').a[0] => 1
    json_format(list) => "[3,\"10\",null,3]"
    [typeof(list), typeof(gone), keys($data)[0]] => ["array","null","s"]`,
  )
})

test("a scope's own functions may take a lambda's parameter", () => {
  const resolve = (node, compile) => {
    if (node.kind !== 'call' || node.name !== 'twice') return undefined
    const argument = compile(node.args[0])
    return (row) => argument(row) * 2
  }
  expect(evaluate('transform(list, x -> Twice(x) + 1)', { list: [1, 2] }, { resolve })).toEqual([3, 5])
})

describe('hostile input ends quickly', () => {
  test('LIKE and regular expressions do not backtrack', () => {
    const data = { s: `${'a'.repeat(200_000)}!` }
    expect(matches(`s LIKE '${'%a_'.repeat(2000)}%b'`, data)).toBe(false)
    expect(matches("regexp_like(s, '^(a+)+$')", data)).toBe(false)
  })

  test('long text is found where indexOf finds it, without its worst case', () => {
    const runs = (longest) => fc.array(fc.nat(3), { minLength: 4, maxLength: longest })
    const spell = (lengths) => lengths.map((length) => `${'a'.repeat(70 + length)}b`).join('')
    const agrees = (text, sought) => findText(text, sought, 1) === text.indexOf(sought, 1)
    fc.assert(fc.property(runs(400).map(spell), runs(4).map(spell), agrees), { seed: 1, numRuns: 1000 })
    const half = 'a'.repeat(100_000)
    expect(matches(`s LIKE '%${half}b${half}%'`, { s: `${half.repeat(20)}b${half}` })).toBe(true)
  })

  test('an operand is computed once, however it is nested', () => {
    let text = 'x'
    for (let level = 0; level < 60; level++) text = `CASE WHEN ${text} - y BETWEEN 0 AND 2 SECONDS THEN 1 END`
    expect(evaluate(text, { x: 1, y: 0 })).toBe(1)
  })

  test('loops in loops have a budget, which each event gets afresh', () => {
    const filter = compileFilter('NOT any_match(r, a -> any_match(r, b -> any_match(r, c -> a + b + c < 0)))')
    expect(filter.matches({ r: Array(5000).fill(1) })).toBe(false)
    expect(filter.matches({ r: Array(50).fill(1) })).toBe(true)
  })

  test('text cannot be grown without end', () => {
    expect(evaluate(`${'replace('.repeat(30)}'a'${", 'a', 'aaaaaaaaaa')".repeat(30)}`)).toBeNull()
  })

  test('data that is too deep to take whole is NULL', () => {
    const deep = JSON.parse('['.repeat(50_000) + ']'.repeat(50_000))
    for (const text of ['a = b', "a || ''", 'a::text', 'json_format(a)', 'array_sort([a, b])', 'array_distinct(a)']) {
      expect(evaluate(text, { a: deep, b: deep })).toBeNull()
    }
  })
})
