import type { Server } from '../harness/processes.js'
import type { BusName } from '../peers/endpoint.js'
import { startClient } from './delivery.js'

/** Times one event at a time to an echo in another process and back, in microseconds, and stops the broker. */
export async function roundTrips(name: string, bus: BusName, broker: Server, count: number) {
  const [sender, echo] = await Promise.all([startClient(bus, broker.address), startClient(bus, broker.address)])
  await Promise.all([echo.call.echo(), sender.call.listenForPongs(), sender.call.prepare(count)])
  // The first pass warms up.
  await sender.call.ping()
  const times = (await sender.call.ping()).sort((a, b) => a - b)
  for (const running of [sender, echo, broker]) await running.stop()
  const percentile = (share: number) => Math.round(times[Math.floor(times.length * share)]!)
  const result = { p50: percentile(0.5), p99: percentile(0.99) }
  console.log(`    ${name.padEnd(30)}p50 ${result.p50} µs, p99 ${result.p99} µs`)
  return result
}
