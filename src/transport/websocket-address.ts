import { CovercastError } from '../protocol/errors.js'

const URL_START = /^(?:ws|http)s?:\/\//i
const MULTIADDR =
  /^\/(?:ip6\/(?<ip6>[^/]+)|(?:ip4|dns[46]?)\/(?<name>[^/]+))\/tcp\/(?<port>\d+)\/(?<scheme>ws|wss|tls\/ws)$/

/** Undefined unless the address is a URL, or a multiaddr of a WebSocket. A broker's `http:` URL serves too. */
export function webSocketUrl(address: string): URL | undefined {
  const { ip6, name, port, scheme } = MULTIADDR.exec(address.trim())?.groups ?? {}
  const text = scheme ? `${scheme === 'ws' ? 'ws' : 'wss'}://${name ?? `[${ip6}]`}:${port}` : address.trim()
  if (!URL_START.test(text)) return undefined
  try {
    return new URL(text.replace(/^http/i, 'ws'))
  } catch {
    throw new CovercastError(
      'bad_address',
      `Bad address ${JSON.stringify(address)}: write a URL, as in wss://example.com`,
    )
  }
}

/** For a host as a URL or a Host header spells it. */
export function isLoopbackHost(host: string): boolean {
  return /^(?:localhost\.?|127(?:\.\d+){3}|\[?::1\]?)$/.test(host)
}
