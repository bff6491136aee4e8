// Small, nested and huge events through each interface: against NATS or aedes, and else against the library.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { timeCommand, type Usage } from '../harness/command.js'
import { scratchFolder, serve, serveBy } from '../harness/processes.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { type Shape, shapes } from '../harness/shapes.js'
import { isChosen, size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { startAedes } from '../peers/mqtt-brokers.js'
import { startNats } from '../peers/nats.js'
import { timeThrough } from './delivery.js'

const counts: [Shape, number][] = [
  ['50 B', size(150_000)],
  ['2 KB', size(8000)],
  ['2 KB with big integers', size(8000)],
  ['500 KB', size(30)],
]
const BESIDE_PEER = { floor: 0.5, target: 1 }
const BESIDE_LIBRARY = { floor: 0.25, target: 0.5 }

/** `pub` of a file and `sub` to a file. Their start-up counts, so they get more events. */
async function timeCommands(shape: Shape, events: number): Promise<Timing> {
  const file = join(scratchFolder(), 'events.jsonl')
  writeFileSync(
    file,
    shapes[shape](events)
      .map((event) => JSON.stringify(event))
      .join('\n'),
  )
  const broker = await serve('--memory')
  const at = ['--broker', broker.address]
  let reading!: Promise<Usage>
  await new Promise((subscribed, reject) => {
    reading = timeCommand(['sub', 'trades', 'price >= 100', '--count', `${events}`, ...at], subscribed)
    reading.catch(reject)
  })
  let commands!: [Usage, Usage]
  const timing = await timeProcesses('pub and sub', events, { broker }, async () => {
    commands = await Promise.all([timeCommand(['pub', 'trades', '--file', file, ...at]), reading])
  })
  const [pub, sub] = commands
  checkCount('lines printed', sub.rows, events)
  await broker.stop()
  const cpuMsOf = { pub: pub.cpuMs, broker: timing.cpuMs, sub: sub.cpuMs }
  return { ...timing, cpuMs: pub.cpuMs + timing.cpuMs + sub.cpuMs, cpuMsOf }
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
    'command line': () => timeCommands(shape, 4 * events),
  }
  for (const [name, time] of Object.entries(others)) {
    const what = `${shape}, ${name}`
    if (isChosen(what)) reportSpeedup(what, await time(), await timeLibrary(), BESIDE_LIBRARY)
  }
}
