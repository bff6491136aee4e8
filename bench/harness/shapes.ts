import { seeded, type Trade, trades } from './data.js'

/** What every shape of event has, so that one filter reads them all and their volumes can be summed. */
export type Priced = Pick<Trade, 'symbol' | 'price' | 'volume'>

const PLACES = ['Zürich', 'São Paulo', '東京', 'Kraków', 'Grenoble', 'Москва']

/** A sensor's report as some gateways heard it. Fields come and go, and the text is not all ASCII. */
function reports(count: number, gateways: number): Priced[] {
  const random = seeded(3)
  const below = (limit: number) => Math.floor(random() * limit)
  const gateway = () => ({
    id: below(2 ** 48).toString(16),
    ...(below(3) === 0 && { time: new Date(1_700_000_000_000 + below(1e9)).toISOString() }),
    location: { place: PLACES[below(PLACES.length)], latitude: 45 + random(), longitude: 5 + random() },
    rssi: -below(120),
    snr: below(4) === 0 ? null : below(200) / 10,
    channels: Array.from({ length: 1 + below(6) }, () => below(64)),
  })
  return trades(count).map(({ symbol, price, volume, order }) => {
    const heard = Array.from({ length: Math.round(gateways * (0.75 + random() / 2)) }, gateway)
    const rest = { order, ...(below(2) === 0 && { note: 'door "B"\nopen' }), heard }
    return below(2) === 0 ? { symbol, price, volume, ...rest } : { ...rest, volume, symbol, price }
  })
}

export const shapes = {
  '150 B': (count: number): Priced[] => trades(count),
  '50 B': (count: number): Priced[] => trades(count).map(({ symbol, price, volume }) => ({ symbol, price, volume })),
  '2 KB': (count: number): Priced[] => reports(count, 12),
  // Epoch nanoseconds. As doubles they are written with all 19 digits, and the peers' clients can send them.
  '2 KB with big integers': (count: number): Priced[] =>
    reports(count, 12).map((report, at) => ({ ...report, nanos: 1.7e18 + at * 1024 })),
  '500 KB': (count: number): Priced[] => reports(count, 3000),
}
export type Shape = keyof typeof shapes
