// One event at a time from a client, through an idle broker to an echo in another process, and back the same way.
import { serve } from '../harness/processes.js'
import { reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startNats } from '../peers/nats.js'
import { roundTrips } from './round-trips.js'

const trips = size(10_000)
const ours = await roundTrips('Covercast --memory', 'covercast', await serve('--memory'), trips)
const nats = await startNats()
if (nats) {
  const peer = await roundTrips('NATS core', 'nats', nats, trips)
  for (const at of ['p50', 'p99'] as const) {
    reportValue(`Round trip, ${at}`, ours[at] / peer[at], '×', { floor: 5, target: 2.5 })
  }
}
