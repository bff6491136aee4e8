import fc from 'fast-check'
import { expect, test } from 'vitest'
import { placeOf, selectorOf, topicOf } from '../../../src/gateways/mqtt/topics.js'
import { compileFilter, covers } from '../../../src/index.js'
import { takesType } from '../../../src/protocol/names.js'

const level = fc.constantFrom('a', 'b', '', '$x', '*', 'mqtt.other', "it's", '50%', '_', '\\', '7', '07', '\n', 'é')
const topics = fc
  .array(level, { minLength: 1, maxLength: 3 })
  .map((levels) => levels.join('/'))
  .filter(Boolean)

/** Section 4.7 of the standard, level by level. */
function matchesByLevels(pattern, topic) {
  if (/^[+#]/.test(pattern) && topic.startsWith('$')) return false
  const [wanted, given] = [pattern.split('/'), topic.split('/')]
  for (const [at, each] of wanted.entries()) {
    if (each === '#') return true
    if (at >= given.length || (each !== '+' && each !== given[at])) return false
  }
  return wanted.length === given.length
}

test('every topic comes back from its type and subject', () => {
  fc.assert(
    fc.property(topics, (topic) => topicOf(placeOf(topic).type, placeOf(topic).subject) === topic),
    { seed: 1, numRuns: 1000 },
  )
})

test('a topic filter selects the events whose topics the standard says that it matches', () => {
  const changes = fc.array(fc.oneof(fc.constant('+'), fc.constant(null), fc.constant(null), level), { maxLength: 4 })
  const check = (topic, changed, open) => {
    const levels = changed.map((change, at) => change ?? topic.split('/')[at] ?? 'a')
    const pattern = [...levels, ...(open ? ['#'] : [])].join('/')
    fc.pre(pattern !== '')
    const { type, filter } = selectorOf(pattern)
    const place = placeOf(topic)
    expect(takesType(type, place.type) && compileFilter(filter).matches(1, place)).toBe(matchesByLevels(pattern, topic))
  }
  fc.assert(fc.property(topics, changes, fc.boolean(), check), { seed: 1, numRuns: 3000 })
})

test.each([
  ['a/#', 'a/b/c'],
  ['a/b/#', 'a/b'],
  ['a/b/#', 'a/b/+/d'],
  ['a/b/#', 'a/b/c/#'],
  ['a/+/c', 'a/b/c'],
  ['a/+/+', 'a/+/c'],
  ['a/+/+', 'a/b/+'],
  ['a/+/#', 'a/+/c/#'],
  ['a/+/c/#', 'a/b/c/#'],
  ['+/b/#', '+/b'],
  ['#', '+/b'],
])('%s covers %s, and not the reverse', (broad, narrow) => {
  const [wide, tight] = [broad, narrow].map((pattern) => compileFilter(selectorOf(pattern).filter))
  expect([covers(wide, tight), covers(tight, wide)]).toEqual([true, false])
})

test.each(['', 'a/#/b', 'a+', 'a/b#', 'a\0'])('%j is no topic filter', (pattern) => {
  expect(() => selectorOf(pattern)).toThrow('Bad topic filter')
})
