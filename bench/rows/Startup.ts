// How long each command takes to start and finish, against Node alone; and a broker with a large log or state.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type Client, connect } from 'covercast'
import pidusage from 'pidusage'
import { timeCommand, timeNode } from '../harness/command.js'
import { trades } from '../harness/data.js'
import { scratchFolder, serve } from '../harness/processes.js'
import { checkCount, reportValue } from '../harness/report.js'
import { isChosen, size } from '../harness/size.js'
import { bestOf } from '../harness/timing.js'

interface Times {
  readonly wallMs: number
  readonly cpuMs: number
}

const best = (run: () => Promise<Times>) => bestOf(3, async () => ({ name: '', events: 1, ...(await run()) }))

function report(what: string, { wallMs, cpuMs }: Times, baseline: Times, floor: number, target: number): void {
  const times = `${Math.round(wallMs)} ms, ${Math.round(cpuMs)} ms of CPU`
  reportValue(`${what} (${times})`, wallMs / baseline.wallMs, '×', { floor, target })
}

const csv = join(scratchFolder(), 'trades.csv')
writeFileSync(csv, 'symbol,price\nIBM,182\n')
const running = await serve('--memory')
const at = ['--broker', running.address]
const commands = [
  ['--help'],
  ['explain', 'price > 10'],
  ['run', 'SELECT * FROM trades', '--input', `trades=${csv}`],
  ['pub', 'trades', '{"price":182}', ...at],
  ['pub', 'trades', '--file', csv, ...at],
  ['sub', 'trades', '--since', 'start', '--count', '0', ...at],
  ['status', ...at],
  ['query', 'ls', ...at],
]
const node = await best(() => timeNode(['--eval', '']))
console.log(`  Against Node alone, which takes ${Math.round(node.wallMs)} ms:`)
for (const command of commands) {
  const what = command.slice(0, command.includes('--file') ? 3 : 1).join(' ')
  if (isChosen(what)) report(what, await best(() => timeCommand(command)), node, 12, 6)
}
await running.stop()

/** Until the broker listens. It was killed the time before. */
async function timeStart(folder: string): Promise<Times> {
  const start = performance.now()
  const broker = await serve('--data', folder)
  const wallMs = performance.now() - start
  const { ctime } = await pidusage(broker.pid)
  await broker.stop()
  return { wallMs, cpuMs: ctime }
}

/** A data folder with events of 1,000 types, each with an id. */
async function filled(events: number): Promise<string> {
  const folder = scratchFolder()
  const broker = await serve('--data', folder)
  const client = await connect(broker.address)
  const sample = trades(1000)
  let stored = 0
  for (let from = 0; from < events; from += sample.length) {
    const type = `trades.${(from / sample.length) % 1000}`
    for (const [at, trade] of sample.entries())
      void client.publish(type, trade, { id: `${from + at}` }).then(() => stored++)
    await client.ready()
  }
  await client.close()
  checkCount('events stored', stored, events)
  await broker.stop()
  return folder
}

if (isChosen('serve')) {
  const [none, events] = [await filled(0), size(1_000_000)]
  const empty = await best(() => timeStart(none))
  report('serve', empty, node, 24, 12)
  const folder = await filled(events)
  report(
    `serve with ${events.toLocaleString('en')} events, against none`,
    await best(() => timeStart(folder)),
    empty,
    3,
    1.5,
  )
}

const RISES = `CREATE QUERY rises WITH (lateness = '0s', max_state = '4GB') AS SELECT id FROM levels MATCH_RECOGNIZE (
  PARTITION BY id MEASURES B.level AS level PATTERN (A B) DEFINE B AS level > PREV(level))`

/** A broker whose query has a match under way for each key: until it listens, and until it completes one of them. */
async function timeStartWith(keys: number): Promise<[listening: Times, answering: Times]> {
  const folder = scratchFolder()
  const finishMatch = async (client: Client, id: number): Promise<void> => {
    const rises = await client.subscribe('rises')
    await client.publish('levels', { id, level: 2 })
    for await (const _ of rises) break
    await client.close()
  }
  const first = await serve('--data', folder)
  const client = await connect(first.address)
  await client.queries.apply(RISES)
  for (let id = 0; id < keys; id++) {
    void client.publish('levels', { id, level: 1 })
    if (id % 256 === 255) await client.ready()
  }
  await finishMatch(client, 0)
  await first.stop()

  const start = performance.now()
  const broker = await serve('--data', folder)
  const soFar = async () => ({ wallMs: performance.now() - start, cpuMs: (await pidusage(broker.pid)).ctime })
  const listening = await soFar()
  await finishMatch(await connect(broker.address), 1)
  const answering = await soFar()
  await broker.stop()
  return [listening, answering]
}

if (isChosen('state')) {
  const keys = size(1_000_000)
  const [, tenth] = await timeStartWith(keys / 10)
  const [listening, answering] = await timeStartWith(keys)
  report(`serve with a query's state of ${keys.toLocaleString('en')} keys`, listening, node, 24, 12)
  report("  until the query's first result, against a tenth as many", answering, tenth, 20, 10)
}
