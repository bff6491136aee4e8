// What a publisher's or a subscriber's process does, whichever broker it is connected to.
import type { Trade } from '../harness/data.js'
import { type Shape, shapes } from '../harness/shapes.js'
import type { Band, Bus } from './bus.js'

export type BusName = 'covercast' | 'nats' | 'jetstream' | 'activemq' | 'gossipsub' | 'qos0' | 'qos1' | 'http' | 'posts'

let bus: Bus
let dial: () => Promise<Bus>
const senders: Bus[] = []
let prepared: Trade[] = []
let received = 0
let volume = 0
let awaited: { count: number; resolve(): void } | undefined

export async function connect(name: BusName, address: string): Promise<string | undefined> {
  const { connectBus } = await import(`./${name}-bus.js`)
  dial = () => connectBus(address)
  bus = await dial()
  return bus.address
}

/** Makes the trades to publish, and returns their total volume. */
export function prepare(count: number, shape: Shape = '150 B'): number {
  prepared = shapes[shape](count) as Trade[]
  return prepared.reduce((sum, trade) => sum + trade.volume, 0)
}

/** From now on, that many new connections share the publishing, and each sends one trade at a time. */
export async function addSenders(count: number): Promise<void> {
  while (senders.length < count) senders.push(await dial())
}

export async function publish(from: number, to: number): Promise<void> {
  if (senders.length === 0) return bus.publishAll('trades', prepared.slice(from, to))
  const unsent = prepared.slice(from, to).values()
  await Promise.all(
    senders.map(async (sender) => {
      for (const trade of unsent) await sender.publishAll('trades', [trade])
    }),
  )
}

function count(trade: Trade): void {
  volume += trade.volume
  if (++received === awaited?.count) awaited.resolve()
}

export async function subscribe(bands?: Band[]): Promise<void> {
  await Promise.all((bands ?? [undefined]).map((band) => bus.subscribe('trades', count, band)))
}

/** That many subscriptions to every trade, spread over that many new connections. */
export async function subscribeMany(subscriptions: number, connections: number): Promise<void> {
  for (let made = 0; made < connections; made++) {
    const own = await dial()
    await Promise.all(Array.from({ length: subscriptions / connections }, () => own.subscribe('trades', count)))
  }
}

/** Waits until that many trades have come in all, or none has for ten seconds. */
export async function receive(total: number): Promise<{ received: number; volume: number }> {
  let stalled: NodeJS.Timeout | undefined
  await new Promise<void>((resolve) => {
    let before = received
    awaited = { count: total, resolve }
    if (received >= total) resolve()
    stalled = setInterval(() => {
      if (received === before) resolve()
      before = received
    }, 10_000)
  })
  clearInterval(stalled)
  return { received, volume }
}

export function echo(): Promise<void> {
  return bus.subscribe('ping', (trade) => void bus.publishAll('pong', [trade]))
}

let onPong: (trade: Trade) => void

export function listenForPongs(): Promise<void> {
  return bus.subscribe('pong', (trade) => onPong(trade))
}

/** Sends each prepared trade to the echo and waits for it, one at a time. Returns the times in microseconds. */
export async function ping(): Promise<number[]> {
  const times: number[] = []
  for (const trade of prepared) {
    const start = performance.now()
    const answer = await new Promise<Trade>((resolve) => {
      onPong = resolve
      void bus.publishAll('ping', [trade])
    })
    times.push((performance.now() - start) * 1000)
    if (answer.order !== trade.order) throw new Error(`Sent ${trade.order}, and got ${answer.order} back`)
  }
  return times
}

/** Joins the topic only to pass it on. */
export function relay(): Promise<void> | undefined {
  return bus.relay?.('trades')
}
