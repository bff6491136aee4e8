// Three sites, as leaves that only dial out, under one head office: a pattern, an absence and an alarm.
import { clock, collect, isWatched, Network, until } from './network.js'
import { FAULTS, laterShifts, MINUTES, type Reading, SITES, shift } from './plant.js'

const network = new Network()
const office = await network.start('office')
const sites = {
  north: await network.start('north', { hub: 'office' }),
  south: await network.start('south', { hub: 'office' }),
  pumphouse: await network.start('pumphouse', { hub: 'south' }),
}
console.log(`Four brokers: office - (north, south - pumphouse). ${MINUTES} minutes of simulated readings.`)

// The office watches every site, yet only readings that could be part of a match are sent to it.
await office.queries.apply(`
  CREATE QUERY overheating WITH (lateness = '0s') AS
  SELECT * FROM readings MATCH_RECOGNIZE (
    PARTITION BY sensor ORDER BY ts
    MEASURES Warm.ts AS began, Critical.ts AS ts, Critical.temp AS temp
    PATTERN (Warm -> Hot -> Critical) WITHIN 15 MINUTES
    DEFINE Warm AS temp > 70, Hot AS temp > 80, Critical AS temp > 90)`)

// These two need every reading, so each site runs its own, and they go on working when its link is down.
// Simulated time runs fast, so they take their clock from the data.
for (const [site, client] of Object.entries(sites)) {
  const readings = `(SELECT * FROM readings WHERE site = '${site}')`
  await client.queries.apply(`
    CREATE QUERY ${site}_silent WITH (clock = 'data') AS
    SELECT * FROM ${readings} MATCH_RECOGNIZE (
      PARTITION BY sensor ORDER BY ts
      MEASURES Seen.ts AS last_seen
      PATTERN (Seen -> NOT Again) WITHIN 10 MINUTES
      DEFINE Seen AS temp IS NOT NULL, Again AS temp IS NOT NULL);

    CREATE QUERY ${site}_pressure WITH (clock = 'data') AS
    SELECT sensor, pressure, state, at FROM ${readings} ALERT (
      PARTITION BY sensor ORDER BY ts RAISE WHEN pressure < 3 FOR 5 MINUTES CLEAR WHEN pressure > 4)`)
}

const atEverySite = (query: string) => SITES.map((site) => `${site}_${query}`)
const overheating = await collect<Reading & { began: number }>(office, 'overheating')
const silent = await collect<{ sensor: string; last_seen: number }>(office, atEverySite('silent'))
const alarms = await collect<Reading & { state: string; at: string }>(office, atEverySite('pressure'))

// Dashboards at the office. The first and the last cover the rest, which therefore never reach a site.
const dashboards = [
  'temp > 70',
  'temp > 85',
  "site = 'north' AND temp > 75",
  "sensor LIKE 'pump%' AND temp > 90",
  'pressure < 2.2 AND temp > 60',
  'pressure < 3',
]
for (const filter of dashboards) await collect(office, 'readings', filter)

for (const minute of shift())
  await Promise.all(minute.map((reading) => network.publish(reading.site, 'readings', reading)))

const planned = (kind: string) => FAULTS.filter(({ fault }) => fault === kind).length
await until('overheating is reported', () => overheating.length >= planned('overheats'))
await until('the silent sensor is reported', () => silent.length >= planned('falls silent'))
await until('the alarm has been raised and cleared', () => alarms.length >= 2 * planned('loses pressure'))

const alerts = [
  ...overheating.map(
    ({ sensor, began, ts, temp }) =>
      `${clock(ts)} overheating: ${sensor} is at ${temp} °C, rising since ${clock(began)}`,
  ),
  ...silent.map(
    ({ sensor, last_seen }) => `${clock(last_seen)} silent: ${sensor} sent nothing for 10 minutes after this`,
  ),
  ...alarms.map(
    ({ sensor, pressure, state, at }) => `${clock(at)} pressure alarm ${state}: ${sensor} is at ${pressure} bar`,
  ),
]
console.log('\nAlerts')
for (const alert of alerts.sort()) console.log(`  ${alert}`)

console.log('\nCovering')
await network.printCovering('office')

console.log('\nEvents per link')
await network.printTraffic()
if (isWatched) await network.keepRunning('office', 120, laterShifts())
await network.stop()
