import './with-resolvers.js'
import { type ICryptoInterface, noise } from '@chainsafe/libp2p-noise'
import { generateKeyPair, privateKeyFromProtobuf, privateKeyToProtobuf } from '@libp2p/crypto/keys'
import type { Libp2p, Connection as PeerConnection, Startable, Upgrader } from '@libp2p/interface'
import { yamux } from '@libp2p/yamux'
import type { Multiaddr } from '@multiformats/multiaddr'
import { createLibp2p, type Libp2pOptions } from 'libp2p'
import { GREETING_TIMEOUT_MS } from './dial-watch.js'
import { WINDOW_LIMIT_BYTES } from './inbox.js'
import { limitBuffers, streamline, withoutChores } from './internals.js'

interface Dialer {
  dial(address: Multiaddr, options: { signal: AbortSignal }): Promise<PeerConnection>
}

type Services = { dialer: Dialer; handshakes: Pick<Upgrader, 'upgradeInbound' | 'upgradeOutbound'>; chores: Startable }
export type Libp2pNode = Libp2p<Services>

interface NodeOptions extends Pick<Libp2pOptions, 'transports'> {
  privateKey?: Uint8Array
  crypto?: ICryptoInterface
}

/** A new private key, to keep and hand to `createTransport`. */
export async function generateIdentity(): Promise<Uint8Array> {
  return privateKeyToProtobuf(await generateKeyPair('Ed25519'))
}

/** libp2p, with its limits for an open network of strangers replaced by those of a server. */
export async function createNode({ privateKey, transports, crypto }: NodeOptions): Promise<Libp2pNode> {
  const node = await createLibp2p<Services>({
    privateKey: privateKey && privateKeyFromProtobuf(privateKey),
    transports,
    connectionEncrypters: [noise({ crypto })],
    streamMuxers: [yamux({ maxInboundStreams: 1, streamOptions: { maxStreamWindowSize: WINDOW_LIMIT_BYTES } })],
    // Its pings wait behind data, so it takes a busy link for a dead one. Links have their own heartbeat.
    connectionMonitor: { enabled: false },
    connectionManager: {
      // Lifts the limits of 5 connections a second from an address and 10 handshakes at once.
      allow: ['/ip4/0.0.0.0/ipcidr/0', '/ip6/::/ipcidr/0'],
      maxConnections: Number.POSITIVE_INFINITY,
      inboundUpgradeTimeout: GREETING_TIMEOUT_MS,
      inboundStreamProtocolNegotiationTimeout: GREETING_TIMEOUT_MS,
    },
    services: {
      // Going round the dial queue means that no dial shares a connection, or waits behind another.
      dialer: ({ transportManager }): Dialer => ({
        dial: (address, options) => transportManager.dial(address, options),
      }),
      // Wrapped, or libp2p would start and stop it a second time.
      handshakes: ({ upgrader }): Services['handshakes'] => ({
        upgradeInbound: (wire, options) => upgrader.upgradeInbound(wire, options),
        upgradeOutbound: (wire, options) => upgrader.upgradeOutbound(wire, options),
      }),
      chores: withoutChores,
    },
  })
  node.addEventListener('connection:open', ({ detail }) => {
    streamline(detail)
    limitBuffers(detail, 2 * WINDOW_LIMIT_BYTES)
  })
  // Every client has a new identity, which the peer store would otherwise keep for good.
  node.addEventListener('peer:disconnect', ({ detail }) => void node.peerStore.delete(detail).catch(() => {}))
  return node
}
