// One event at a time from a client, through an idle broker to an echo in another process, and back the same way.
import { type Server, serve } from '../harness/processes.js'
import { reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import type { BusName } from '../peers/endpoint.js'
import { startNats } from '../peers/nats.js'
import { startClient } from './delivery.js'

async function roundTrips(name: string, bus: BusName, broker: Server) {
  const [sender, echo] = await Promise.all([startClient(bus, broker.address), startClient(bus, broker.address)])
  await Promise.all([echo.call.echo(), sender.call.listenForPongs(), sender.call.prepare(size(10_000))])
  // The first pass warms up.
  await sender.call.ping()
  const times = (await sender.call.ping()).sort((a, b) => a - b)
  for (const running of [sender, echo, broker]) await running.stop()
  const percentile = (share: number) => Math.round(times[Math.floor(times.length * share)]!)
  const result = { p50: percentile(0.5), p99: percentile(0.99) }
  console.log(`    ${name.padEnd(30)}p50 ${result.p50} µs, p99 ${result.p99} µs`)
  return result
}

const ours = await roundTrips('Covercast --memory', 'covercast', await serve('--memory'))
const nats = await startNats()
if (nats) {
  const peer = await roundTrips('NATS core', 'nats', nats)
  for (const at of ['p50', 'p99'] as const) {
    reportValue(`Round trip, ${at}`, ours[at] / peer[at], '×', { floor: 5, target: 2.5 })
  }
}
