import type { Running } from '../harness/processes.js'
import { checkCount } from '../harness/report.js'
import type { Shape } from '../harness/shapes.js'
import { type Contender, inTurns, type Timing, timeProcesses } from '../harness/timing.js'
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

/** By default, one subscription takes every trade. */
export interface Load {
  /** How many runs there will be, for a caller of `inTurns`. */
  readonly runs?: number
  /** They cover every price and do not overlap, so that each trade is delivered once. */
  readonly bands?: Band[]
  readonly shape?: Shape
  /** That many connections publish, each one trade at a time. */
  readonly senders?: number
  /** Each of these subscriptions takes every trade. The timing then counts deliveries. */
  readonly crowd?: { readonly subscriptions: number; readonly connections: number }
}

type Processes = { publisher: Client; subscriber: Client } & Record<string, Running>
type Broker = Running & { address: string }

/** Each run times trades from the first publish to the last delivery, and checks that all came. */
async function delivery(
  name: string,
  events: number,
  processes: Processes,
  { bands, shape, crowd, senders = 0, runs = RUNS }: Load = {},
): Promise<Contender> {
  const { publisher, subscriber } = processes
  const copies = crowd?.subscriptions ?? 1
  await (crowd ? subscriber.call.subscribeMany(copies, crowd.connections) : subscriber.call.subscribe(bands))
  await publisher.call.addSenders(senders)
  const volume = copies * (await publisher.call.prepare(events * runs, shape))
  let sent = 0
  return {
    run: () =>
      timeProcesses(name, events * copies, processes, async () => {
        sent += events
        const [got] = await Promise.all([
          subscriber.call.receive(sent * copies),
          publisher.call.publish(sent - events, sent),
        ])
        checkCount(`${name}: trades delivered`, got.received, sent * copies)
      }),
    async finish() {
      checkCount(`${name}: volume delivered`, (await subscriber.call.receive(sent)).volume, volume)
      for (const running of [publisher, subscriber, ...Object.values(processes)]) await running.stop()
    },
  }
}

/** A `delivery` through one broker. */
export async function through(
  name: string,
  events: number,
  bus: Endpoint.BusName,
  broker: Broker,
  load?: Load,
): Promise<Contender> {
  const [publisher, subscriber] = await Promise.all([
    startClient(bus, broker.address),
    startClient(bus, broker.address),
  ])
  return delivery(name, events, { publisher, broker, subscriber }, load)
}

export async function timeDelivery(...setting: Parameters<typeof delivery>): Promise<Timing> {
  return (await inTurns(RUNS, await delivery(...setting)))[0]
}

export async function timeThrough(...setting: Parameters<typeof through>): Promise<Timing> {
  return (await inTurns(RUNS, await through(...setting)))[0]
}
