import { setTimeout as sleep } from 'node:timers/promises'
import { type Client, connect } from 'covercast'
import { seeded, symbolName } from '../harness/data.js'
import { checkCount } from '../harness/report.js'

const SYMBOLS = 50
const TRADES_PER_BURST = 50

/** Light traffic on some brokers, while clients, subscriptions and queries come and go. No name or filter recurs. */
export class Churn {
  readonly counts = { events: 0, clients: 0, subscriptions: 0, queries: 0 }
  private readonly random = seeded(3)
  private readonly addresses: string[]
  private readonly untilMs: number

  constructor(addresses: string[], durationMs: number) {
    this.addresses = addresses
    this.untilMs = performance.now() + durationMs
  }

  /** Checks that the subscribers at both ends got every trade. */
  async run(): Promise<void> {
    const clients = await Promise.all(this.addresses.map((address) => connect(address)))
    const [first, last] = [clients[0]!, clients.at(-1)!]
    const subscriptions = await Promise.all([first, last].map((client) => client.subscribe('trades')))
    const received = subscriptions.map(async (subscription) => {
      let count = 0
      for await (const event of subscription) {
        if (event.subject === 'end') break
        count++
      }
      return count
    })
    await Promise.all([
      this.repeat(1500, () => this.burst(this.pick(clients))),
      this.repeat(3000, () => this.visit()),
      this.repeat(2000, () => this.resubscribe(this.pick(clients))),
      this.repeat(5000, () => this.query(this.pick(clients))),
    ])
    // Only one origin's events are in order, so the others' are given time to arrive.
    await sleep(3000)
    await first.publish('trades', {}, { subject: 'end' })
    for (const count of await Promise.all(received)) checkCount('Trades delivered', count, this.counts.events)
    await Promise.all(clients.map((client) => client.close()))
  }

  private async repeat(everyMs: number, step: () => Promise<void>): Promise<void> {
    while (performance.now() < this.untilMs) await Promise.all([step(), sleep(everyMs)])
  }

  private pick<Item>(items: Item[]): Item {
    return items[Math.floor(this.random() * items.length)]!
  }

  private symbol(): string {
    return symbolName(Math.floor(this.random() * SYMBOLS))
  }

  private filter(): string {
    this.counts.subscriptions++
    return `symbol = '${this.symbol()}' AND price > ${100 * this.random()}`
  }

  private async burst(client: Client): Promise<void> {
    const trade = () => ({ symbol: this.symbol(), price: 100 * this.random(), note: 'x'.repeat(100) })
    this.counts.events += TRADES_PER_BURST
    await Promise.all(Array.from({ length: TRADES_PER_BURST }, () => client.publish('trades', trade())))
  }

  /** A client that replays, holds a durable subscription, publishes, and leaves with a subscription open. */
  private async visit(): Promise<void> {
    const durable = `visitor${this.counts.clients++}`
    const client = await connect(this.pick(this.addresses))
    await client.subscribe('trades', this.filter(), { since: '5s' })
    const kept = await client.subscribe('trades', this.filter(), { durable })
    await this.burst(client)
    await kept.close()
    await client.durables.remove(durable)
    await client.close()
  }

  private async resubscribe(client: Client): Promise<void> {
    const subscriptions = await Promise.all(Array.from({ length: 10 }, () => client.subscribe('trades', this.filter())))
    await sleep(700)
    await Promise.all(subscriptions.map((subscription) => subscription.close()))
  }

  private async query(client: Client): Promise<void> {
    const name = `bars${this.counts.queries++}`
    await client.queries.apply(`CREATE QUERY ${name} AS SELECT symbol, window_start, max(price) AS high
      FROM TUMBLE(trades, $time, 1 SECOND) WHERE price > ${50 * this.random()} GROUP BY symbol, window_start`)
    await sleep(2500)
    await client.queries.remove(name)
  }
}
