// Subscribing and unsubscribing through a client with 100,000 subscriptions live, against the same with 1,000.
import { connect, type Subscription } from 'covercast'
import { seeded, symbolName } from '../harness/data.js'
import { serve } from '../harness/processes.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf, type Timing, timeProcesses } from '../harness/timing.js'
import { awaitMesh } from './mesh.js'

const AT_ONCE = 100
const random = seeded(3)

/** One band in ten is wide, so that many filters are covered, and closing a wide one uncovers others. */
function nextFilter(): string {
  const from = Math.floor(random() * 100_000) / 100
  const width = random() * (random() < 0.1 ? 100 : 2)
  const symbol = symbolName(Math.floor(random() * 1000))
  return `symbol = '${symbol}' AND price BETWEEN ${from} AND ${(from + width).toFixed(2)}`
}

async function inLanes(count: number, step: (n: number) => Promise<void>): Promise<void> {
  const lane = async (first: number) => {
    for (let n = first; n < count; n += AT_ONCE) await step(n)
  }
  await Promise.all(Array.from({ length: AT_ONCE }, (_, first) => lane(first)))
}

async function timeChurn(live: number): Promise<Timing> {
  // The origin has published trades, so it must be told of every change to what is announced.
  const origin = await serve('--memory', '--name', 'origin')
  const broker = await serve('--memory', '--name', 'edge', '--peer', origin.address)
  await awaitMesh(broker.address, 2)
  const [publisher, client] = await Promise.all([connect(origin.address), connect(broker.address)])
  await publisher.publish('trades', {})

  const subscriptions: Subscription[] = []
  await inLanes(live, async (n) => {
    subscriptions[n] = await client.subscribe('trades', nextFilter())
  })
  const pairs = size(20_000)
  const timing = await bestOf(3, () =>
    timeProcesses(`${live.toLocaleString('en')} live`, pairs, { client: process, broker, origin }, () =>
      inLanes(pairs, async (n) => {
        await subscriptions[n % live]!.close()
        subscriptions[n % live] = await client.subscribe('trades', nextFilter())
      }),
    ),
  )
  checkCount('live subscriptions', (await client.status()).subscriptions, live)
  await Promise.all([client.close(), publisher.close()])
  await Promise.all([broker.stop(), origin.stop()])
  return timing
}

const few = await timeChurn(1000)
reportSpeedup('Unsubscribe and subscribe', await timeChurn(size(100_000)), few, { floor: 1 / 4, target: 1 / 2 })
