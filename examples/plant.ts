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
interface Fault {
  fault: 'overheats' | 'falls silent' | 'loses pressure'
  sensor: string
  from: number
  to: number
}

export const FAULTS: readonly Fault[] = [
  { fault: 'overheats', sensor: 'north-07', from: 20, to: 31 },
  { fault: 'falls silent', sensor: 'south-12', from: 45, to: 70 },
  { fault: 'loses pressure', sensor: 'pumphouse-03', from: 60, to: 80 },
  { fault: 'overheats', sensor: 'pumphouse-15', from: 85, to: 96 },
]

const sensorName = (site: string, number: number) => `${site}-${String(number).padStart(2, '0')}`
const tenths = (value: number) => Math.round(value * 10) / 10

/** Simulated readings: each minute, one from every sensor of each site. */
export function* shift(earlier = 0, faults = FAULTS): Generator<Reading[]> {
  const random = seeded(7 + earlier)
  for (let minute = 0; minute < MINUTES; minute++) {
    const readings: Reading[] = []
    for (const site of SITES) {
      for (let number = 1; number <= SENSORS_AT_EACH; number++) {
        const sensor = sensorName(site, number)
        const now = faults.find((planned) => planned.sensor === sensor && minute >= planned.from && minute < planned.to)
        if (now?.fault === 'falls silent') continue
        const heat = now?.fault === 'overheats' ? (minute - now.from) * 4 : 0
        const temp = tenths(55 + random() * 8 + heat)
        const pressure = tenths((now?.fault === 'loses pressure' ? 2 : 5) + random() / 2)
        readings.push({ ts: START_MS + (earlier * MINUTES + minute) * 60_000, site, sensor, temp, pressure })
      }
    }
    yield readings
  }
}

/** The shifts after the first, without end. In these, some sensor or other is always short of pressure. */
export function* laterShifts(): Generator<[site: string, type: string, reading: Reading]> {
  const random = seeded(11)
  for (let earlier = 1; ; earlier++) {
    const leaks = Array.from({ length: 12 }, (_, at): Fault => {
      const sensor = sensorName(SITES[at % SITES.length]!, Math.ceil(random() * SENSORS_AT_EACH))
      return { fault: 'loses pressure', sensor, from: 10 * at, to: 10 * at + 35 }
    })
    for (const minute of shift(earlier, [...FAULTS, ...leaks])) {
      for (const reading of minute) yield [reading.site, 'readings', reading]
    }
  }
}
