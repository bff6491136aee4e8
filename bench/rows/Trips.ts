// The round trip of S8 through the other interfaces: MQTT against aedes, and the rest against the library over TCP.
import { serve, serveBy } from '../harness/processes.js'
import { reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startAedes } from '../peers/mqtt-brokers.js'
import { roundTrips } from './round-trips.js'

const trips = size(1500)
const aedes = await roundTrips('aedes', 'qos0', await startAedes(), trips)
const mqtt = await roundTrips('MQTT', 'qos0', await serveBy('MQTT'), trips)
reportValue('MQTT, p50', mqtt.p50 / aedes.p50, '×', { floor: 5, target: 2.5 })

const library = await roundTrips('The library', 'covercast', await serve('--memory'), trips)
for (const [name, bus] of [
  ['WebSockets', 'covercast'],
  ['HTTP', 'posts'],
] as const) {
  const { p50 } = await roundTrips(name, bus, await serveBy('HTTP'), trips)
  reportValue(`${name}, p50`, p50 / library.p50, '×', { floor: 5, target: 2.5 })
}
