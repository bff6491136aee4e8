const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })
const exact = new Intl.NumberFormat('en')
const clock = new Intl.DateTimeFormat('en-GB', {
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  fractionalSecondDigits: 3,
})
const calendar = new Intl.DateTimeFormat('sv', { dateStyle: 'short', timeStyle: 'medium' })

export const UNKNOWN = '–'

export const count = (value: number | undefined): string =>
  value === undefined ? UNKNOWN : (value < 100_000 ? exact : compact).format(value)

export const counted = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? '' : 's'}`

export function rate(perSecond: number | undefined): string {
  if (perSecond === undefined) return UNKNOWN
  return `${compact.format(Number(perSecond.toFixed(perSecond < 10 ? 1 : 0)))}/s`
}

function scaled(value: number, units: readonly (readonly [size: number, name: string])[]): string {
  const [size, name] = units.findLast(([least]) => value >= least) ?? units[0]!
  return `${exact.format(Number((value / size).toFixed(size > 1 && value < 10 * size ? 1 : 0)))} ${name}`
}

const SIZES = ['B', 'kB', 'MB', 'GB', 'TB'].map((name, power) => [1000 ** power, name] as const)
const DURATIONS = [
  [1, 'ms'],
  [1000, 's'],
  [60_000, 'min'],
  [3_600_000, 'h'],
  [86_400_000, 'd'],
] as const

export const bytes = (value: number): string => scaled(value, SIZES)
export const duration = (ms: number): string => scaled(ms, DURATIONS)

/** In the viewer's zone. An event may claim a time that no calendar has. */
function dated(format: Intl.DateTimeFormat, time: number | string): string {
  const date = new Date(time)
  return Number.isNaN(date.getTime()) ? String(time) : format.format(date)
}

export const timeOfDay = (timeMs: number): string => dated(clock, timeMs)
export const dateAndTime = (time: number | string): string => dated(calendar, time)

export const clipped = (text: string, limit: number): string =>
  text.length > limit ? `${text.slice(0, limit - 1)}…` : text

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1)
