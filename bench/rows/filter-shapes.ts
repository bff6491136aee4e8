import { seeded, symbolName } from '../harness/data.js'

export interface Workload {
  /** The text of filter number `n`. */
  filter(n: number): string
  /** The data of one event, about 150 bytes as JSON. */
  event(): object
  /** The subject of one event, where filters read it. */
  subject?(): string
}

/** Makes `count` filters of one shape, so narrow that an event matches about one of them. */
export type Shape = (count: number) => Workload

const random = seeded(3)
const below = (limit: number) => Math.floor(random() * limit)
const rounded = (value: number, digits: number) => Number(value.toFixed(digits))
const between = (field: string, low: number, width: number) =>
  `${field} BETWEEN ${rounded(low, 5)} AND ${rounded(low + width, 5)}`

/** Conditions come in either order. */
const both = (a: string, b: string) => (below(2) ? `${a} AND ${b}` : `${b} AND ${a}`)

/** Prices run from 100 to 200, so a band 1% wide holds about one price in 67. */
const price = () => 100 + random() * 100
const priceBand = (low = price()) => between('price', low, low / 100)
const symbol = (symbols: number) => symbolName(below(symbols))
const topic = (lines: number, line = below(lines)) => `p${line % 97}/l${Math.floor(line / 97)}/`

/** Places lie in a square of one degree, about 7,500 km². */
const latitude = () => rounded(52 + random(), 5)
const longitude = () => rounded(4 + random(), 5)
const circle = (share: number) =>
  `geo_distance(lat, lon, ${latitude()}, ${longitude()}) < ${Math.round(Math.sqrt((7.5e9 * share) / Math.PI))}`

function reading(symbols: number, ids: number) {
  return {
    symbol: symbol(symbols),
    price: rounded(price(), 4),
    size: below(1_000_000),
    venue: `V${below(4)}`,
    topic: `${topic(ids)}temperature`,
    device: { id: below(ids) },
    lat: latitude(),
    lon: longitude(),
  }
}

const bands: Shape = (count) => ({
  filter: () => both(`symbol = '${symbol(count / 67)}'`, priceBand()),
  event: () => reading(count / 67, count),
})

function twoRanges(count: number, across = random): string {
  const share = Math.sqrt(1 / count)
  return both(between('price', 100 + across() * 100, 100 * share), between('size', below(1e6), Math.round(1e6 * share)))
}

const ranges: Shape = (count) => ({ filter: () => twoRanges(count), event: () => reading(1000, count) })

const mixed: Shape = (count) => {
  const symbols = (count * 3) / 67
  const kinds = [
    () => both(`symbol IN ('${symbol(symbols)}', '${symbol(symbols)}', '${symbol(symbols)}')`, priceBand()),
    () => `device.id = ${below(2 * count)} OR (symbol = '${symbol(symbols)}' AND ${priceBand()})`,
    () => `topic LIKE '${topic(count)}%'`,
    () => both(`device.id = ${below(count)}`, `size > ${below(200_000)}`),
    () => circle(1 / count),
  ]
  return { filter: (n) => kinds[n % kinds.length]!(), event: () => reading(symbols, count) }
}

const WORDS = 'garden garage pool view lift attic cellar porch shed barn balcony terrace sauna study loft dock'.split(
  ' ',
)
const word = () => WORDS[below(WORDS.length)]

/** The shapes for which the goals are set. */
export const SHAPES: Record<string, Shape> = {
  'symbol and 1% price band': bands,
  'two narrow ranges': ranges,
  'IN, OR, LIKE, paths and circles': mixed,
}

export const FURTHER_SHAPES: Record<string, Shape> = {
  'two ranges, added in order': (count) => ({
    filter: (n) => twoRanges(count, () => n / count),
    event: () => reading(1000, count),
  }),
  'one-sided thresholds': (count) => ({
    filter: (n) => (n % 2 ? `price > ${rounded(150 + 25 * count * random(), 3)}` : `size < ${-below(count * 1e6)}`),
    event: () => reading(1000, count),
  }),
  'one of four venues and two ranges': (count) => ({
    filter: () => both(`venue = 'V${below(4)}'`, twoRanges(count / 4)),
    event: () => reading(1000, count),
  }),
  'one value each': (count) => ({ filter: (n) => `device.id = ${n}`, event: () => reading(1000, count) }),
  'a thousand field names': (count) => ({
    filter: () => between(`f${below(1000)}`, price(), 100_000 / count),
    event: () => ({ ...reading(1000, count), [`f${below(1000)}`]: rounded(price(), 4) }),
  }),
  'a hundred keys to a filter': (count) => ({
    filter: (n) => `symbol = '${symbolName(n % (count / 100))}'`,
    event: () => reading(count, count),
  }),
  'subject prefixes': (count) => ({
    filter: (n) => `$subject LIKE '${topic(count, n)}%'`,
    event: () => reading(1000, count),
    subject: () => `${topic(count)}temperature`,
  }),
  'word, circle and price': (count) => ({
    filter: () => `contains_words(about, '${word()}') AND ${circle(10 / count)} AND price < ${Math.round(price())}`,
    event: () => ({
      about: `Bright family house with ${word()}, ${word()} and ${word()}, near the station`,
      price: Math.round(price()),
      rooms: 1 + below(6),
      lat: latitude(),
      lon: longitude(),
    }),
  }),
}
