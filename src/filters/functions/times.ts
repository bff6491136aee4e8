import { DateTime } from 'luxon'
import { formatTime, fromWallClock, readTime, UNIT_MS, validTime, zoneOffsetMs } from '../../protocol/time.js'
import { localDate } from '../casts.js'
import { toNumeric, type Value } from '../values.js'
import { define, type FunctionTable, oneOf } from './definition.js'

const UNITS = ['millisecond', 'second', 'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year'] as const
type Unit = (typeof UNITS)[number]
const unit = oneOf(Object.fromEntries(UNITS.map((name) => [name, name])))
const nanosecondsPer = oneOf({ s: 1e9, ms: 1e6, us: 1e3, ns: 1 })

/** The length of a unit that is the same on every day, or undefined. */
function fixedMs(name: Unit): number | undefined {
  return name !== 'day' && name in UNIT_MS ? UNIT_MS[name as keyof typeof UNIT_MS] : undefined
}

/** What the clocks of `zone` show, as a time in UTC: the calendar then needs no further lookup of the zone. */
function wallClock(ms: number, zone: string): DateTime {
  return DateTime.fromMillis(Math.floor(ms) + zoneOffsetMs(ms, zone), { zone: 'utc' })
}

function instantOf(wall: DateTime, zone: string): number | null {
  return validTime(fromWallClock(wall.toMillis(), zone))
}

function truncate(name: Unit, ms: number, zone: string): number | null {
  const size = fixedMs(name)
  const offset = zoneOffsetMs(ms, zone)
  if (name === 'day') return validTime(fromWallClock(Math.floor((ms + offset) / UNIT_MS.day) * UNIT_MS.day, zone))
  if (size === undefined) return instantOf(wallClock(ms, zone).startOf(name), zone)
  return Math.floor((ms + offset) / size) * size - offset
}

function add(name: Unit, count: number, ms: number, zone: string): number | null {
  const size = fixedMs(name)
  if (!Number.isFinite(count)) return null
  if (size !== undefined) return validTime(ms + count * size)
  return instantOf(wallClock(ms, zone).plus({ [name]: count }), zone)
}

function difference(name: Unit, from: number, to: number, zone: string): number {
  const size = fixedMs(name)
  return Math.trunc(size ? (to - from) / size : wallClock(to, zone).diff(wallClock(from, zone), name).get(name))
}

function fromEpoch(value: Value, nanoseconds?: number): number | null {
  const count = toNumeric(value)
  if (count === null) return null
  if (nanoseconds === undefined) return validTime(Math.round(Number(count) * 1e6) / 1000)
  const micros = typeof count === 'bigint' ? (count * BigInt(nanoseconds)) / 1000n : (count * nanoseconds) / 1000
  return validTime(Math.round(Number(micros)) / 1000)
}

function parse(text: string, format: string, zone: string): number | null {
  // Without a year, luxon would fill in today's date, and a replay would give another answer.
  if (!/y|k/.test(format)) return null
  return validTime(DateTime.fromFormat(text, format, { zone, locale: 'en-US' }).toMillis())
}

function format(ms: number, pattern: string, zone: string): string {
  return DateTime.fromMillis(Math.floor(ms), { zone, locale: 'en-US' }).toFormat(pattern)
}

const part = (read: (wall: Date) => number) =>
  define(
    'number',
    ['time', 'zone'],
    (ms: number, zone: string) => read(new Date(Math.floor(ms) + zoneOffsetMs(ms, zone))),
    1,
  )
const calendarPart = (name: 'ordinal' | 'weekNumber') =>
  define('number', ['time', 'zone'], (ms: number, zone: string) => wallClock(ms, zone)[name], 1)

const day = part((wall) => wall.getUTCDate())
const dayOfWeek = part((wall) => ((wall.getUTCDay() + 6) % 7) + 1)
const toEpoch = define(
  'number',
  ['time', nanosecondsPer],
  (ms: number, per = 1e9) => (per > 1e6 ? ms / 1000 : ms * (1e6 / per)),
  1,
)

export const TIME_FUNCTIONS: FunctionTable = {
  from_unixtime: define('time', ['value', nanosecondsPer], fromEpoch, 1),
  to_unixtime: toEpoch,
  epoch: toEpoch,
  to_timestamp: define('time', ['value', 'zone'], readTime, 1),
  to_iso8601: define('text', ['time'], formatTime),
  parse_datetime: define('time', ['text', 'text', 'zone'], parse, 2),
  format_datetime: define('text', ['time', 'text', 'zone'], format, 2),
  date: define('text', ['time', 'zone'], localDate, 1),
  date_trunc: define('time', [unit, 'time', 'zone'], truncate, 2),
  date_add: define('time', [unit, 'number', 'time', 'zone'], add, 3),
  date_diff: define('number', [unit, 'time', 'time', 'zone'], difference, 3),
  year: part((wall) => wall.getUTCFullYear()),
  quarter: part((wall) => Math.floor(wall.getUTCMonth() / 3) + 1),
  month: part((wall) => wall.getUTCMonth() + 1),
  week: calendarPart('weekNumber'),
  day,
  day_of_month: day,
  day_of_week: dayOfWeek,
  dow: dayOfWeek,
  day_of_year: calendarPart('ordinal'),
  doy: calendarPart('ordinal'),
  hour: part((wall) => wall.getUTCHours()),
  minute: part((wall) => wall.getUTCMinutes()),
  second: part((wall) => wall.getUTCSeconds()),
  millisecond: part((wall) => wall.getUTCMilliseconds()),
}
