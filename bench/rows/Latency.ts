// From the publish of the event that decides a match to the result at a subscriber, on an idle broker that syncs to disk.
import { scratchFolder, serve } from '../harness/processes.js'
import { reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { createQuery, startTickClient } from './live-query.js'
import { vShape } from './run-command.js'

const broker = await serve('--data', scratchFolder())
const client = await startTickClient(broker.address)
await client.call.apply(createQuery('dips', vShape))
await client.call.subscribe(['dips'])
const times = (await client.call.timeResults(size(1000))).sort((a, b) => a - b)
for (const running of [client, broker]) await running.stop()

reportValue('Deciding event to result, p50', times[times.length >> 1]!, ' ms', { floor: 10, target: 5 })
console.log(`    p99 ${times[Math.floor(times.length * 0.99)]!.toFixed(1)} ms`)
