import { compileFilter, FilterIndex } from 'covercast'
import { checkCount, type Goal, reportCost, reportTiming, reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf, time } from '../harness/timing.js'
import { FURTHER_SHAPES, SHAPES, type Workload } from './filter-shapes.js'

const EVENTS = size(200_000)
/** On this many events the index is checked against a scan of all the filters. */
const SCANNED_EVENTS = 40

function bytesInUse(): number {
  globalThis.gc?.()
  globalThis.gc?.()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

/** As it would come off the wire: one flat string. */
const received = (text: string) => Buffer.from(text).toString()

function eventsOf(workload: Workload) {
  const lines = Array.from({ length: EVENTS }, () => received(JSON.stringify(workload.event())))
  const envelopes = lines.map(() => workload.subject && { subject: received(workload.subject()) })
  return { lines, envelopes }
}

function fill(workload: Workload, count: number, { lines, envelopes }: ReturnType<typeof eventsOf>) {
  const scanned = lines.slice(0, SCANNED_EVENTS).map((line) => JSON.parse(line))
  const index = new FilterIndex<number>()
  let expected = 0
  let addMs = 0
  for (let n = 0; n < count; n++) {
    const text = received(workload.filter(n))
    const start = performance.now()
    const filter = compileFilter(text)
    index.add(filter, n)
    addMs += performance.now() - start
    for (const [at, data] of scanned.entries()) if (filter.matches(data, envelopes[at])) expected++
  }
  const found = scanned.reduce((sum, data, at) => sum + index.match(data, envelopes[at]).length, 0)
  checkCount('matches', found, expected)
  return { index, addMs }
}

async function measure(name: string, workload: Workload, count: number, cost?: Goal, memory?: Goal): Promise<void> {
  const events = eventsOf(workload)
  const { lines, envelopes } = events
  const before = bytesInUse()
  const { index, addMs } = fill(workload, count, events)
  const bytes = (bytesInUse() - before) / count
  let matches = 0
  const parse = await bestOf(5, () =>
    time('JSON.parse', EVENTS, () => {
      for (const line of lines) JSON.parse(line)
    }),
  )
  const match = await bestOf(5, () =>
    time('JSON.parse and match', EVENTS, () => {
      matches = 0
      for (let at = 0; at < EVENTS; at++) matches += index.match(JSON.parse(lines[at]!), envelopes[at]).length
    }),
  )
  if (cost) reportCost(name, match, parse, cost)
  else {
    console.log(`  ${name}: ${(match.wallMs / parse.wallMs).toFixed(2)}×, ${Math.round(bytes)} B a filter`)
    reportTiming(match)
  }
  console.log(`    ${(matches / EVENTS).toFixed(2)} matches an event; ${Math.round(count / addMs)},000 adds/s`)
  if (memory) reportValue('  memory a filter', bytes, ' B', memory)
}

/** Times parsing and matching against parsing alone, for each shape of filter. SHAPE=word runs those named so. */
export async function measureMatching(count: number, cost: Goal, memory?: Goal): Promise<void> {
  for (const [name, shape] of Object.entries({ ...SHAPES, ...FURTHER_SHAPES })) {
    const goals = name in SHAPES ? [cost, memory] : []
    if (name.includes(process.env.SHAPE ?? '')) await measure(name, shape(count), count, ...goals)
  }
}
