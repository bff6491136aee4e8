// Row S4 with its metrics scraped, and with rights on, each against S4 as it is.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { covercastCommand, runToEnd, scratchFolder, serve, startServer } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { inTurns } from '../harness/timing.js'
import { through } from './delivery.js'

const events = size(500_000)
const runs = 6
const [plain, scraped, granted] = await inTurns(
  runs,
  await through('Not scraped, no rights', events, 'covercast', await serve('--memory'), { runs }),
  await withScraping(),
  await withRights(),
)
reportSpeedup('Metrics scraped each second', scraped, plain, { floor: 0.95, target: 0.98 })
reportSpeedup('With a filter in each right', granted, plain, { floor: 0.9, target: 0.95 })

async function withScraping() {
  const command = [covercastCommand, 'serve', '--memory', '--listen', '127.0.0.1:0']
  const http = await startServer(process.execPath, command, /HTTP is at (\S+)\s/)
  const scrape = async (): Promise<void> => {
    const text = await (await fetch(`${http.address}/metrics`)).text()
    if (!text.includes('covercast_events_stored_total')) throw new Error(`/metrics answered ${text}`)
  }
  await scrape()
  let isDone = false
  const scraping = (async () => {
    while (!isDone) await Promise.all([scrape(), sleep(1000)])
  })()
  const stop = async (): Promise<void> => {
    isDone = true
    await scraping
    await http.stop()
  }
  const address = /listening on (\S+)/.exec(http.output!)![1]!
  return through('Scraped', events, 'covercast', { pid: http.pid, address, stop }, { runs })
}

/** Every event is tested against the publisher's right and the subscriber's, and passes. */
async function withRights() {
  const folder = scratchFolder()
  const covercast = (...args: string[]) => runToEnd(process.execPath, [covercastCommand, ...args])
  const [forBroker, forClient] = [join(folder, 'broker.invitation'), join(folder, 'client.invitation')]
  const rights = ['--publish', "trades where venue <> 'none'", '--subscribe', "trades where side IN ('buy', 'sell')"]
  process.env.COVERCAST_HOME = join(folder, 'broker')
  await covercast('network', 'init')
  await covercast('invite', 'broker', 'a', '--out', forBroker)
  await covercast('invite', 'client', 'desk', '--out', forClient, ...rights)
  const broker = await serve('--memory', '--join', forBroker)
  process.env.COVERCAST_HOME = join(folder, 'client')
  await covercast('join', forClient, '--broker', broker.address)
  return through('With rights', events, 'covercast', broker, { runs })
}
