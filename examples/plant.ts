import { seeded } from './random.js'

export interface Reading {
  ts: number
  site: string
  sensor: string
  temp: number
  pressure: number
}

export const SITES = ['north', 'south', 'pumphouse']
export const MINUTES = 120
const SENSORS_AT_EACH = 20
const START_MS = Date.parse('2024-03-04T06:00:00Z')

/** What goes wrong, and from which minute to which. */
export const FAULTS = [
  { fault: 'overheats', sensor: 'north-07', from: 20, to: 31 },
  { fault: 'falls silent', sensor: 'south-12', from: 45, to: 70 },
  { fault: 'loses pressure', sensor: 'pumphouse-03', from: 60, to: 80 },
  { fault: 'overheats', sensor: 'pumphouse-15', from: 85, to: 96 },
] as const

const tenths = (value: number) => Math.round(value * 10) / 10

/** Simulated readings: each minute, one from every sensor of each site. */
export function* shift(): Generator<Reading[]> {
  const random = seeded(7)
  for (let minute = 0; minute < MINUTES; minute++) {
    const readings: Reading[] = []
    for (const site of SITES) {
      for (let number = 1; number <= SENSORS_AT_EACH; number++) {
        const sensor = `${site}-${String(number).padStart(2, '0')}`
        const now = FAULTS.find((planned) => planned.sensor === sensor && minute >= planned.from && minute < planned.to)
        if (now?.fault === 'falls silent') continue
        const heat = now?.fault === 'overheats' ? (minute - now.from) * 4 : 0
        const temp = tenths(55 + random() * 8 + heat)
        const pressure = tenths((now?.fault === 'loses pressure' ? 2 : 5) + random() / 2)
        readings.push({ ts: START_MS + minute * 60_000, site, sensor, temp, pressure })
      }
    }
    yield readings
  }
}
