import { DateTime, IANAZone } from 'luxon'
import { exactNumber, isDigit } from './json.js'

export const UNIT_MS = { millisecond: 1, second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 } as const

const DAY_MS = UNIT_MS.day
const LATEST_MS = 8.64e15
const FIRST_SECOND = Date.UTC(2001, 0, 1) / 1000
const END_SECOND = Date.UTC(2287, 0, 1) / 1000

const USUAL_TIME = /^\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:[Zz]|UTC|[-+]\d\d(?::?\d\d)?))?)?$/
// The rest of ISO 8601 that names a day: compact, week and ordinal dates.
const OTHER_ISO_TIME = /^\d{4}(?:-?W\d\d|-\d{3}(?!\d)|-?\d\d-?\d\dT)/
const NAMED_ZONE = /^(\S+(?: \S+)?) ([A-Za-z]+\/[\w/+-]+)$/
const EPOCH_TEXT = /^-?\d+(?:\.\d+)?$/

/**
 * Milliseconds since the epoch, to the microsecond, or null if `value` is no time. Text with no zone is in `zone`.
 * A number is in seconds, microseconds or nanoseconds where that gives a date from 2001 to 2286, else milliseconds.
 */
export function readTime(value: unknown, zone = 'UTC'): number | null {
  if (typeof value === 'number') return readEpoch(value)
  if (typeof value === 'string') return USUAL_TIME.test(value) ? readUsualTime(value, zone) : readOtherText(value, zone)
  if (typeof value === 'bigint') {
    // Dividing first keeps the last nanosecond of a millisecond from being rounded into the next one.
    return isRecent(Number(value) / 1e9) ? Number(value / 1000n) / 1000 : readEpoch(Number(value))
  }
  return value instanceof Date ? validTime(value.getTime()) : null
}

function isRecent(seconds: number): boolean {
  return seconds >= FIRST_SECOND && seconds < END_SECOND
}

function readEpoch(count: number): number | null {
  if (count < FIRST_SECOND * 1e6) return isRecent(count) ? Math.round(count * 1e6) / 1000 : validTime(count)
  if (isRecent(count / 1e6)) return count / 1000
  return isRecent(count / 1e9) ? Math.round(count / 1000) / 1000 : validTime(count)
}

/** `ms`, if it is within the range of dates. */
export function validTime(ms: number): number | null {
  return Math.abs(ms) <= LATEST_MS ? ms : null
}

function readOtherText(text: string, zone: string): number | null {
  if (EPOCH_TEXT.test(text)) return readTime(exactNumber(text))
  if (OTHER_ISO_TIME.test(text)) return validTime(DateTime.fromISO(text, { zone }).toMillis())
  const [, local, name] = NAMED_ZONE.exec(text) ?? []
  return local && name && USUAL_TIME.test(local) && isTimeZone(name) ? readUsualTime(local, name) : null
}

function twoDigits(text: string, at: number): number {
  return (text.charCodeAt(at) - 48) * 10 + text.charCodeAt(at + 1) - 48
}

function readUsualTime(text: string, zone: string): number | null {
  const days = daysFromEpoch(twoDigits(text, 0) * 100 + twoDigits(text, 2), twoDigits(text, 5), twoDigits(text, 8))
  if (days === null) return null
  if (text.length === 10) return fromWallClock(days * DAY_MS, zone)
  const hasSeconds = text[16] === ':'
  const minute = twoDigits(text, 14)
  const second = hasSeconds ? twoDigits(text, 17) : 0
  const seconds = twoDigits(text, 11) * 3600 + minute * 60 + second
  // A leap second and 24:00:00 are valid, and run on into what follows.
  if (minute > 59 || second > 60 || seconds > 86_400) return null

  let at = hasSeconds ? 19 : 16
  let micros = 0
  if (text[at] === '.' || text[at] === ',') {
    for (let weight = 100_000; ++at < text.length && isDigit(text.charCodeAt(at)); weight = Math.trunc(weight / 10)) {
      micros += (text.charCodeAt(at) - 48) * weight
    }
  }
  const wallMs = days * DAY_MS + seconds * 1000
  const ms = at === text.length ? fromWallClock(wallMs, zone) : wallMs - writtenOffsetMs(text, at)
  return validTime(ms + micros / 1000)
}

/** NaN for an offset that cannot be. */
function writtenOffsetMs(text: string, from: number): number {
  const at = text[from] === ' ' ? from + 1 : from
  if (text[at] !== '+' && text[at] !== '-') return 0
  const hours = twoDigits(text, at + 1)
  const minutes = text.length > at + 3 ? twoDigits(text, text.length - 2) : 0
  if (hours > 23 || minutes > 59) return Number.NaN
  return (text[at] === '-' ? -1 : 1) * (hours * 60 + minutes) * UNIT_MS.minute
}

const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365]
const DAYS_BEFORE_1970 = 719_162

/** Several times quicker than Date.UTC, which also takes 30 February for a date. */
function daysFromEpoch(year: number, month: number, day: number): number | null {
  if (month < 1 || month > 12 || day < 1) return null
  const leapDay = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0) ? 1 : 0
  const dayOfYear = DAYS_BEFORE_MONTH[month - 1]! + (month > 2 ? leapDay : 0) + day
  if (dayOfYear > DAYS_BEFORE_MONTH[month]! + (month > 1 ? leapDay : 0)) return null
  const past = year - 1
  const leapDays = Math.floor(past / 4) - Math.floor(past / 100) + Math.floor(past / 400)
  return past * 365 + leapDays + dayOfYear - 1 - DAYS_BEFORE_1970
}

// Times come in runs, and toISOString is slow, so the texts of the last time and its minute are kept.
const lastMinute = { start: Number.NaN, text: '' }
const lastTime = { ms: Number.NaN, text: '' }

/** `2013-10-07T13:30:00.000Z`. */
export function formatTime(ms: number): string {
  if (ms === lastTime.ms) return lastTime.text
  const whole = Math.floor(ms)
  const start = Math.floor(whole / UNIT_MS.minute) * UNIT_MS.minute
  if (start !== lastMinute.start) {
    lastMinute.text = new Date(start).toISOString().slice(0, -'00.000Z'.length)
    lastMinute.start = start
  }
  const digits = String(100_000 + (whole - start))
  lastTime.ms = ms
  lastTime.text = `${lastMinute.text}${digits.slice(1, 3)}.${digits.slice(3)}Z`
  return lastTime.text
}

const DURATION_PART = /(\d+(?:\.\d+)?) *([a-z]+) */gy
const UNIT_SPELLINGS: readonly [RegExp, number][] = [
  [/^(?:ms|milliseconds?)$/, 1],
  [/^(?:s|secs?|seconds?)$/, UNIT_MS.second],
  [/^(?:m|mins?|minutes?)$/, UNIT_MS.minute],
  [/^(?:h|hrs?|hours?)$/, UNIT_MS.hour],
  [/^(?:d|days?)$/, DAY_MS],
  [/^(?:w|weeks?)$/, 7 * DAY_MS],
]

/** Milliseconds in `250ms`, `1h`, `1h30m`, `5 minutes` or `0`; null for anything else. */
export function parseDuration(text: string): number | null {
  const spelling = text.trim().toLowerCase()
  if (spelling === '0') return 0
  let ms = 0
  let length = 0
  for (const [part, count, unit] of spelling.matchAll(DURATION_PART)) {
    ms += Number(count) * (UNIT_SPELLINGS.find(([names]) => names.test(unit!))?.[1] ?? Number.NaN)
    length += part.length
  }
  return length > 0 && length === spelling.length ? validTime(Math.round(ms * 1000) / 1000) : null
}

// Asking Intl about a zone takes microseconds, so answers are kept: for each zone, its offset at each UTC midnight.
const midnightOffsets = new Map<string, Map<number, number>>()
const CACHE_LIMIT = 4096

/** True for `UTC` and IANA names such as `Europe/Paris`. */
export function isTimeZone(name: string): boolean {
  return name === 'UTC' || midnightOffsets.has(name) || IANAZone.isValidZone(name)
}

function lookUpOffsetMs(ms: number, zone: string): number {
  return Math.round(IANAZone.create(zone).offset(ms) * UNIT_MS.minute)
}

function midnightOffsetMs(day: number, zone: string): number {
  let offsets = midnightOffsets.get(zone)
  if (offsets === undefined || offsets.size > CACHE_LIMIT) {
    if (midnightOffsets.size > CACHE_LIMIT) midnightOffsets.clear()
    offsets = new Map()
    midnightOffsets.set(zone, offsets)
  }
  let offset = offsets.get(day)
  if (offset === undefined) {
    offset = lookUpOffsetMs(day * DAY_MS, zone)
    offsets.set(day, offset)
  }
  return offset
}

/** How far the clocks of `zone` are ahead of UTC at the instant `ms`. */
export function zoneOffsetMs(ms: number, zone: string): number {
  if (zone === 'UTC') return 0
  const day = Math.floor(ms / DAY_MS)
  const offset = midnightOffsetMs(day, zone)
  return offset === midnightOffsetMs(day + 1, zone) ? offset : lookUpOffsetMs(ms, zone)
}

/** The instant at which clocks in `zone` show `wallMs`. A repeated time is its first; a skipped one moves forward. */
export function fromWallClock(wallMs: number, zone: string): number {
  if (zone === 'UTC') return wallMs
  const before = zoneOffsetMs(wallMs - DAY_MS, zone)
  if (zoneOffsetMs(wallMs - before, zone) === before) return wallMs - before
  const after = zoneOffsetMs(wallMs + DAY_MS, zone)
  return zoneOffsetMs(wallMs - after, zone) === after ? wallMs - after : wallMs - before
}
