import { connect } from 'covercast'
import type { Trade } from '../harness/data.js'
import { type Bus, selectorOf } from './bus.js'

/** The broker must test every trade against this, and all pass: the subscriber gets as many as one with no filter. */
const EVERY_TRADE = 'price >= 100 AND volume > 0'

export async function connectBus(address: string): Promise<Bus> {
  const client = await connect(address)
  return {
    async publishAll(topic, trades) {
      let last: Promise<unknown> | undefined
      for (let at = 0; at < trades.length; at++) {
        last = client.publish(topic, trades[at])
        if (at % 256 === 255) await client.ready()
      }
      await last
    },
    async subscribe(topic, onTrade, band) {
      const subscription = await client.subscribe<Trade>(topic, band ? selectorOf(band) : EVERY_TRADE)
      void subscription.forEach((event) => void onTrade(event.data))
    },
  }
}
