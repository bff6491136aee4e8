import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseAttributes } from '../../src/protocol/record.js'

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
