import { jetstream, jetstreamManager, StorageType } from '@nats-io/jetstream'
import { connect, createInbox } from '@nats-io/transport-node'
import type { Bus } from './bus.js'

const IN_FLIGHT = 4000

export async function connectBus(address: string): Promise<Bus> {
  const nats = await connect({ servers: address })
  return {
    // `jetstream().publish` makes a promise and a timer for each message. Counting acknowledgements is faster.
    publishAll(topic, trades) {
      const reply = createInbox()
      let sent = 0
      let acknowledged = 0
      const send = () => nats.publish(topic, JSON.stringify(trades[sent++]), { reply })
      return new Promise((resolve, reject) => {
        nats.subscribe(reply, {
          callback(_, message) {
            if (!message.json<{ seq?: number }>().seq) reject(new Error(`JetStream refused: ${message.string()}`))
            if (++acknowledged === trades.length) resolve()
            else if (sent < trades.length) send()
          },
        })
        while (sent < Math.min(IN_FLIGHT, trades.length)) send()
      })
    },
    async subscribe(topic, onTrade) {
      await (await jetstreamManager(nats)).streams.add({ name: topic, subjects: [topic], storage: StorageType.File })
      // An ordered consumer, which sends no acknowledgements.
      const consumer = await jetstream(nats).consumers.get(topic)
      await consumer.consume({ max_messages: 10_000, callback: (message) => onTrade(message.json()) })
    },
  }
}
