// The jobs of the Features row. Each sets itself up on a new broker, and returns the work to time, which counts what came.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { type Client, connect, type PublishOptions, type SubscribeOptions, type Subscription } from 'covercast'
import { timeCommand } from '../harness/command.js'
import { type Trade, trades } from '../harness/data.js'
import { scratchFolder } from '../harness/processes.js'

type Work = () => Promise<number>
export type Job = (client: Client, events: Trade[], address: string) => Promise<Work>

interface Sending {
  type?(at: number): string
  options?(trade: Trade): PublishOptions
}

const FILTER = 'price >= 100'
const bySubject: Sending = { options: ({ order }) => ({ subject: order }) }

async function publish(client: Client, events: Trade[], { type, options }: Sending = {}): Promise<void> {
  let last: Promise<void> | undefined
  for (const [at, trade] of events.entries()) {
    last = client.publish(type?.(at) ?? 'trades', trade, options?.(trade))
    if (at % 256 === 255) await client.ready()
  }
  await last
}

/** Resolves with how many have come, once that is `count` or more. */
function read(subscriptions: Subscription[], count: number): Promise<number> {
  let received = 0
  return new Promise((resolve, reject) => {
    const take = (): void => {
      if (++received === count) setImmediate(() => resolve(received))
    }
    for (const subscription of subscriptions) subscription.forEach(take).catch(reject)
  })
}

function deliver(client: Client, subscriptions: Subscription[], events: Trade[], sending?: Sending): Work {
  return async () => (await Promise.all([read(subscriptions, events.length), publish(client, events, sending)]))[0]
}

function live(sending: Sending, options: SubscribeOptions = {}, readers = 1): Job {
  return async (client, events) => {
    const subscribing = Array.from({ length: readers }, () => client.subscribe('*', FILTER, options))
    return deliver(client, await Promise.all(subscribing), events, sending)
  }
}

function stored(sending: Sending, options: SubscribeOptions, type = 'trades'): Job {
  return async (client, events) => {
    await publish(client, events, sending)
    return async () => read([await client.subscribe(type, FILTER, options)], events.length)
  }
}

const TABLE = 'CREATE TABLE orders KEY ("order") AS SELECT * FROM trades'
const CROSSINGS = `CREATE TABLE thresholds KEY (id) AS SELECT * FROM limits;
  CREATE QUERY crossings AS SELECT t.id FROM trades m JOIN thresholds t ON m.before < t.above AND t.above <= m.price`
const manyTypes = (count: number): Sending => ({ type: (at) => `trades.${at % count}` })

export const plain: Job = live({})

/** Each with how many times as long as the plain job it may take for an event, and so how many times fewer it gets. */
export const jobs: [name: string, weight: number, job: Job][] = [
  ['Subjects', 2, live(bySubject)],
  [
    'Subjects, ids and times',
    3,
    live({ options: ({ symbol, order, ts }) => ({ subject: symbol, id: order, time: ts }) }),
  ],
  ['10 types in turn', 2, live(manyTypes(10))],
  ['10,000 types in turn', 10, live(manyTypes(10_000))],
  [
    '10,000 types, each with a subscription',
    10,
    async (client, events) => {
      const subscribing = Array.from({ length: 10_000 }, (_, at) => client.subscribe(`trades.${at}`, FILTER))
      return deliver(client, await Promise.all(subscribing), events, manyTypes(10_000))
    },
  ],
  ['Replay of 10 types', 2, stored(manyTypes(10), { since: 'start' }, '*')],
  ['Replay of 10,000 types', 10, stored(manyTypes(10_000), { since: 'start' }, '*')],
  ['A durable', 2, live({}, { durable: 'reader' })],
  ['A durable, one event at a time', 300, live({}, { durable: 'reader', prefetch: 1 })],
  ['A group of 10', 3, live({}, { group: 'team' }, 10)],
  ['A group of 10, by key', 4, live({}, { group: 'team', key: 'account' }, 10)],
  ['A snapshot', 3, stored(bySubject, { snapshot: true })],
  [
    'Loading and reading a table',
    10,
    async (client, events) => {
      await client.queries.apply(TABLE)
      return async () => {
        await client.tables.load('orders', events)
        return (await client.tables.get('orders')).length
      }
    },
  ],
  [
    'Looking up rows of a table',
    400,
    async (client, events) => {
      await client.queries.apply(TABLE)
      await publish(client, trades(10 * events.length))
      await client.tables.get('orders', 'FALSE')
      return async () => {
        let found = 0
        for (const { order } of events) found += (await client.tables.get('orders', `"order" = '${order}'`)).length
        return found
      }
    },
  ],
  [
    'Prices against 10,000 thresholds in a table',
    4,
    async (client, events) => {
      await client.queries.apply(CROSSINGS)
      const thresholds = Array.from({ length: 10_000 }, (_, id) => ({ id, above: id + 0.5 }))
      await client.tables.load('thresholds', thresholds)
      await client.tables.get('thresholds', 'FALSE')
      // Each crosses one.
      const moves = events.map((trade, at) => ({ ...trade, before: at % 10_000, price: (at % 10_000) + 1 }))
      return deliver(client, [await client.subscribe('crossings')], moves)
    },
  ],
  [
    'Requests, 100 at a time',
    20,
    async (client, events) => {
      const requests = await client.subscribe('quote')
      void requests.forEach((request) => void client.reply(request, request.data))
      return async () => {
        const unsent = events.values()
        let answered = 0
        const ask = async (): Promise<void> => {
          for (const trade of unsent) {
            if ((await client.request<Trade>('quote', trade)).data.order === trade.order) answered++
          }
        }
        await Promise.all(Array.from({ length: 100 }, ask))
        return answered
      }
    },
  ],
  [
    'A webhook, 16 at a time',
    80,
    async (client, events) => {
      let posts = 0
      const server = createServer((request, response) => {
        request.resume()
        response.end(() => ++posts === events.length && server.emit('all'))
      })
      await once(server.listen(0, '127.0.0.1').unref(), 'listening')
      const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
      await client.webhooks.add({ name: 'hook', types: 'trades', url, concurrency: 16 })
      return () => Promise.all([once(server, 'all'), publish(client, events)]).then(() => posts)
    },
  ],
  [
    'Two sealed fields',
    20,
    async (_, events, address) => {
      const keys = join(scratchFolder(), 'keys')
      await timeCommand(['keys', 'init', keys, '--seal', 'trades=order', '--matchable', 'trades=account'])
      const client = await connect(address, { keys })
      const work = deliver(client, [await client.subscribe('trades', FILTER)], events)
      return () => work().finally(() => client.close())
    },
  ],
]
