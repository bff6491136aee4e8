import { X509Certificate } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { isIP } from 'node:net'
import { CovercastError } from '../../protocol/errors.js'
import { isLoopbackHost } from '../../transport/websocket-address.js'

export interface Welcome {
  origins: readonly string[]
  hosts: readonly string[]
  /** The names in it are welcome too. */
  cert?: Buffer
}

/**
 * Keeps other sites' pages out. A page can send requests to loopback, and by pointing its own name there it can read the
 * answers too, so both the Origin and the Host must be expected.
 */
export class Admission {
  readonly origins: readonly string[]
  private readonly hosts: ReadonlySet<string>
  private readonly certificate: X509Certificate | undefined

  constructor({ origins, hosts, cert }: Welcome) {
    this.origins = origins
    this.hosts = new Set(hosts.map((host) => host.toLowerCase()))
    this.certificate = cert && new X509Certificate(cert)
  }

  refusalOf({ headers, socket }: IncomingMessage): CovercastError | undefined {
    const { host = '', origin } = headers
    const name = host
      .replace(/:\d+$/, '')
      .replace(/^\[(.*)\]$/, '$1')
      .toLowerCase()
    if (!this.isOwnName(name, socket.localAddress))
      return forbidden(`The host "${name.slice(0, 255)}" is not one of this broker's names. See --allow-host.`)
    if (origin === undefined) {
      const isEmbedded = headers['sec-fetch-site']?.endsWith('-site') && headers['sec-fetch-dest'] !== 'document'
      return isEmbedded ? forbidden('Pages of other origins may not use this broker. See --allow-origin.') : undefined
    }
    if (this.origins.includes(origin) || origin === `http://${host}` || origin === `https://${host}`) return undefined
    return forbidden(`Pages of ${origin.slice(0, 255)} may not use this broker. See --allow-origin.`)
  }

  private isOwnName(name: string, localAddress = ''): boolean {
    if (isLoopbackHost(name) || this.hosts.has(name) || name === localAddress.replace(/^::ffff:/, '')) return true
    return (isIP(name) ? this.certificate?.checkIP(name) : this.certificate?.checkHost(name)) !== undefined
  }
}

function forbidden(message: string): CovercastError {
  return new CovercastError('forbidden', message)
}
