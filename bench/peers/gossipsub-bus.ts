// libp2p needs Promise.withResolvers, which Node 20 lacks.
import '@ungap/with-resolvers'
import { setImmediate, setTimeout } from 'node:timers/promises'
import { noise } from '@chainsafe/libp2p-noise'
import { gossipsub } from '@libp2p/gossipsub'
import { identify } from '@libp2p/identify'
import { tcp } from '@libp2p/tcp'
import { yamux } from '@libp2p/yamux'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import type { Bus } from './bus.js'

/** The tail of a trade's JSON is its order number, which spares hashing each message for an id. */
const idOf = ({ data }: { data: Uint8Array }) => data.subarray(-12)

/** A node of its own, joined to the one at `address` if that is given. */
export async function connectBus(address: string): Promise<Bus> {
  const node = await createLibp2p({
    addresses: { listen: ['/ip4/127.0.0.1/tcp/0'] },
    transports: [tcp()],
    connectionEncrypters: [noise()],
    streamMuxers: [yamux({ streamOptions: { maxStreamWindowSize: 1024 * 1024 } })],
    connectionMonitor: { enabled: false },
    services: {
      identify: identify(),
      pubsub: gossipsub({ globalSignaturePolicy: 'StrictNoSign', msgIdFn: idOf, batchPublish: true }),
    },
  })
  if (address) await node.dial(multiaddr(address))
  const { pubsub } = node.services
  async function join(topic: string): Promise<void> {
    pubsub.subscribe(topic)
    // The mesh is mended once a second.
    await setTimeout(2500)
  }
  return {
    address: node.getMultiaddrs()[0]!.toString(),
    async publishAll(topic, trades) {
      while (pubsub.getSubscribers(topic).length === 0) await setTimeout(10)
      for (const [at, trade] of trades.entries()) {
        await pubsub.publish(topic, Buffer.from(JSON.stringify(trade)))
        if (at % 100 === 99) await setImmediate()
      }
    },
    async subscribe(topic, onTrade) {
      const decoder = new TextDecoder()
      pubsub.addEventListener('message', ({ detail }) => onTrade(JSON.parse(decoder.decode(detail.data))))
      await join(topic)
    },
    relay: join,
  }
}
