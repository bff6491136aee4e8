import { BlockList, isIP } from 'node:net'
import { CovercastError } from '../protocol/errors.js'
import { webSocketUrl } from './websocket-address.js'

export interface Address {
  /** A name or an IP address, with no brackets. */
  host: string
  port: number
  /** The identity that the other end must prove, where a multiaddr names one. */
  peerId?: string
}

const HOST_AND_PORT = /^(?:\[(?<ip6>[^\]]+)\]|(?<name>[^:]+)):(?<port>\d+)$/
const MULTIADDR =
  /^\/(?:ip6\/(?<ip6>[^/]+)|(?:ip4|dns[46]?)\/(?<name>[^/]+))\/tcp\/(?<port>\d+)(?:\/p2p\/(?<peerId>[a-zA-Z\d]+))?$/
// A name made of digits and dots is a mistyped IP address.
const HOST_NAME = /^(?![\d.]+$)[\w-]+(?:\.[\w-]+)*\.?$/

const loopback = new BlockList()
loopback.addSubnet('127.0.0.0', 8)
loopback.addAddress('::1', 'ipv6')

/** Reads `host:port`, `[::1]:port` a multiaddr or a WebSocket's URL. */
export function parseAddress(address: string): Address {
  const refuse = (advice: string): CovercastError =>
    new CovercastError('bad_address', `Bad address ${JSON.stringify(address)}: ${advice}`)
  const url = webSocketUrl(address)
  const text = url ? `${url.hostname}:${url.port || (url.protocol === 'wss:' ? 443 : 80)}` : address.trim()
  const parts = (MULTIADDR.exec(text) ?? HOST_AND_PORT.exec(text))?.groups
  if (/^:?\d+$/.test(text)) throw refuse(`give the host too, as in 127.0.0.1:${text.replace(':', '')}`)
  if (!parts)
    throw refuse('write host:port, as in 127.0.0.1:7420 or [::1]:7420, or /ip4/127.0.0.1/tcp/7420, or a wss:// URL')
  const host = parts.ip6 ?? parts.name!
  const valid = parts.ip6 ? isIP(host) === 6 : isIP(host) === 4 || HOST_NAME.test(host)
  if (!valid) throw refuse(`${JSON.stringify(host)} is neither a host name nor an IP address`)
  const port = Number(parts.port)
  if (port > 65535) throw refuse('a port is at most 65535')
  return parts.peerId ? { host, port, peerId: parts.peerId } : { host, port }
}

export function formatAddress({ host, port }: Address): string {
  return isIP(host) === 6 ? `[${host}]:${port}` : `${host}:${port}`
}

export function multiaddrOf({ host, port, peerId }: Address): string {
  const family = isIP(host)
  return `/${family ? `ip${family}` : 'dns'}/${host}/tcp/${port}${peerId ? `/p2p/${peerId}` : ''}`
}

/** True if only this machine can reach the address. */
export function isLoopback(address: string): boolean {
  const { host } = parseAddress(address)
  const family = isIP(host)
  return family ? loopback.check(host, family === 6 ? 'ipv6' : 'ipv4') : /^localhost\.?$/i.test(host)
}
