// What the publisher's and the subscriber's processes do in the rows on live queries.
import { type Client, connect } from 'covercast'
import { type Tick, ticks } from '../harness/data.js'

let client: Client
let prepared: Tick[] = []
let received = 0
let onResults = () => {}

export async function open(address: string): Promise<void> {
  client = await connect(address)
}

export async function apply(sql: string): Promise<void> {
  await client.queries.apply(sql)
}

export function prepare(count: number, symbols: number): void {
  prepared = [...ticks(count, symbols)]
}

export async function publish(from: number, to: number): Promise<void> {
  let last: Promise<unknown> | undefined
  for (let at = from; at < to; at++) {
    last = client.publish('ticks', prepared[at])
    if (at % 256 === 255) await client.ready()
  }
  await last
}

export async function subscribe(types: string[]): Promise<void> {
  const subscription = await client.subscribe<{ bottom: number }>(types)
  void (async () => {
    for await (const events of subscription.batches()) {
      for (const { data } of events) if (data.bottom > 0) received++
      onResults()
    }
  })()
}

/** Waits until that many results have come in all, or none has for ten seconds. */
export async function receive(total: number): Promise<number> {
  let stalled: NodeJS.Timeout | undefined
  await new Promise<void>((resolve) => {
    stalled = setTimeout(resolve, 10_000)
    onResults = () => (received >= total ? resolve() : stalled?.refresh())
    onResults()
  })
  onResults = () => {}
  clearTimeout(stalled)
  return received
}

/** Publishes V shapes one at a time. Returns the milliseconds from each one's last tick to its result. */
export async function timeResults(count: number): Promise<number[]> {
  const times: number[] = []
  const tick = (price: number) => client.publish('ticks', { ts: Date.now(), symbol: 'IBM', price, volume: 1 })
  while (times.length < count) {
    await Promise.all([tick(100), tick(99)])
    const start = performance.now()
    const stored = tick(101)
    const expected = times.length + 1
    if ((await receive(expected)) !== expected) throw new Error('A V shape did not give exactly one result')
    times.push(performance.now() - start)
    await stored
  }
  return times
}
