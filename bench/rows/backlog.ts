// What the broker's, the publisher's and the subscriber's processes do in the Replay and Postgres rows.
import { type Client, connect, type Event, type Subscription, startBroker } from 'covercast'
import { trades } from '../harness/data.js'

const sample = trades(10_000)
let client: Client
let subscription: Subscription | undefined
let batches: AsyncIterator<Event[]>
let lastPosition = 0

export async function serve(dataDir: string): Promise<string> {
  return (await startBroker({ dataDir, listen: '127.0.0.1:0' })).address
}

/** Buffers included. */
export function heapBytes(): number {
  for (let pass = 0; pass < 2; pass++) globalThis.gc!()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

export async function join(address: string): Promise<void> {
  client = await connect(address)
}

export async function publish(count: number): Promise<void> {
  let last: Promise<void> | undefined
  for (let sent = 0; sent < count; sent++) {
    last = client.publish('trades', sample[sent % sample.length])
    if (sent % 1000 === 0) await client.ready()
  }
  await last
}

export async function publishEach(count: number): Promise<void> {
  for (let sent = 0; sent < count; sent++) await client.publish('trades', sample[sent % sample.length])
}

export async function subscribe(since?: string): Promise<void> {
  await subscription?.close()
  subscription = await client.subscribe('trades', 'price > 0', { since })
  batches = subscription.batches()[Symbol.asyncIterator]()
  lastPosition = 0
}

/** Reads until `count` have come, and returns how many of those followed the one before. */
export async function read(count: number): Promise<number> {
  let inOrder = 0
  for (let seen = 0; seen < count; ) {
    for (const { position } of (await batches.next()).value as Event[]) {
      if (seen++ < count && (lastPosition === 0 || position === lastPosition + 1)) inOrder++
      lastPosition = position
    }
  }
  return inOrder
}
