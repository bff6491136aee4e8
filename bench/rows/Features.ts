// Each feature of the library on a broker that stores to disk, against plain events and against a tenth of the size.
import { connect } from 'covercast'
import { trades } from '../harness/data.js'
import { scratchFolder, serve } from '../harness/processes.js'
import { checkCount, reportTiming, reportValue } from '../harness/report.js'
import { isChosen, size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { type Job, jobs, plain } from './feature-jobs.js'

const EVENTS = size(400_000, 100_000)
const cpuEach = ({ cpuMs, events }: Timing) => cpuMs / events

async function time(name: string, job: Job, count: number): Promise<Timing> {
  const broker = await serve('--data', scratchFolder())
  const client = await connect(broker.address)
  const work = await job(client, trades(count), broker.address)
  const timing = await timeProcesses(name, count, { client: process, broker }, async () =>
    checkCount(name, await work(), count),
  )
  await client.close()
  await broker.stop()
  return timing
}

const baseline = await time('Plain events', plain, EVENTS)
reportTiming(baseline)
for (const [name, weight, job] of jobs.filter(([name]) => isChosen(name))) {
  const count = 10 * Math.round(EVENTS / weight / 10)
  const tenth = await time('A tenth as many', job, count / 10)
  const whole = await time(`${count.toLocaleString('en')} events`, job, count)
  reportValue(`${name}, CPU against plain`, cpuEach(whole) / cpuEach(baseline), '×', {
    floor: 2 * weight,
    target: weight,
  })
  reportValue('  and against a tenth as many', cpuEach(whole) / cpuEach(tenth), '×', { floor: 2, target: 1.2 })
  reportTiming(whole)
}
