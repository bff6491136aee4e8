import { scratchFolder, serve } from '../harness/processes.js'
import { checkCount } from '../harness/report.js'
import { type Contender, timeProcesses } from '../harness/timing.js'
import { startWorker } from '../harness/worker.js'
import { countVShapes } from './run-command.js'
import type * as TickClient from './tick-client.js'

export async function startTickClient(address: string) {
  const worker = startWorker<typeof TickClient>(new URL('./tick-client.js', import.meta.url))
  await worker.call.open(address)
  return worker
}

/** The ticks come in time order, so no query waits for late ones. Flink is told the same. */
export const createQuery = (name: string, select: string): string =>
  `CREATE QUERY ${name} WITH (lateness = '0s') AS ${select}`

interface Workload {
  /** V-shape queries, by name. */
  readonly queries: Record<string, string>
  readonly events: number
  readonly runs: number
  readonly symbols: number
  /** The one symbol that the queries read, if they do not read them all. */
  readonly only?: string
}

/** Each run times ticks from the first publish to the last result, through a broker that stores them, its state and its results. */
export async function liveQueries(
  name: string,
  { queries, events, runs, symbols, only }: Workload,
): Promise<Contender> {
  const broker = await serve('--data', scratchFolder())
  const [publisher, subscriber] = await Promise.all([startTickClient(broker.address), startTickClient(broker.address)])
  const statements = Object.entries(queries).map(([query, select]) => createQuery(query, select))
  await subscriber.call.apply(statements.join(';\n'))
  await subscriber.call.subscribe(Object.keys(queries))
  await publisher.call.prepare(events * runs, symbols)
  let sent = 0
  const run = () => {
    sent += events
    const expected = countVShapes(sent, symbols, only)
    return timeProcesses(name, events, { publisher, broker, subscriber }, async () => {
      const [got] = await Promise.all([subscriber.call.receive(expected), publisher.call.publish(sent - events, sent)])
      checkCount(`${name}: matches`, got, expected)
    })
  }
  const finish = async (): Promise<void> => {
    for (const running of [publisher, subscriber, broker]) await running.stop()
  }
  return { run, finish }
}
