import type { Running } from '../harness/processes.js'
import { checkCount } from '../harness/report.js'
import { bestOf, type Timing, timeProcesses } from '../harness/timing.js'
import { startWorker, type Worker } from '../harness/worker.js'
import type { Band } from '../peers/bus.js'
import type * as Endpoint from '../peers/endpoint.js'

export type Client = Worker<typeof Endpoint> & { readonly address?: string }

/** A client in a process of its own. */
export async function startClient(bus: Endpoint.BusName, address: string): Promise<Client> {
  const worker = startWorker<typeof Endpoint>(new URL('../peers/endpoint.js', import.meta.url))
  return { ...worker, address: await worker.call.connect(bus, address) }
}

const RUNS = 3

/**
 * Times trades from the first publish to the last delivery, checks that all came, and stops the processes.
 * Each trade must reach the subscriber once: where there are bands, they cover every price and do not overlap.
 */
export async function timeDelivery(
  name: string,
  events: number,
  processes: { publisher: Client; subscriber: Client } & Record<string, Running>,
  bands?: Band[],
): Promise<Timing> {
  const { publisher, subscriber } = processes
  await subscriber.call.subscribe(bands)
  const volume = await publisher.call.prepare(events * RUNS)
  let sent = 0
  const timing = await bestOf(RUNS, () =>
    timeProcesses(name, events, processes, async () => {
      sent += events
      const [got] = await Promise.all([subscriber.call.receive(sent), publisher.call.publish(sent - events, sent)])
      checkCount(`${name}: trades delivered`, got.received, sent)
    }),
  )
  checkCount(`${name}: volume delivered`, (await subscriber.call.receive(sent)).volume, volume)
  for (const running of [publisher, subscriber, ...Object.values(processes)]) await running.stop()
  return timing
}

/** `timeDelivery` through one broker. */
export async function timeThrough(
  name: string,
  events: number,
  bus: Endpoint.BusName,
  broker: Running & { address: string },
  bands?: Band[],
): Promise<Timing> {
  const [publisher, subscriber] = await Promise.all([
    startClient(bus, broker.address),
    startClient(bus, broker.address),
  ])
  return timeDelivery(name, events, { publisher, broker, subscriber }, bands)
}
