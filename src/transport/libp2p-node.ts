import './with-resolvers.js'
import { noise } from '@chainsafe/libp2p-noise'
import { generateKeyPair, privateKeyFromProtobuf, privateKeyToProtobuf } from '@libp2p/crypto/keys'
import type { Libp2p, Connection as PeerConnection, Startable } from '@libp2p/interface'
import { tcp } from '@libp2p/tcp'
import { yamux } from '@libp2p/yamux'
import type { Multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { WINDOW_LIMIT_BYTES } from './inbox.js'

const CONNECTION_LIMIT = 50_000
/** How long a caller may take to prove its identity and open its stream, behind thousands of others. */
export const GREETING_TIMEOUT_MS = 30_000

interface Dialer {
  dial(address: Multiaddr, options: { signal: AbortSignal; onProgress(): void }): Promise<PeerConnection>
}

export type Libp2pNode = Libp2p<{ dialer: Dialer; chores: Startable }>

/** A new private key, to keep and hand to `createTransport`. */
export async function generateIdentity(): Promise<Uint8Array> {
  return privateKeyToProtobuf(await generateKeyPair('Ed25519'))
}

/** libp2p, with its limits for an open network of strangers replaced by those of a server. */
export async function createNode(privateKey?: Uint8Array): Promise<Libp2pNode> {
  const node: Libp2pNode = await createLibp2p({
    privateKey: privateKey && privateKeyFromProtobuf(privateKey),
    transports: [tcp({ maxConnections: CONNECTION_LIMIT, listenOpts: { backlog: 65_535 } as object })],
    connectionEncrypters: [noise()],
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
      chores: (components) => withoutChores(components as unknown as Chores),
    },
  })
  // Every client has a new identity, which the peer store would otherwise keep for good.
  node.addEventListener('peer:disconnect', ({ detail }) => void node.peerStore.delete(detail).catch(() => {}))
  return node
}

/** Background work that libp2p has no setting for. */
interface Chores {
  connectionManager: { connectionPruner: Startable }
  addressManager: { _updatePeerStoreAddresses: Startable }
}

function withoutChores({ connectionManager, addressManager }: Chores): Startable {
  return {
    start() {},
    // At each new connection the pruner lists all the others, in time that grows with the square of their number.
    afterStart: () => connectionManager.connectionPruner.stop(),
    stop() {},
    // Closing a listener sets a timer, which would keep the process alive for a second.
    afterStop: () => addressManager._updatePeerStoreAddresses.stop(),
  }
}
