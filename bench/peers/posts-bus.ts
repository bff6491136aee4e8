import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import type { Bus } from './bus.js'
import { connectBus as connectHttp } from './http-bus.js'

const CONNECTIONS = 64

/** HTTP with a request for each event. */
export async function connectBus(url: string): Promise<Bus> {
  return {
    ...(await connectHttp(url)),
    async publishAll(type, trades) {
      const unsent = trades.values()
      const send = async (): Promise<void> => {
        for (const trade of unsent) {
          const sent = request(`${url}/v1/events/${type}`, { method: 'POST' }).end(JSON.stringify(trade))
          const [response] = await once(sent, 'response')
          const answer = await text(response)
          if (response.statusCode !== 200) throw new Error(answer)
        }
      }
      await Promise.all(Array.from({ length: CONNECTIONS }, send))
    },
  }
}
