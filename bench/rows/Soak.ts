// Five brokers under churn for 20 minutes: heap, disk and handles must level off. It runs only when named.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { scratchFolder, serveWith } from '../harness/processes.js'
import type { Gauges } from '../harness/record-gauges.js'
import { quick, size } from '../harness/size.js'
import { Churn } from './churn.js'

const PERIODS = 10
const SAMPLES_PER_PERIOD = 6
const durationMs = size(20 * 60_000, 60_000)
const sampleMs = durationMs / PERIODS / SAMPLES_PER_PERIOD

const folder = scratchFolder()
const config = join(folder, 'covercast.yaml')
writeFileSync(config, 'retention: { maxAge: 1m, maxSize: 500KB }\n')

async function start(name: string, ...links: string[]) {
  const [data, gauges] = [join(folder, name), join(folder, `${name}.jsonl`)]
  const preload = `--expose-gc --import=${import.meta.resolve('../harness/record-gauges.js')}`
  const env = { NODE_OPTIONS: preload, GAUGES_FILE: gauges, GAUGES_EVERY_MS: `${sampleMs}` }
  const { address } = await serveWith(env, '--name', name, '--data', data, '--config', config, ...links)
  return { name, address, data, gauges, diskBytes: [] as number[] }
}

const a = await start('a')
const b = await start('b', '--peer', a.address)
const c = await start('c', '--peer', a.address, '--peer', b.address)
const leaf = await start('leaf', '--hub', b.address)
const brokers = [a, b, c, leaf, await start('subleaf', '--hub', leaf.address)]

const sampling = setInterval(() => {
  for (const { data, diskBytes } of brokers)
    diskBytes.push(readdirSync(data).reduce((sum, file) => sum + statSync(join(data, file)).blocks * 512, 0))
}, sampleMs)
const churn = new Churn(
  brokers.map(({ address }) => address),
  durationMs,
)
await churn.run()
clearInterval(sampling)

/** Each period's least sample, since what is in flight only adds. Level is no more than `slack` gained in the second half. */
function reportTrend(what: string, samples: number[], digits: number, slack: (halfway: number) => number): void {
  const periods = Array.from({ length: PERIODS }, (_, n) =>
    Math.min(...samples.slice(n * SAMPLES_PER_PERIOD, (n + 1) * SAMPLES_PER_PERIOD)),
  )
  const halfway = periods[PERIODS / 2 - 1]!
  const level = periods.at(-1)! - halfway <= slack(halfway)
  const columns = periods.map((value) => value.toFixed(digits).padStart(7)).join('')
  console.log(`    ${what.padEnd(10)}${columns}   ${level ? 'levels off' : 'STILL GROWING'}`)
  if (!level && !quick) process.exitCode = 1
}

const done = Object.entries(churn.counts).map(([what, count]) => `${count.toLocaleString('en')} ${what}`)
console.log(`  ${done.join(', ')}. Each column is ${durationMs / PERIODS / 1000} s.`)
for (const { name, gauges, diskBytes } of brokers) {
  const lines = readFileSync(gauges, 'utf8').trim().split('\n')
  const samples = lines.map((line): Gauges => JSON.parse(line))
  const heap = samples.map(({ heapBytes }) => heapBytes / 1e6)
  const disk = diskBytes.map((bytes) => bytes / 1e6)
  const handles = samples.map((sample) => sample.handles)
  console.log(`  ${name}`)
  reportTrend('heap, MB', heap, 1, (halfway) => 0.05 * halfway)
  reportTrend('disk, MB', disk, 2, (halfway) => 0.1 * halfway)
  reportTrend('handles', handles, 0, () => 1)
}
process.exit()
