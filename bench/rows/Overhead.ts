// Row S4 while an operator watches, and with rights on, each against S4 as it is.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { covercastCommand, runToEnd, scratchFolder, serve, startServer } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { timeThrough } from './delivery.js'

const events = size(1_000_000)
const plain = await timeThrough('Unwatched, no rights', events, 'covercast', await serve('--memory'))
reportSpeedup('Metrics scraped and the console polled, each second', await timeWatched(), plain, {
  floor: 0.95,
  target: 0.98,
})
reportSpeedup('With a filter in each right', await timeWithRights(), plain, { floor: 0.9, target: 0.95 })

/** The requests are those of the console's first page. A browser would take a core from the clients. */
async function timeWatched() {
  const command = [covercastCommand, 'serve', '--memory', '--listen', '127.0.0.1:0']
  const http = await startServer(process.execPath, command, /HTTP is at (\S+)\s/)
  const look = async (path: string): Promise<string> => {
    const response = await fetch(http.address + path)
    if (!response.ok) throw new Error(`${path} answered ${response.status}`)
    return response.text()
  }
  const lookAround = () => Promise.all(['/metrics', '/console/api/overlay', '/console/api/alerts'].map(look))
  await lookAround()
  let isDone = false
  const watching = (async () => {
    while (!isDone) await Promise.all([lookAround(), sleep(1000)])
  })()
  const stop = async (): Promise<void> => {
    isDone = true
    await watching
    await http.stop()
  }
  const address = /listening on (\S+)/.exec(http.output!)![1]!
  return timeThrough('Watched', events, 'covercast', { pid: http.pid, address, stop })
}

/** Every event is tested against the publisher's right and the subscriber's, and passes. */
async function timeWithRights() {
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
  return timeThrough('With rights', events, 'covercast', broker)
}
