import { setTimeout } from 'node:timers/promises'
import { type Broker, type Client, connect, startBroker } from 'covercast'

const PATIENCE_MS = 30_000
const BURST_MS = 100
/** More than a report needs, so that a demo which is left running does not grow. */
const COLLECTED_LIMIT = 10_000

export const isWatched = process.argv.includes('--watch')

/** Brokers in this process, linked over loopback as they would be between machines, each with a client. */
export class Network {
  private readonly members = new Map<string, { broker: Broker; client: Client }>()
  private readonly links: { from: string; to: string }[] = []
  private published = 0

  /** Starts a broker, linked to an earlier one as its peer or as its leaf. */
  async start(name: string, { peer, hub }: { peer?: string; hub?: string } = {}): Promise<Client> {
    const addressOf = (other: string) => this.members.get(other)!.broker.address
    const broker = await startBroker({
      name,
      memory: true,
      listen: '127.0.0.1:0',
      peers: peer ? [addressOf(peer)] : [],
      hub: hub ? addressOf(hub) : undefined,
    })
    const client = await connect(broker.address)
    this.members.set(name, { broker, client })
    const other = peer ?? hub
    if (other) {
      this.links.push({ from: other, to: name })
      await until(`${name} is linked to ${other}`, async () => (await client.status()).links.some(({ up }) => up))
    }
    return client
  }

  publish(at: string, type: string, data: object): Promise<void> {
    this.published++
    return this.members.get(at)!.client.publish(type, data)
  }

  async printCovering(name: string): Promise<void> {
    const { subscriptions, announced } = await this.members.get(name)!.client.status()
    console.log(
      `  ${name}: ${subscriptions} subscriptions, ${announced} announced, ${subscriptions - announced} kept at home`,
    )
  }

  /** The links form a tree, so flooding would have sent every event over every link once. */
  async printTraffic(): Promise<void> {
    for (const { from, to } of this.links) {
      const { links } = await this.members.get(from)!.client.status()
      const { eventsIn, eventsOut } = links.find(({ name }) => name === to)!
      const events = eventsIn + eventsOut
      const share = ((100 * events) / this.published).toFixed(1)
      const link = `${from} - ${to}`.padEnd(22)
      console.log(
        `  ${link}${String(events).padStart(6)} events; flooding would have sent ${this.published} (${share}%)`,
      )
    }
  }

  /** Prints the address of one broker's console, and publishes at a steady rate until the process is stopped. */
  async keepRunning(shownBy: string, perSecond: number, events: Iterable<[at: string, type: string, data: object]>) {
    console.log(`\nThe console is at ${this.members.get(shownBy)!.broker.httpUrl}\nPress Ctrl+C to stop.`)
    const burst: Promise<void>[] = []
    for (const event of events) {
      if (burst.push(this.publish(...event)) < (perSecond * BURST_MS) / 1000) continue
      await Promise.all([...burst.splice(0), setTimeout(BURST_MS)])
    }
  }

  async stop(): Promise<void> {
    const members = [...this.members.values()]
    await Promise.all(members.map(({ client }) => client.close()))
    await Promise.all(members.map(({ broker }) => broker.stop()))
  }
}

/** Subscribes, and returns a list that fills with the data of events as they come. */
export async function collect<Data>(client: Client, types: string | string[], filter?: string): Promise<Data[]> {
  const received: Data[] = []
  for (const type of [types].flat()) {
    const subscription = await client.subscribe<Data>(type, filter)
    void (async () => {
      for await (const event of subscription) if (received.length < COLLECTED_LIMIT) received.push(event.data)
    })()
  }
  return received
}

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}`)
    await setTimeout(20)
  }
}

/** The hours and minutes of a time, in UTC. */
export const clock = (time: string | number): string => new Date(time).toISOString().slice(11, 16)
