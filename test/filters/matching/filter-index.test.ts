import { expect, test } from 'vitest'
import { compileFilter } from '../../../src/filters/filter.js'
import { describeIndexing } from '../../../src/filters/matching/describe.js'
import { FilterIndex } from '../../../src/filters/matching/filter-index.js'
import { HashTable } from '../../../src/filters/normal-form/hash-table.js'

const indexOf = (texts) => {
  const index = new FilterIndex()
  for (const [key, text] of texts.entries()) index.add(text, key)
  return index
}
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n))

test('a key comes once, however many of its filters and their alternatives match', () => {
  const index = new FilterIndex()
  index.add('price > 10 OR size > 1', 'k')
  index.add('price > 5', 'k')
  expect(index.match({ price: 11, size: 2 })).toEqual(['k'])
})

test('a filter is removed for one key and stays for the others', () => {
  const index = indexOf(['price > 10', 'price > 10', 'price > 10'])
  index.add('price > 10', 2)
  expect(index.size).toBe(3)
  expect([index.remove('price > 10', 0), index.remove('price > 10', 0), index.remove('price > 9', 1)]).toEqual([
    true,
    false,
    false,
  ])
  expect(index.match({ price: 11 })).toEqual([1, 2])
})

test('a wrong filter is refused, and leaves the index as it was', () => {
  const index = indexOf(['price > 10'])
  expect(() => index.add('size > AND', 'k')).toThrow(/column 8/)
  expect([index.size, index.fields()]).toEqual([1, new Set(['price'])])
})

test('a visitor may remove filters and match other events', () => {
  const index = indexOf(times(50, (n) => `x > ${n}`))
  const visited = []
  index.forEachMatch({ x: 10 }, undefined, (key) => {
    visited.push(key)
    index.remove(`x > ${key}`, key)
    expect(index.match({ x: 100 })).toHaveLength(50 - visited.length)
  })
  expect(visited.sort()).toEqual(times(10, (n) => n))
})

test('an object that is changed and matched again is read again', () => {
  const index = indexOf(['x = 1'])
  const data = { x: 1 }
  expect(index.match(data)).toEqual([0])
  data.x = 2
  expect(index.match(data)).toEqual([])
})

test('fields() names what the filters read, and is the same object until that changes', () => {
  const index = indexOf(["a.b > 1 AND lower(c) = 'x'", "$subject LIKE 'a/%'"])
  const fields = index.fields()
  expect(fields).toEqual(new Set(['a', 'c']))
  index.add('a = 1', 'k')
  expect(index.fields()).toBe(fields)
  index.add('$data > 20', 'k')
  expect(index.fields()).toBeUndefined()
  index.remove('$data > 20', 'k')
  index.add('d', 'k')
  expect([index.fields(), fields]).toEqual([new Set(['a', 'c', 'd']), new Set(['a', 'c'])])
})

test('fields named like those of JavaScript objects are ordinary, also among many others', () => {
  const names = ['__proto__', 'constructor', 'toString', 'length']
  const index = indexOf([...times(40, (n) => `f${n} = 1`), ...names.map((name) => `${name} IS NOT NULL`)])
  expect([index.match({}), index.match([1]), index.match('text')]).toEqual([[], [], []])
  expect(index.match(JSON.parse('{"__proto__":1,"length":1}')).sort()).toEqual([40, 43])
})

test('an event is read only for the fields that it has, not for each that a filter names', () => {
  const index = indexOf(times(2000, (n) => `sensors.s${n} > 5`))
  let reads = 0
  const sensors = new Proxy({ s1500: 6 }, { get: (target, name) => ++reads && target[name] })
  expect(index.match({ sensors })).toEqual([1500])
  expect(reads).toBeLessThan(20)
})

test('ANDs of ORs, long lists and long conjunctions do not blow up', () => {
  const index = indexOf([
    times(200, (n) => `(a${n} = 1 OR b${n} = 1)`).join(' AND '),
    times(8, (n) => `a${n} IN (${times(500, (value) => value)})`).join(' AND '),
    times(10_000, (n) => `a${n % 200} <> ${n + 2}`).join(' AND '),
    times(5000, (n) => `(a0 = ${n} AND a1 = ${n})`).join(' OR '),
    `contains_words(text, '${times(5000, (n) => `w${n}`).join(' ')}')`,
  ])
  const data = Object.fromEntries(times(200, (n) => [`a${n}`, 1]))
  expect(index.match({ ...data, text: times(5000, (n) => `w${n}`).join(' ') }).sort()).toEqual([0, 1, 2, 3, 4])
  expect(index.match({ ...data, a1: null, text: 'w1' })).toEqual([])
})

test('a hash table keeps its entries as it grows into shards and shrinks again', () => {
  const map = new HashTable()
  const keys = times(140_000, (n) => (n % 2 ? n : `k${n}`))
  for (const key of keys) map.set(key, 1)
  map.delete(keys[0])
  map.set(keys.at(-1), 2)
  expect([map.size, [...map.keys()].length, map.get(keys.at(-1)), map.get(keys.at(-2))]).toEqual([
    139_999, 139_999, 2, 1,
  ])
  for (const key of keys) map.delete(key)
  expect([map.size, map.get(keys.at(-1))]).toEqual([0, undefined])
})

test.each([
  ["price < 5 AND symbol = 'IBM'", ['looked up by the value of symbol, the range of price']],
  ["a LIKE 'x%' OR 'y' IN tags", ['looked up by the prefix of a', 'looked up by the elements of tags']],
  ['a > 5 AND a <> 7', ['looked up by the range of a']],
  ["ts > DATE '2024-01-01'", ['looked up by the range of ts']],
  ['a > b', ['not indexed: checks a > b on every event']],
  ['a > 2 AND a < 1', ['no event can match, so nothing is indexed']],
  ['', ['matches every event']],
  [
    "geo_distance(lat, lon, 52, 4) < 3000 AND price < 400000 AND contains_words(about, 'garden')",
    [
      'looked up by the words of about, the range of lat, the range of lon, the range of price; ' +
        'then checks geo_distance(lat, lon, 52, 4)',
    ],
  ],
])('the indexing of %j is described', (text, lines) => {
  expect(describeIndexing(compileFilter(text))).toEqual(lines)
})
