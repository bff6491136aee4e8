import { Client } from '@stomp/stompjs'
import { TCPWrapper } from '@stomp/tcp-wrapper'
import { type Bus, selectorOf } from './bus.js'

export async function connectBus(address: string): Promise<Bus> {
  const [host, port] = address.split(':')
  const stomp = new Client({
    webSocketFactory: () => new TCPWrapper(host!, Number(port)),
    heartbeatIncoming: 0,
    heartbeatOutgoing: 0,
    onStompError({ headers }) {
      throw new Error(`ActiveMQ refused: ${headers.message}`)
    },
  })
  await new Promise((resolve) => {
    stomp.onConnect = resolve
    stomp.activate()
  })
  let receipts = 0
  const confirmed = (send: (headers: { receipt: string }) => void) =>
    new Promise<void>((resolve) => {
      const receipt = String(receipts++)
      stomp.watchForReceipt(receipt, () => resolve())
      send({ receipt })
    })

  return {
    async publishAll(topic, trades) {
      for (const [at, trade] of trades.entries()) {
        // Selectors see only headers, so the fields that they test are sent twice.
        const send = (more = {}) =>
          stomp.publish({
            destination: `/topic/${topic}`,
            headers: { symbol: trade.symbol, price: String(trade.price), ...more },
            body: JSON.stringify(trade),
          })
        if (at % 1000 === 999 || at === trades.length - 1) await confirmed(send)
        else send()
      }
    },
    subscribe(topic, onTrade, band) {
      const selector = band ? { selector: selectorOf(band) } : undefined
      return confirmed((headers) =>
        stomp.subscribe(`/topic/${topic}`, ({ body }) => onTrade(JSON.parse(body)), { ...headers, ...selector }),
      )
    },
  }
}
