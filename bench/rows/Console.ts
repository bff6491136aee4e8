// S4's broker with and without an operator: the console tailing every event in Chromium, and metrics scraped each second.
import { chromium } from 'playwright-core'
import { covercastCommand, isInstalled, runToEnd, startServer } from '../harness/processes.js'
import { checkCount, reportSkipped, reportTiming, reportValue } from '../harness/report.js'
import { size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { startClient } from './delivery.js'

const PAIRS = 5
const BURSTS = 3
const events = size(500_000)

if (isInstalled('chromium')) await compare()
else reportSkipped('Chromium', 'apt-get install chromium')

async function compare(): Promise<void> {
  const serve = [covercastCommand, 'serve', '--memory', '--listen', '127.0.0.1:0']
  const broker = await startServer(process.execPath, serve, /listening on (\S+\n.*?http:\S+)\n/)
  const [address, url] = [broker.address.split('\n')[0]!, broker.address.split(' ').at(-1)!]
  const [publisher, subscriber] = await Promise.all([
    startClient('covercast', address),
    startClient('covercast', address),
  ])
  await subscriber.call.subscribe(undefined)
  await publisher.call.prepare(events)
  let sent = 0
  const time = (name: string) =>
    timeProcesses(name, events * BURSTS, { broker }, async () => {
      for (let burst = 0; burst < BURSTS; burst++) {
        sent += events
        const [{ received }] = await Promise.all([subscriber.call.receive(sent), publisher.call.publish(0, events)])
        checkCount(`${name}: trades delivered`, received, sent)
      }
    })

  const executablePath = (await runToEnd('which', ['chromium'])).trim()
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-background-networking'] })
  const timeWatched = async (): Promise<Timing> => {
    const page = await browser.newPage()
    await page.goto(`${url}/#events`)
    await page.getByRole('img', { name: 'Time chart' }).waitFor()
    const scraping = setInterval(() => void fetch(`${url}/metrics`).then((metrics) => metrics.text()), 1000)
    const timing = await time('Watched')
    clearInterval(scraping)
    await page.close()
    return timing
  }
  await time('Warming up')
  await timeWatched()
  const pairs: [alone: Timing, watched: Timing][] = []
  for (let pair = 0; pair < PAIRS; pair++) pairs.push([await time('Alone'), await timeWatched()])
  await browser.close()
  for (const running of [publisher, subscriber, broker]) await running.stop()

  // By the broker's CPU time, as the browser would be on another machine.
  const costOf = ([alone, watched]: [Timing, Timing]) => watched.cpuMs / alone.cpuMs
  const median = pairs.sort((a, b) => costOf(a) - costOf(b))[PAIRS >> 1]!
  reportValue("The broker's time for an event while watched", costOf(median), '×', { floor: 1.05, target: 1.02 })
  for (const timing of median) reportTiming(timing)
  console.log(`    each pair of runs: ${pairs.map((pair) => costOf(pair).toFixed(2)).join(', ')}`)
}
