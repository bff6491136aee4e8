import fc from 'fast-check'
import { expect, test } from 'vitest'
import { CoveringForest } from '../../../src/filters/covering/covering-forest.js'
import { covers } from '../../../src/filters/covering/covers.js'
import { compileFilter } from '../../../src/filters/filter.js'
import { anyEvent, anyFilter, dice } from '../random-filters.js'

const SEED = Number(process.env.SEED ?? 1)
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n))

function settled(forest) {
  while (forest.work(1000));
  return [...forest.announced()].sort()
}

function forestOf(texts) {
  const forest = new CoveringForest()
  for (const text of texts) forest.add(compileFilter(text))
  settled(forest)
  forest.takeChanges()
  return forest
}

test('removing a covering filter announces the one it hid, in the same change', () => {
  const forest = forestOf(['price>20', 'price>10'])
  expect(settled(forest)).toEqual(['price>10'])
  forest.remove('price>10')
  expect(forest.takeChanges()).toEqual({ added: ['price>20'], removed: ['price>10'] })
})

test('equal texts are counted, and other spellings are announced once', () => {
  const forest = forestOf(['x > 1', 'x > 1', '1 < x', 'NOT x <= 1'])
  expect([forest.size, settled(forest)]).toEqual([4, ['x > 1']])
  expect([forest.remove('x > 1'), forest.remove('x > 2')]).toEqual([true, false])
  expect(forest.takeChanges()).toEqual({ added: [], removed: [] })
})

test('a filter that comes and goes between two looks is no change', () => {
  const forest = forestOf(['x > 5'])
  forest.add(compileFilter('x > 1'))
  forest.remove('x > 1')
  expect(forest.takeChanges()).toEqual({ added: [], removed: [] })
})

test.each([
  [['x >= 0 AND x < 10', 'x BETWEEN 10 AND 20'], ['x >= 0 AND x <= 20']],
  [
    ['x > 0 AND x < 10', 'x > 10 AND x < 20'],
    ['x > 0 AND x < 10', 'x > 10 AND x < 20'],
  ],
  [['x < 5', 'x > 3'], ['(x < 0 OR x >= 0)']],
  [["s = 'b'", "s IN ('a', 'it''s')"], ["s IN ('a', 'b', 'it''s')"]],
  [["s = 'a' AND p > 1", "p > 1 AND s = 'b'"], ["p > 1 AND s IN ('a', 'b')"]],
  [["s = 'a' AND p BETWEEN 1 AND 3", "s = 'a' AND p BETWEEN 2 AND 4"], ["s = 'a' AND p >= 1 AND p <= 4"]],
  [["d >= 'a1' AND d < 'a5'", "d >= 'a5' AND d < 'b'"], ["d >= 'a1' AND d < 'b'"]],
  [['x IN (1, 2) AND y > 3', 'x = 1', 'x = 2'], ['x IN (1, 2)']],
  [
    ['x = 1 AND y = 1', 'x = 2 AND y = 2'],
    ['x = 1 AND y = 1', 'x = 2 AND y = 2'],
  ],
])('%j are announced as %j', (texts, announced) => {
  expect(settled(forestOf(texts))).toEqual(announced)
  expect(settled(forestOf(texts.toReversed()))).toEqual(announced)
})

test('a run of ranges is one filter however long, and splits where one is removed', () => {
  const forest = forestOf(times(2000, (n) => `x >= ${n} AND x < ${n + 1}`))
  expect(settled(forest)).toEqual(['x >= 0 AND x < 2000'])
  forest.remove('x >= 1998 AND x < 1999')
  expect(settled(forest)).toEqual(['x >= 0 AND x < 1998', 'x >= 1999 AND x < 2000'])
})

test('values are merged into short lists, so that a change costs few bytes', () => {
  const forest = forestOf(times(2000, (n) => `user = 'u${n}'`))
  expect(forest.announcedCount).toBeLessThan(130)
  forest.remove("user = 'u1000'")
  expect(JSON.stringify(forest.takeChanges()).length).toBeLessThan(1000)
})

test('a filter that hides thousands is removed a little at a time, and stays announced until then', () => {
  const forest = forestOf(['x > 0', ...times(3000, (n) => `x = ${n + 1} AND y = ${n}`)])
  forest.remove('x > 0')
  expect(forest.work(100)).toBe(true)
  expect(forest.announcedCount).toBeLessThan(200)
  expect([...forest.announced()]).toContain('x > 0')
  expect(settled(forest)).toHaveLength(3000)

  forest.add(compileFilter('y >= 0'))
  expect(forest.work(100)).toBe(true)
  expect(forest.announcedCount).toBeGreaterThan(2800)
  expect(settled(forest)).toEqual(['y >= 0'])
})

test('a filter added while a merged filter is being taken apart is still hidden by what comes out of it', () => {
  const inner = ['x IN (1, 2) AND y >= 0 AND y <= 1', 'x IN (1, 2) AND y >= 1 AND y <= 2']
  const others = times(100, (n) => `x IN (1, 2) AND f${n} = 1`)
  const forest = forestOf(['x = 1', 'x = 2', ...inner, ...others])
  forest.remove('x = 2')
  forest.add(compileFilter('x = 2 AND y BETWEEN 0.5 AND 1.5'))
  expect(settled(forest)).toEqual([...others, 'x IN (1, 2) AND y >= 0 AND y <= 2', 'x = 1'].sort())
})

test('removing the broadest of a long chain, again and again, takes few steps each time', () => {
  const forest = forestOf(times(4000, (n) => `x > ${n}`))
  for (let n = 0; n < 1000; n++) {
    forest.remove(`x > ${n}`)
    expect(forest.work(30)).toBe(false)
    expect([...forest.announced()]).toEqual([`x > ${n + 1}`])
  }
})

/** Follows a forest through its changes alone, as a neighbour would, and holds it to its promises. */
function churn(texts, events, seed) {
  const roll = dice(seed)
  const known = new Map()
  const read = (text) => {
    if (!known.has(text)) {
      const filter = compileFilter(text)
      const bits = events.map(({ data, envelope }) => Number(filter.matches(data, envelope))).join('')
      known.set(text, { filter, matched: BigInt(`0b${bits}`) })
    }
    return known.get(text)
  }
  const union = (all) => [...all].reduce((bits, text) => bits | read(text).matched, 0n)
  const forest = new CoveringForest()
  const members = []
  const heard = new Set()
  const listen = () => {
    const { added, removed } = forest.takeChanges()
    expect(removed.every((text) => heard.delete(text)) && !added.some((text) => heard.has(text))).toBe(true)
    for (const text of added) heard.add(text)
    expect(union(members) & ~union(heard)).toBe(0n)
  }
  const checkAtRest = () => {
    const announced = settled(forest)
    listen()
    expect([[...heard].sort(), forest.size, union(heard)]).toEqual([announced, members.length, union(members)])
    const covered = (narrow) =>
      announced.some((broad) => broad !== narrow && covers(read(broad).filter, read(narrow).filter))
    expect(announced.filter(covered)).toEqual([])
  }
  const steps = 3 * texts.length
  for (let step = 0; step < steps || members.length > 0; step++) {
    if (members.length > 0 && roll(steps) < step) forest.remove(members.splice(roll(members.length), 1)[0])
    else {
      members.push(texts[roll(texts.length)])
      forest.add(read(members.at(-1)).filter)
    }
    forest.work(roll(3))
    listen()
    if (roll(texts.length) < 2) checkAtRest()
  }
  expect(settled(forest)).toEqual([])
}

test('under any churn the announced filters cover the members, and at rest they match just the same events', () => {
  const events = fc.sample(anyEvent, { seed: SEED, numRuns: 300 })
  for (let round = 0; round < 8; round++) {
    churn(fc.sample(anyFilter, { seed: SEED * 100 + round, numRuns: 40 }), events, SEED + round)
  }
})

const roll = dice(SEED)
const range = (field, size, width, low = roll(size)) =>
  `${field} ${roll(2) ? '>' : '>='} ${low} AND ${field} ${roll(2) ? '<' : '<='} ${low + 1 + roll(width)}`
const SHAPES = {
  ranges: () => range('x', 60, 4) + (roll(3) ? '' : ` AND ${range('y', 3, 3)}`),
  tiles: () => `${range('x', 12, 2)} AND y BETWEEN ${roll(2)} AND ${2 + roll(2)}`,
  values: () => (roll(4) ? `x = ${roll(120) / 2}` : `x IN (${roll(60)}, ${roll(60)})${roll(2) ? '' : ' AND y > 1'}`),
  'two sets': () => `x IN (${times(1 + roll(3), () => roll(9))}) AND y IN (${times(1 + roll(2), () => roll(5))})`,
  'many under a few': () => (roll(20) ? `x = ${roll(120) / 2} AND ${range('y', 4, 2)}` : `x > ${roll(40)}`),
  alternatives: () => (roll(5) ? `y = ${roll(2)} OR ${range('x', 60, 5)}` : range('x', 60, 20)),
}

test.each(Object.keys(SHAPES))('the same holds where many filters merge and hide each other: %s', (shape) => {
  const events = times(128, (x) => times(11, (y) => ({ data: { x: x / 2, y: y / 2 } }))).flat()
  churn(times(200, SHAPES[shape]), events, SEED)
})

test('the same holds for long texts, their prefixes and their ranges, in any script', () => {
  const path = () => `plant/${times(roll(5), () => ['a', 'b/', 'é', '😀', '\uffff', 'line-00'][roll(6)]).join('')}`
  const kinds = [
    () => `s = '${path()}'`,
    () => `s IN ('${path()}', '${path()}') AND t IN ('${path()}', 'x', 'y')`,
    () => `s IN ('${path()}', '${path()}', '${path()}') AND t IN ('x', 'y')`,
    () => `s LIKE '${path()}a%'`,
    (low = path()) => `s >= '${low}a' AND s ${roll(2) ? '<' : '<='} '${low}b/'`,
  ]
  const events = times(600, () => ({ data: { s: path(), t: roll(2) ? 'x' : path() } }))
  churn(
    times(250, () => kinds[roll(kinds.length)]()),
    events,
    SEED,
  )
})
