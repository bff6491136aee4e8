import { connect } from '@nats-io/transport-node'
import type { Bus } from './bus.js'

const FLUSH_EVERY = 2000

export async function connectBus(address: string): Promise<Bus> {
  const nats = await connect({ servers: address })
  return {
    async publishAll(topic, trades) {
      // One flush is always on its way, so that the socket never idles and the buffer stays small.
      let flushing: Promise<void> | undefined
      for (let at = 0; at < trades.length; at++) {
        nats.publish(topic, JSON.stringify(trades[at]))
        if (at % FLUSH_EVERY < FLUSH_EVERY - 1) continue
        const earlier = flushing
        flushing = nats.flush()
        await earlier
      }
      if (trades.length > 1) await nats.flush()
    },
    async subscribe(topic, onTrade) {
      nats.subscribe(topic, { callback: (_, message) => onTrade(message.json()) })
      await nats.flush()
    },
  }
}
