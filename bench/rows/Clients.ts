// 5,000 clients on one broker, each with its own connection and filter: what they cost, and that all are served.
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'covercast'
import pidusage from 'pidusage'
import { serve } from '../harness/processes.js'
import { checkCount, reportTiming } from '../harness/report.js'
import { size } from '../harness/size.js'
import { timeProcesses } from '../harness/timing.js'
import { startWorker } from '../harness/worker.js'
import type * as Crowd from './crowd.js'

const PROCESSES = 4
const total = size(5000, 200)
const idleMs = size(10_000)

const broker = await serve('--memory')
const operator = await connect(broker.address)
const megabytes = async (): Promise<number> => (await pidusage(broker.pid)).memory / 1e6
const before = await megabytes()
const crowds = Array.from(
  { length: PROCESSES },
  () => startWorker<typeof Crowd>(new URL('./crowd.js', import.meta.url)).call,
)
const share = total / PROCESSES

async function timeBroker(name: string, work: () => Promise<unknown>): Promise<void> {
  reportTiming(await timeProcesses(name, total, { broker }, work))
}

async function allReceive(send: Promise<unknown>): Promise<void> {
  const [counts] = await Promise.all([Promise.all(crowds.map((crowd) => crowd.receive())), send])
  checkCount(
    'Clients served',
    counts.reduce((sum, count) => sum + count),
    total,
  )
}

console.log(`  ${total.toLocaleString('en')} clients. CPU is the broker's.`)
await timeBroker('Connect and subscribe', () =>
  Promise.all(crowds.map((crowd, n) => crowd.join(broker.address, n * share, share))),
)
await timeBroker('Each publishes to another', () =>
  allReceive(Promise.all(crowds.map((crowd) => crowd.passNotes(total)))),
)
await timeBroker('One event for all', () => allReceive(operator.publish('notes', { everyone: true })))
const { cpuMs, wallMs } = await timeProcesses('Idle', total, { broker }, () => sleep(idleMs))
checkCount('Subscriptions', (await operator.status()).subscriptions, total)
const after = await megabytes()
console.log(`    Idle: ${((100 * cpuMs) / wallMs).toFixed(0)}% of a core`)
console.log(`    Memory: ${after.toFixed(0)} MB, or ${((1000 * (after - before)) / total).toFixed(0)} kB a client`)
process.exit()
