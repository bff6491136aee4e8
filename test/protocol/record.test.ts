import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Block } from '../../src/protocol/block.js'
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

test('a block holds each record in UTF-8, whatever its length and script', () => {
  const piece = fc.oneof(fc.string(), fc.string({ unit: 'binary' }))
  const text = fc.tuple(piece, fc.constantFrom(1, 1, 200), piece).map(([body, times, end]) => body.repeat(times) + end)
  const record = fc.oneof(
    { arbitrary: text, weight: 5 },
    text.map((each) => Buffer.from(each)),
  )
  const agree = (records) => {
    const { payload, starts, ends } = Block.of(Array(records.length).fill('t'), records)
    const expected = records.map((each) => Buffer.from(each))
    expect(payload.equals(Buffer.concat(expected))).toBe(true)
    expect(starts.map((start, at) => ends[at] - start)).toEqual(expected.map(({ length }) => length))
  }
  fc.assert(fc.property(fc.array(record), agree), { seed: 1, numRuns: 300 })
})
