import { type BrokerOptions, withClient } from '../broker.js'
import { dataIn } from '../json-argument.js'
import { type EventOutputOptions, eventPrinter } from '../output/events.js'
import { stopRequested } from '../signals.js'
import { say, write } from '../terminal.js'
import { UsageError } from '../usage-error.js'

interface RequestOptions extends BrokerOptions, EventOutputOptions {
  readonly all?: boolean
  readonly timeout?: number
  readonly subject?: string
}

export async function request(type: string, json: string, options: RequestOptions): Promise<void> {
  const data = dataIn(json)
  const print = await eventPrinter(options)
  const asking = { subject: options.subject, timeoutMs: options.timeout }
  await withClient(options, async (client) => {
    const replies = options.all
      ? await client.requestAll(type, data, asking)
      : [await client.request(type, data, asking)]
    if (replies.length === 0) throw new UsageError(`The request of type "${type}" got no reply in time.`)
    await write(print(replies))
  })
}

export async function reply(type: string, json: string, options: BrokerOptions & { filter?: string }): Promise<void> {
  const data = dataIn(json)
  const print = await eventPrinter({})
  await withClient(options, async (client) => {
    const subscription = await client.subscribe(type, options.filter, { signal: stopRequested(), raw: true })
    say('subscribed')
    for await (const events of subscription.batches()) {
      const requests = events.filter(({ replyTo }) => replyTo !== undefined)
      await Promise.all([write(print(requests)), ...requests.map((each) => client.reply(each, data))])
    }
  })
}
