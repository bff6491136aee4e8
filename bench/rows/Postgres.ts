// The PostgreSQL store against the embedded one.
import { scratchFolder, serve } from '../harness/processes.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf, type Timing, timeProcesses } from '../harness/timing.js'
import { startWorker } from '../harness/worker.js'
import { type Cluster, startPostgres } from '../peers/postgres.js'
import type * as Backlog from './backlog.js'

const events = size(500_000)
const SERVER_PROCESSES = "SELECT pid, application_name FROM pg_stat_activity WHERE application_name ~ 'covercast [wr]'"

/** With a `cluster`, the CPU time of its processes that write and read is counted too. */
async function measure(name: string, cluster?: Cluster): Promise<Record<'live' | 'replay' | 'single', Timing>> {
  const broker = await (cluster ? serve('--store', cluster.url()) : serve('--data', scratchFolder()))
  const start = () => startWorker<typeof Backlog>(new URL('./backlog.js', import.meta.url))
  const [publisher, subscriber] = [start(), start()]
  await Promise.all([publisher.call.join(broker.address), subscriber.call.join(broker.address)])
  const serverRows = (await cluster?.query(SERVER_PROCESSES)) ?? []
  const server = serverRows.map((row) => [String(row.application_name).replace('covercast', 'database'), row])
  const processes = { publisher, broker, subscriber, ...Object.fromEntries(server) }
  const best = (count: number, work: () => Promise<unknown>) =>
    bestOf(3, () => timeProcesses(name, count, processes, work))
  const read = async (count: number) => checkCount('trades delivered', await subscriber.call.read(count), count)
  await subscriber.call.subscribe()
  const live = await best(events, () => Promise.all([read(events), publisher.call.publish(events)]))
  const singles = size(1000)
  const single = await best(singles, () => Promise.all([read(singles), publisher.call.publishEach(singles)]))
  const replay = await best(events, () => subscriber.call.subscribe('start').then(() => read(events)))
  for (const running of [publisher, subscriber, broker]) await running.stop()
  return { live, replay, single }
}

async function compareRates(cluster: Cluster): Promise<void> {
  const [embedded, postgres] = [await measure('Embedded'), await measure('PostgreSQL', cluster)]
  const goal = { floor: 1 / 3, target: 0.7 }
  reportSpeedup('Store, acknowledge and deliver', postgres.live, embedded.live, goal)
  reportSpeedup('One publish at a time', postgres.single, embedded.single, goal)
  reportSpeedup('Replay', postgres.replay, embedded.replay, goal)
}

const cluster = await startPostgres()
if (cluster) await compareRates(cluster).finally(() => cluster.remove())
