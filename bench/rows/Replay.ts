// Reading from the log against reading live, and the broker's heap while a stalled subscriber's backlog grows.
import { scratchFolder } from '../harness/processes.js'
import { checkCount, reportSpeedup, reportTiming, reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf, timeProcesses } from '../harness/timing.js'
import { startWorker } from '../harness/worker.js'
import type * as Backlog from './backlog.js'

const start = () => startWorker<typeof Backlog>(new URL('./backlog.js', import.meta.url))
const [broker, publisher, subscriber] = [start(), start(), start()]
const address = await broker.call.serve(scratchFolder())
await Promise.all([publisher.call.join(address), subscriber.call.join(address)])
const read = async (count: number) => checkCount('trades delivered', await subscriber.call.read(count), count)

const events = size(500_000)
await subscriber.call.subscribe()
const live = await bestOf(3, () =>
  timeProcesses('Live', events, { publisher, broker, subscriber }, () =>
    Promise.all([read(events), publisher.call.publish(events)]),
  ),
)
const replay = await bestOf(3, () =>
  timeProcesses('Replay', events, { broker, subscriber }, async () => {
    await subscriber.call.subscribe('start')
    await read(events)
  }),
)
reportSpeedup('Replay against live', replay, live, { floor: 1, target: 1.5 })

const backlog = size(10_000_000)
await subscriber.call.subscribe()
await publisher.call.publish(backlog / 10)
const before = await broker.call.heapBytes()
await publisher.call.publish(backlog - backlog / 10)
const after = await broker.call.heapBytes()
const what = `Heap with a backlog of ${backlog.toLocaleString('en')} (${(after / 1e6).toFixed(1)} MB) against a tenth of it`
reportValue(what, after / before, '×', { floor: 1.25, target: 1.1 })
reportTiming(await timeProcesses('Draining it', backlog, { broker, subscriber }, () => read(backlog)))
for (const worker of [publisher, subscriber, broker]) await worker.stop()
