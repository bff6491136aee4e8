import type { ConnectionOptions } from '../client/broker-connection.js'
import { Client } from '../client/client.js'
import { optionCheck } from '../filters/option-names.js'
import { systemClock } from '../protocol/clock.js'
import { CovercastError } from '../protocol/errors.js'
import { BrowserTransport } from '../transport/browser-transport.js'
import { createNode } from '../transport/libp2p-node.js'
import { isLoopbackHost, webSocketUrl } from '../transport/websocket-address.js'

export type { Client } from '../client/client.js'
export { type Event, GapError, type PublishOptions } from '../client/event.js'
export type { SubscribeOptions } from '../client/subscribe-options.js'
export type { ResumableSubscription, Subscription } from '../client/subscription.js'
export { CovercastError }

export interface ConnectOptions extends Pick<ConnectionOptions, 'timeoutMs' | 'offlineMs'> {
  /** For a broker in a network, from `covercast invite client NAME --token`. */
  token?: string
}

const checkOptions = optionCheck<ConnectOptions>('connect', { token: true, timeoutMs: true, offlineMs: true })

/**
 * Connects a page to a broker's HTTP address. With several, the client moves to the next when one fails.
 *
 * @example const client = await connect('ws://127.0.0.1:7421')
 */
export async function connect(address: string | readonly string[], options: ConnectOptions = {}): Promise<Client> {
  checkOptions(options)
  const { token, timeoutMs, offlineMs } = options
  const addresses = [address].flat().map((each) => checkedUrl(each, token))
  if (addresses.length === 0) throw new CovercastError('bad_address', 'Give the address of at least one broker.')
  const transport = new BrowserTransport(await createNode({}))
  const credential = { grant: token }
  return Client.connect({
    addresses,
    transport,
    credential,
    timeoutMs,
    offlineMs,
    clock: systemClock,
    random: Math.random,
  })
}

function checkedUrl(address: string, token: string | undefined): string {
  const url = webSocketUrl(address)
  const refuse = (advice: string) =>
    new CovercastError('bad_address', `Bad address ${JSON.stringify(address)}: ${advice}`)
  if (!url) throw refuse("a page needs the URL of the broker's HTTP address, as in ws://127.0.0.1:7421")
  if (token !== undefined && url.protocol !== 'wss:' && !isLoopbackHost(url.hostname))
    throw refuse('an impostor could take the token. Use wss://')
  return url.href
}
