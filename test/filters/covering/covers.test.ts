import fc from 'fast-check'
import { expect, test } from 'vitest'
import { covers } from '../../../src/filters/covering/covers.js'
import { compileFilter } from '../../../src/filters/filter.js'
import { anyEvent, anyFilter, dice } from '../random-filters.js'

const SEED = Number(process.env.SEED ?? 1)
const textCovers = (broad, narrow) => covers(compileFilter(broad), compileFilter(narrow))

test.each([
  ['price > 10', 'price > 20'],
  ['price >= 10', '10 < price'],
  ['', 'price > 20'],
  ['price > 10', "symbol = 'IBM' AND price BETWEEN 11 AND 12"],
  ["s IN ('a', 'b', 'c')", "s = 'a' OR s = 'b'"],
  ["s LIKE 'ab%'", "s LIKE 'abc%'"],
  ["s LIKE 'ab%'", "s LIKE 'ab%c'"],
  ["s LIKE 'ab%'", "s IN ('ab', 'abc')"],
  ["s >= 'a' AND s < 'b'", "s LIKE 'ab%'"],
  ['x <> 5', 'x > 5'],
  ['x NOT IN (1, 2)', 'NOT (x BETWEEN 0 AND 3)'],
  ['x IS NOT NULL', 'x > 5'],
  ['id = 7', "id = '7'"],
  ['id > 9007199254740992', 'id > 9007199254740993'],
  ['a = 1 OR b = 2', 'b = 2 AND c = 3'],
  ['a > b', 'a > b AND c = 1'],
  ["contains_words(t, 'garden')", "contains_words(t, 'Garage GARDEN')"],
  ['geo_distance(lat, lon, 52, 4) < 3000', 'geo_distance(lat, lon, 52, 4) < 2000'],
  ["$subject LIKE 'plant1/%'", "$subject = 'plant1/pump7'"],
  ["ts >= TIMESTAMP '2024-01-01T00:00:00Z'", "ts > TIMESTAMP '2024-01-01T02:00:00+01:00'"],
  ["$time < '2024-02-01'", "$time BETWEEN DATE '2024-01-01' AND DATE '2024-01-31'"],
  ['a = 1', 'b > 2 AND b < 1'],
])('%j covers %j, and not the other way round', (broad, narrow) => {
  expect([textCovers(broad, narrow), textCovers(narrow, broad)]).toEqual([true, false])
})

test.each([
  ['x > 5 OR x <= 5', '', 'a missing field meets neither'],
  ["x <> 'a'", 'x IS NOT NULL', 'true is neither equal nor unequal to a text'],
  ["x > '10'", 'x > 20', '"020" is below "10" as text'],
  ['x <> 1', "x = 'a'", '"a" is no number'],
])('%j does not cover %j: %s', (broad, narrow) => {
  expect(textCovers(broad, narrow)).toBe(false)
})

test('covers never holds where an event matches the narrow filter and not the broad one', () => {
  const events = fc.sample(anyEvent, { seed: SEED, numRuns: 1000 })
  const filters = fc.sample(anyFilter, { seed: SEED, numRuns: 220 }).map(compileFilter)
  const matched = filters.map((filter) => events.filter(({ data, envelope }) => filter.matches(data, envelope)))
  let telling = 0
  for (const broad of filters) {
    expect(covers(broad, broad), broad.text).toBe(true)
    for (const [at, narrow] of filters.entries()) {
      if (broad === narrow || matched[at].length === 0 || !covers(broad, narrow)) continue
      const lost = matched[at].find(({ data, envelope }) => !broad.matches(data, envelope))
      expect(lost, `${broad.text} against ${narrow.text}`).toBeUndefined()
      telling++
    }
  }
  expect(telling).toBeGreaterThan(100)
})

test('between conjunctions of ranges, sets and prefixes, covers holds whenever no event tells against it', () => {
  const roll = dice(SEED)
  const pick = (items) => items[roll(items.length)]
  const texts = ['a', 'ab', 'b', 'ba']
  const text = () => `'${pick(texts)}'`
  const order = () => pick(['<', '<=', '>', '>=', '=', '<>'])
  const atoms = [
    () => `${pick('xy')} ${order()} ${roll(3)}`,
    () => `${pick('xy')} ${pick(['', 'NOT'])} BETWEEN ${roll(3)} AND ${roll(3)}`,
    () => `${pick('xy')} ${pick(['', 'NOT'])} IN (${roll(3)}, ${roll(3)})`,
    () => `s ${order()} ${text()}`,
    () => `s ${pick(['', 'NOT'])} IN (${text()}, ${text()})`,
    () => `s ${pick(['', 'NOT'])} LIKE '${pick(texts)}%'`,
  ]
  // One value in each stretch that those literals mark off.
  const numbers = [null, -1, 0, 0.5, 1, 1.5, 2, 3]
  const strings = [null, '', 'a', 'aa', 'ab', 'abb', 'ac', 'b', 'b0', 'ba', 'baa', 'bb', 'c']
  const events = numbers.flatMap((x) => numbers.flatMap((y) => strings.map((s) => ({ x, y, s }))))
  const filters = Array.from({ length: 150 }, () =>
    compileFilter(Array.from({ length: 1 + roll(3) }, () => pick(atoms)()).join(' AND ')),
  )
  const matched = filters.map((filter) => events.filter((event) => filter.matches(event)))
  const wrong = filters.flatMap((broad) =>
    filters
      .filter((narrow, at) => covers(broad, narrow) !== matched[at].every((event) => broad.matches(event)))
      .map((narrow) => [broad.text, narrow.text]),
  )
  expect(wrong).toEqual([])
})
