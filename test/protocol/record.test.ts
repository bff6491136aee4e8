import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseAttributes, recordAbout, recordOf } from '../../src/protocol/record.js'

test('attributes are read as JSON would read them', () => {
  const subject = fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.constant('a","qos":1'))
  const attributes = fc.record(
    { subject, qos: fc.nat(3), id: fc.string() },
    { requiredKeys: [], noNullPrototype: true },
  )
  fc.assert(
    fc.property(attributes, (given) => void expect(parseAttributes(JSON.stringify(given))).toStrictEqual(given)),
    { seed: 1, numRuns: 500 },
  )
})

test('a subject and a QoS are written as JSON would write them', () => {
  const subject = fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.constantFrom(undefined, null, 7))
  const agree = (subject, qos) => void expect(recordAbout('1', subject, qos)).toBe(recordOf('1', { subject, qos }))
  fc.assert(fc.property(subject, fc.constantFrom(undefined, 0, 1, 2, 3, '1'), agree), { seed: 1, numRuns: 500 })
})
