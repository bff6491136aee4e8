// The V-shape pattern split over 1, 2 and 4 brokers, beside the one that takes the ticks in. Everything is on disk.
import { connect } from 'covercast'
import { scratchFolder, serve } from '../harness/processes.js'
import { checkCount, reportTiming, reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { startTickClient } from './live-query.js'
import { awaitMesh } from './mesh.js'
import { countVShapes, vShape } from './run-command.js'

const events = size(2_000_000)
/** Enough that the parts' shares are within a few percent of each other. */
const SYMBOLS = 2000

/** The first run warms every process up, and the second is timed. */
async function timeParts(count: number): Promise<{ timing: Timing; busiestMs: number }> {
  const origin = await serve('--name', 'origin', '--data', scratchFolder())
  const names = Array.from({ length: count }, (_, at) => `part${at + 1}`)
  const parts = await Promise.all(
    names.map((name) => serve('--name', name, '--data', scratchFolder(), '--peer', origin.address)),
  )
  await awaitMesh(origin.address, count + 1)
  const [publisher, subscriber] = await Promise.all([startTickClient(origin.address), startTickClient(origin.address)])
  const admin = await connect(origin.address)
  await admin.queries.drain('origin')
  const place = count === 1 ? "at = 'part1'" : `parallelism = ${count}`
  await admin.queries.apply(`CREATE QUERY dips WITH (lateness = '0s', ${place}) AS ${vShape}`)
  await subscriber.call.subscribe(['dips'])
  await publisher.call.prepare(2 * events, SYMBOLS)
  const brokers = { origin, ...Object.fromEntries(names.map((name, at) => [name, parts[at]!])) }
  const run = (from: number) => {
    const expected = countVShapes(from + events, SYMBOLS)
    return timeProcesses(`${count} of them`, events, brokers, async () => {
      const [got] = await Promise.all([subscriber.call.receive(expected), publisher.call.publish(from, from + events)])
      checkCount('matches', got, expected)
    })
  }
  await run(0)
  const timing = await run(events)
  await admin.close()
  for (const running of [publisher, subscriber, origin, ...parts]) await running.stop()
  return { timing, busiestMs: Math.max(...names.map((name) => timing.cpuMsOf![name]!)) }
}

const whole = await timeParts(1)
reportTiming(whole.timing)
for (const count of [2, 4]) {
  const { timing, busiestMs } = await timeParts(count)
  const goal = { floor: 0.7 * count, target: 0.9 * count }
  reportValue(
    `CPU of one whole query over that of the busiest of ${count} parts`,
    whole.busiestMs / busiestMs,
    '×',
    goal,
  )
  reportTiming(timing)
}
