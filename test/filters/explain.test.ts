import { expect, test } from 'vitest'
import { explainFilter, formatExplanation } from '../../src/filters/explain.js'
import { compileFilter } from '../../src/filters/filter.js'
import { FieldWatch } from '../../src/filters/unseen-fields.js'

test('an explanation shows the index, and which condition failed', () => {
  const explanation = explainFilter(
    "symbol = 'IBM' and (prise > 180 or size >= 100)",
    '{"symbol":"IBM","price":182,"size":5}',
  )
  expect(explanation.matches).toBe(false)
  expect(explanation.indexing.join()).toContain('symbol')
  expect(formatExplanation({ ...explanation, indexing: [] }).split('\n')).toEqual([
    "Filter:  symbol = 'IBM' AND (prise > 180 OR size >= 100)",
    'Event:   does not match',
    '',
    "NULL   symbol = 'IBM' AND (prise > 180 OR size >= 100)",
    "  TRUE   symbol = 'IBM'",
    '           symbol is "IBM"',
    '  NULL   prise > 180 OR size >= 100',
    '    NULL   prise > 180',
    '             the event has no field prise; did you mean price?',
    '    FALSE  size >= 100',
    '             size is 5',
  ])
})

const event = '{"symbol":"IBM","p":"n/a","zero":0,"nil":null,"o":{"temp":1},"r":[{"rssi":1}],"a.b":1}'

test.each([
  ['symbol = "IBM"', `no field "IBM"; double quotes name a field, so for text write 'IBM'`],
  ["Symbol = 'IBM'", 'did you mean symbol?'],
  ['o.tmep > 1', 'did you mean o.temp?'],
  ['a.b = 1', 'did you mean "a.b"?'],
  ['r.rssi = 1', 'r is an array'],
  ['r[1].rssi = 1', 'r has 1 element, counted from 0'],
  ['any_match(r, g -> g.rsi > 0)', 'no element has the field g.rsi; did you mean g.rssi?'],
  ['nil NOT IN (1)', 'nil is null'],
  ['p > 40', 'mixed types: text ("n/a") and a number (40) cannot be compared'],
  ['abs(p * 2) > 40', 'mixed types: text ("n/a") is not a number'],
  ['1 + 5 / zero > 1', '5 / zero is a division by zero'],
  ['zero = NULL', 'write IS NULL'],
  ["p > TIMESTAMP '2020-01-01'", 'text ("n/a") is not a time'],
  ['zero', 'zero is 0, not true or false'],
  ["$subject = 'a'", 'the event has no $subject'],
])('%s is NULL because: %s', (filter, reason) => {
  const { outcome } = explainFilter(filter, event)
  expect(outcome.result).toBeNull()
  expect(outcome.reasons.join('\n')).toContain(reason)
})

test('likely slips are pointed out with no event', () => {
  expect(explainFilter('symbol = "IBM" AND a <> NULL').warnings).toEqual([
    expect.stringContaining("write 'IBM'"),
    expect.stringContaining('IS NOT NULL'),
  ])
  expect(explainFilter(`"odd name" = 'x' AND a = b`).warnings).toEqual([])
})

test('an event that is not JSON is refused', () => {
  expect(() => explainFilter('a = 1', '{a:1}')).toThrow('The event is not JSON')
})

test('fields that no event has are pointed out, and those that some event has are not', () => {
  const { expression } = compileFilter('prise > 1 AND symbol = "IBM" AND o.rare IS NULL')
  const expected = [
    'no event seen has the field prise; did you mean price?',
    `no event seen has the field "IBM"; double quotes name a field, so for text write 'IBM'`,
  ]
  const watch = new FieldWatch(expression)
  expect(watch.unseen()).toEqual([])
  watch.see({ price: 1, o: { rare: null } })
  watch.see({ price: 1, symbol: 'IBM' })
  expect(watch.unseen().map(({ warning }) => warning)).toEqual(expected)
})
