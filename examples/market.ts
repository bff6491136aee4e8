import { seeded } from './random.js'

export interface Trade {
  ts: number
  symbol: string
  price: number
  size: number
}

interface Quote {
  ts: number
  symbol: string
  bid: number
  ask: number
}

type MarketEvent = { type: 'trades'; data: Trade } | { type: 'quotes'; data: Quote }

const OPEN_MS = Date.parse('2024-03-04T14:30:00Z')
const OPENING_PRICES = { IBM: 185, AAPL: 175, MSFT: 410, NVDA: 850, TSLA: 190, AMZN: 178, KO: 60, XOM: 105 }
export const MINUTES = 40

/** Each falls by 1% a minute for three minutes, and then recovers as fast. */
export const DIPS = [
  { symbol: 'TSLA', minute: 6 },
  { symbol: 'NVDA', minute: 15 },
  { symbol: 'IBM', minute: 24 },
]

/** Large trades made well above the ask. */
export const SWEEPS = [
  { symbol: 'MSFT', second: 11 * 60 + 20 },
  { symbol: 'KO', second: 29 * 60 + 42 },
]

const cents = (price: number) => Math.round(price * 100) / 100

/** A simulated session, a minute at a time. Each symbol is quoted, and then traded, every two seconds. */
export function* session(earlier = 0): Generator<MarketEvent[]> {
  const random = seeded(42 + earlier)
  const openMs = OPEN_MS + earlier * MINUTES * 60_000
  for (let minute = 0; minute < MINUTES; minute++) {
    const events: MarketEvent[] = []
    for (let second = minute * 60; second < (minute + 1) * 60; second += 2) {
      for (const [symbol, opening] of Object.entries(OPENING_PRICES)) {
        const dip = DIPS.find((planned) => planned.symbol === symbol)
        const fall = dip ? Math.max(0, 3 - Math.abs(second / 60 - dip.minute - 3.5)) / 100 : 0
        const middle = opening * (1 + second / 400_000 - fall + (random() - 0.5) / 1000)
        const quote = { ts: openMs + second * 1000, symbol, bid: cents(middle - 0.02), ask: cents(middle + 0.02) }
        const trade = SWEEPS.some((sweep) => sweep.symbol === symbol && sweep.second === second)
          ? { price: cents(quote.ask * 1.004), size: 25_000 }
          : { price: random() < 0.5 ? quote.bid : quote.ask, size: 100 * Math.ceil(random() ** 3 * 20) }
        events.push({ type: 'quotes', data: quote }, { type: 'trades', data: { ts: quote.ts + 500, symbol, ...trade } })
      }
    }
    yield events
  }
}

/** The sessions after the first, without end. */
export function* laterSessions(): Generator<[at: string, type: string, data: object]> {
  for (let earlier = 1; ; earlier++) {
    for (const minute of session(earlier)) for (const { type, data } of minute) yield ['exchange', type, data]
  }
}
