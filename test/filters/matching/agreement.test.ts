import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileFilter } from '../../../src/filters/filter.js'
import { FilterIndex } from '../../../src/filters/matching/filter-index.js'
import { hasShared, sharedCases } from '../../shared.js'
import { anyEvent, anyFilter, dice } from '../random-filters.js'

const SEED = Number(process.env.SEED ?? 1)

/** Adds and removes filters at random, now and then comparing the index with a scan. Returns how many matches it saw. */
function churn(texts, events, seed) {
  const roll = dice(seed)
  const filters = texts.map(compileFilter)
  const index = new FilterIndex()
  const live = new Set()
  let matches = 0
  const compare = () => {
    for (const { data, envelope } of events) {
      const expected = [...live].filter((key) => filters[key].matches(data, envelope))
      const found = new Set(index.match(data, envelope))
      const wrong = [...expected.filter((key) => !found.delete(key)), ...found]
      if (wrong.length > 0) expect({ data, envelope, wrong: wrong.map((key) => texts[key]) }).toBeUndefined()
      matches += expected.length
    }
  }
  const toggle = (key) => {
    if (live.delete(key)) expect(index.remove(texts[key], key)).toBe(true)
    else {
      index.add(filters[key], key)
      live.add(key)
    }
  }
  for (const key of texts.keys()) toggle(key)
  compare()
  for (let step = 0; step < texts.length; step++) toggle(roll(texts.length))
  compare()
  for (const key of live) if (roll(10) > 0) toggle(key)
  compare()
  for (const key of live) toggle(key)
  expect([index.size, index.match(events[0].data), index.fields()]).toEqual([0, [], new Set()])
  return matches
}

test.each([3, 30, 1000])('the index agrees with plain evaluation while %i filters of any kind come and go', (count) => {
  const events = fc.sample(anyEvent, { seed: SEED, numRuns: 150 })
  let matches = 0
  for (let round = 0; round < 40 / Math.sqrt(count); round++) {
    const seed = SEED * 1000 + round
    matches += churn(fc.sample(anyFilter, { seed, numRuns: count }), events, seed)
  }
  expect(matches).toBeGreaterThan(100)
})

const roll = dice(SEED)
const signed = () => (roll(2001) - 1000) / 10
const band = (field, low = signed()) => `${field} BETWEEN ${low} AND ${low + roll(300) / 10}`
const letters = (count) => Array.from({ length: count }, () => 'ab/'[roll(3)]).join('')
const day = () => `2024-0${1 + roll(3)}-${10 + roll(19)}`
const WORDS = ['garden', 'garage', 'pool', 'view', 'lift', 'attic', 'cellar', 'porch', 'shed', 'barn']
const word = () => WORDS[roll(WORDS.length)]

const SHAPES = {
  'bands in sorted order': (n) => band('x', n / 10 - 70),
  'bands in falling order': (n) => `${band('x', 70 - n / 10)} AND ${band('y')}`,
  'nested bands': (n) => `x > ${-n / 10} AND x < ${n / 10}`,
  'one-sided thresholds': () => `x ${['<', '<=', '>', '>='][roll(4)]} ${signed()} AND y > ${signed()}`,
  'the same band with other conditions': (n) => `x BETWEEN 0 AND 50 AND y <> ${n}`,
  'six ranges at once': () => [...'uvwxyz'].map((field) => `${field} > ${signed() - 80}`).join(' AND '),
  'sets with bands': () => `k IN (${roll(9)}, ${roll(9)}, ${roll(9)}) AND s IN ('a', '${letters(2)}') AND ${band('x')}`,
  'many field names': () => `f${roll(200)} > ${signed()} OR deep.g${roll(200)} = ${roll(2)}`,
  prefixes: () => `s LIKE '${letters(roll(7))}%' AND k <> ${roll(9)}`,
  'ranges of text': () => `day >= '${day()}' AND day < '${day()}'`,
  'words, a circle and a price': () =>
    `contains_words(about, '${word()} ${word()}') AND geo_distance(u, lon, ${signed() * 0.9}, ${signed() * 1.8}) < 4e6 AND x < ${signed()}`,
}

test.each(Object.keys(SHAPES))('the index agrees with plain evaluation on %s', (shape) => {
  const events = Array.from({ length: 60 }, () => ({
    data: {
      ...Object.fromEntries([...'uvwxyz'].map((field) => [field, signed()])),
      [`f${roll(200)}`]: signed(),
      deep: { [`g${roll(200)}`]: roll(2) },
      k: roll(9),
      s: letters(roll(8)),
      day: day(),
      lon: signed() * 3.6,
      about: Array.from({ length: 6 }, word).join(', '),
    },
  }))
  const texts = Array.from({ length: 1500 }, (_, n) => SHAPES[shape](n))
  expect(churn(texts, events, SEED)).toBeGreaterThan(100)
})

test.skipIf(!hasShared)('every case of the answer key passes, alone and among all the others', () => {
  const cases = sharedCases('filters')
  const together = new FilterIndex()
  for (const { id, filter } of cases) together.add(filter, id)
  const wrong = cases.filter(({ id, filter, event, matches }) => {
    const alone = new FilterIndex()
    alone.add(filter, id)
    return alone.match(event).includes(id) !== matches || together.match(event).includes(id) !== matches
  })
  expect(wrong).toEqual([])
})
