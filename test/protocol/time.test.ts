import fc from 'fast-check'
import { DateTime } from 'luxon'
import { expect, test } from 'vitest'
import { formatTime, isTimeZone, parseDuration, readTime } from '../../src/protocol/time.js'

test.each([
  ['2013-10-07T09:30:00-04:00', '2013-10-07T13:30:00.000Z'],
  ['2013-10-07T19:00:00.25+0530', '2013-10-07T13:30:00.250Z'],
  ['2013-10-07 15:30:00+02', '2013-10-07T13:30:00.000Z'],
  ['2013-10-07 13:30:00,999999999 UTC', '2013-10-07T13:30:00.999Z'],
  ['2013-10-07 09:30:00 America/New_York', '2013-10-07T13:30:00.000Z'],
  ['2013-12-02 21:15', '2013-12-02T21:15:00.000Z'],
  ['2024-02-29', '2024-02-29T00:00:00.000Z'],
  ['20131007T133000Z', '2013-10-07T13:30:00.000Z'],
  ['2016-12-31T23:59:60Z', '2017-01-01T00:00:00.000Z'],
  [1381152600, '2013-10-07T13:30:00.000Z'],
  [1381152600.123, '2013-10-07T13:30:00.123Z'],
  ['1381152600', '2013-10-07T13:30:00.000Z'],
  [1381152600123, '2013-10-07T13:30:00.123Z'],
  [1381152600123456, '2013-10-07T13:30:00.123Z'],
  [1381152600999999999n, '2013-10-07T13:30:00.999Z'],
  [34_200_000, '1970-01-01T09:30:00.000Z'],
  [-1000, '1969-12-31T23:59:59.000Z'],
  [new Date(5), '1970-01-01T00:00:00.005Z'],
])('%s is %s', (value, time) => expect(formatTime(readTime(value))).toBe(time))

test.each([
  '',
  'soon',
  '2023-02-29',
  '2023-13-01',
  '2023-01-01 25:00',
  '2023-01-01T10:00+99',
  '10/07/2013',
  '09:30',
  1e30,
  Number.NaN,
  true,
  null,
])('%s is no time', (value) => expect(readTime(value)).toBeNull())

test('local times agree with luxon, around changes of the clocks too', () => {
  const zone = fc.constantFrom('UTC', 'Europe/Paris', 'America/New_York', 'Asia/Kolkata', 'Australia/Lord_Howe')
  const agrees = (zone, ms) => {
    const text = formatTime(ms).slice(0, -1)
    const readings = DateTime.fromISO(text, { zone }).getPossibleOffsets()
    expect(readTime(text, zone)).toBe(Math.min(...readings.map((reading) => reading.toMillis())))
  }
  fc.assert(fc.property(zone, fc.integer({ min: -1e12, max: 5e12 }), agrees), { seed: 1, numRuns: 300 })
  expect(formatTime(readTime('2023-03-26 02:30', 'Europe/Paris'))).toBe('2023-03-26T01:30:00.000Z')
  expect(formatTime(readTime('2023-10-29 02:30', 'Europe/Paris'))).toBe('2023-10-29T00:30:00.000Z')
  expect(formatTime(readTime('2023-10-29 03:30', 'Europe/Paris'))).toBe('2023-10-29T02:30:00.000Z')
  expect([isTimeZone('Europe/Paris'), isTimeZone('Europe/Pariss')]).toEqual([true, false])
})

test('times are written as toISOString writes them', () => {
  const agrees = (ms) => formatTime(ms + 0.5) === new Date(ms).toISOString()
  const times = fc.oneof(fc.integer({ min: -70_000, max: 70_000 }), fc.integer({ min: -4e15, max: 4e15 }))
  fc.assert(fc.property(times, agrees), { seed: 1, numRuns: 500 })
})

test('durations', () => {
  const valid = ['250ms', '1.1s', '5 minutes', '1h30m', '7d', '0']
  expect(valid.map(parseDuration)).toEqual([250, 1100, 300_000, 5_400_000, 604_800_000, 0])
  for (const text of ['', '5', 'h', '-1s', '1 month', '1h then']) expect(parseDuration(text)).toBeNull()
})
