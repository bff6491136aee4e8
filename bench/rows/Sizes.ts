// Small, nested and huge events through each interface: against NATS or aedes, and else against the library.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { timeCommand, type Usage } from '../harness/command.js'
import { trades } from '../harness/data.js'
import { scratchFolder, serve, serveBy } from '../harness/processes.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { type Shape, shapes } from '../harness/shapes.js'
import { isChosen, size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { startAedes } from '../peers/mqtt-brokers.js'
import { startNats } from '../peers/nats.js'
import { timeThrough } from './delivery.js'

const counts: [Shape, number][] = [
  ['50 B', size(100_000)],
  ['2 KB', size(5000)],
  ['2 KB with big integers', size(5000)],
  ['500 KB', size(20)],
]
const BESIDE_PEER = { floor: 0.5, target: 1 }
const BESIDE_LIBRARY = { floor: 0.25, target: 0.5 }

/** `pub` of a file and `sub` to a file. Their start-up counts, so they get more events. */
async function timeCommands(name: string, text: string, events: number): Promise<Timing> {
  const file = join(scratchFolder(), name)
  writeFileSync(file, text)
  const broker = await serve('--memory')
  const at = ['--broker', broker.address]
  let reading!: Promise<Usage>
  await new Promise((subscribed, reject) => {
    reading = timeCommand(['sub', 'trades', 'price >= 100', '--count', `${events}`, ...at], subscribed)
    reading.catch(reject)
  })
  let commands!: [Usage, Usage]
  const timing = await timeProcesses(`pub and sub, ${name}`, events, { broker }, async () => {
    commands = await Promise.all([timeCommand(['pub', 'trades', '--file', file, ...at]), reading])
  })
  const [pub, sub] = commands
  checkCount('lines printed', sub.rows, events)
  await broker.stop()
  const cpuMsOf = { pub: pub.cpuMs, broker: timing.cpuMs, sub: sub.cpuMs }
  return { ...timing, cpuMs: pub.cpuMs + timing.cpuMs + sub.cpuMs, cpuMsOf }
}

function timeJsonLines(events: object[]): Promise<Timing> {
  return timeCommands('events.jsonl', events.map((event) => JSON.stringify(event)).join('\n'), events.length)
}

for (const [shape, events] of counts) {
  let library: Timing | undefined
  const timeLibrary = async () =>
    (library ??= await timeThrough('The library', events, 'covercast', await serve('--memory'), { shape }))
  if (isChosen(`${shape}, library`)) {
    const nats = await startNats()
    const peer = nats && (await timeThrough('NATS core', events, 'nats', nats, { shape }))
    reportSpeedup(`${shape}, library`, await timeLibrary(), peer, BESIDE_PEER)
  }
  if (isChosen(`${shape}, MQTT`)) {
    const peer = await timeThrough('aedes', events, 'qos1', await startAedes(), { shape })
    const ours = await timeThrough('MQTT, QoS 1', events, 'qos1', await serveBy('MQTT'), { shape })
    reportSpeedup(`${shape}, MQTT`, ours, peer, BESIDE_PEER)
  }
  const others = {
    HTTP: async () => timeThrough('JSON Lines and SSE', events, 'http', await serveBy('HTTP'), { shape }),
    WebSocket: async () => timeThrough('As in a browser', events, 'covercast', await serveBy('HTTP'), { shape }),
    'command line': () => timeJsonLines(shapes[shape](4 * events)),
  }
  for (const [name, time] of Object.entries(others)) {
    const what = `${shape}, ${name}`
    if (isChosen(what)) reportSpeedup(what, await time(), await timeLibrary(), BESIDE_LIBRARY)
  }
}

if (isChosen('CSV')) {
  const rows = trades(size(200_000)).map((trade, at) => ({ ...trade, note: at % 100 ? 'sold, "as is"' : 'two\nlines' }))
  const cell = (value: unknown) => (typeof value === 'string' ? `"${value.replaceAll('"', '""')}"` : value)
  const csv = (lines: unknown[][]) => lines.map((cells) => cells.join()).join('\r\n')
  const [names, values] = [Object.keys(rows[0]!), rows.map((row) => Object.values(row))]
  const files = {
    plain: csv([names, ...values].map((cells) => cells.slice(0, -1))),
    quoted: csv([names, ...values].map((cells) => cells.map(cell))),
  }
  const jsonLines = await timeJsonLines(rows)
  for (const [kind, text] of Object.entries(files)) {
    const timing = await timeCommands('events.csv', text, rows.length)
    reportSpeedup(`CSV, ${kind}, against JSON Lines`, timing, jsonLines, { floor: 0.2, target: 0.5 })
  }
}
