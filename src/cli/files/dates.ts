import { DateTime } from 'luxon'

export type DateOrder = 'dmy' | 'mdy'

const DAY = [
  /\d{4}[/.-]\d\d?[/.-]\d\d?/,
  /\d\d?[/.-]\d\d?[/.-]\d{4}/,
  /\d\d?\/\d\d?\/\d\d/,
  /\d\d?[ /-][a-z]{3,9}[ /-](?:\d\d){1,2}/,
  /[a-z]{3,9}\.? \d\d?,? \d{4}/,
]
const TIME = /(?:(T|,? +)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([ap]m)? ?(Z|UTC|GMT|[+-]\d\d:?\d\d)?)?/
const DATE = new RegExp(`^(${DAY.map(({ source }) => source).join('|')})${TIME.source}$`, 'i')
const ISO = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?$/

const EITHER_ORDER = ['yyyy M d', 'd MMM yyyy', 'd MMMM yyyy', 'd MMM yy', 'MMM d yyyy', 'MMMM d yyyy']
const FORMATS = { dmy: ['d M yyyy', 'd M yy', ...EITHER_ORDER], mdy: ['M d yyyy', 'M d yy', ...EITHER_ORDER] }

/** Reads dates as people spell them, and gives them in ISO 8601. */
export class DateReader {
  /** Parsing a day is slow, and files have few. */
  private readonly days = new Map<string, string | undefined>()

  constructor(private readonly order: DateOrder) {}

  /** Undefined if the cell is not a date. One that is already in ISO 8601 keeps its spelling. */
  read(cell: string): string | undefined {
    if (ISO.test(cell)) return cell
    const [, dayText, separator, hour, rest, half, zone = ''] = DATE.exec(cell) ?? []
    const day = dayText && this.day(dayText)
    if (!day || !hour) return day
    const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hour)
    const time = `${String(hours).padStart(2, '0')}${rest!.replace(',', '.')}${rest!.length === 3 ? ':00' : ''}`
    return `${day}${separator === 'T' ? 'T' : ' '}${time}${zone.replace(/^[a-z]+$/i, 'Z')}`
  }

  private day(text: string): string | undefined {
    if (this.days.has(text)) return this.days.get(text)
    if (this.days.size > 50_000) this.days.clear()
    const words = text.replace(/\W+/g, ' ')
    const parsed = (format: string) => DateTime.fromFormat(words, format, { zone: 'utc', locale: 'en-US' })
    const format = FORMATS[this.order].find((candidate) => parsed(candidate).isValid)
    const day = format && parsed(format).toISODate()!
    this.days.set(text, day)
    return day
  }
}

export const looksLikeDate = (cell: string): boolean => ISO.test(cell) || DATE.test(cell)

const SERIAL_OF_1970 = 25_569

/** The date that a spreadsheet stores as this many days. */
export function dateOfSerial(days: number): string {
  const iso = new Date(Math.round((days - SERIAL_OF_1970) * 86_400_000)).toISOString()
  return Number.isInteger(days) ? iso.slice(0, 10) : iso.replace('T', ' ').replace(/(\.000)?Z$/, '')
}
