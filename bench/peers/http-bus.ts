import { once } from 'node:events'
import { get, type IncomingMessage } from 'node:http'
import { createInterface } from 'node:readline'
import type { Bus } from './bus.js'

const LINES_PER_POST = 2000

/** JSON Lines in, and server-sent events out. */
export async function connectBus(url: string): Promise<Bus> {
  return {
    async publishAll(type, trades) {
      for (let from = 0; from < trades.length; from += LINES_PER_POST) {
        const lines = trades.slice(from, from + LINES_PER_POST).map((trade) => JSON.stringify(trade))
        const headers = { 'content-type': 'application/x-ndjson' }
        const response = await fetch(`${url}/v1/events/${type}`, { method: 'POST', headers, body: lines.join('\n') })
        const answer = await response.text()
        if (!response.ok) throw new Error(answer)
      }
    },
    async subscribe(type, onTrade) {
      const [input] = (await once(get(`${url}/v1/events/${type}`), 'response')) as [IncomingMessage]
      createInterface({ input }).on('line', (line) => line.startsWith('data:') && onTrade(JSON.parse(line.slice(5))))
    },
  }
}
