import { readFile } from 'node:fs/promises'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { isLoopback } from '../../transport/address.js'
import { webSocketUrl } from '../../transport/websocket-address.js'

export interface Tls {
  cert: Buffer
  key: Buffer
}

/** Throws unless the address may be listened on. A gateway's bearer tokens need TLS; the broker's own port has Noise. */
export function checkExposure(
  address: string,
  { inNetwork, gateway, tls }: { inNetwork: boolean; gateway?: string; tls?: object },
): void {
  const refusal = (reason: string): Error =>
    new CovercastError('bad_config', `Cannot listen${gateway ? ` for ${gateway}` : ''} on ${address}: ${reason}`)
  if (webSocketUrl(address)) throw refusal('write host:port. WebSockets are served at the HTTP address.')
  if (isLoopback(address)) return
  if (!inNetwork) {
    throw refusal(
      [
        'a broker in no network lets anyone in, so it listens on loopback only. To make a network and join it:',
        '  covercast network init',
        '  covercast invite broker NAME',
        `  covercast serve --join NAME.invitation --${gateway?.toLowerCase() ?? 'listen'} ${address}`,
      ].join('\n'),
    )
  }
  if (gateway && !tls) throw refusal('tokens would travel in the clear. Give --tls-cert FILE and --tls-key FILE.')
}

/** Reads the `tls` setting's files, and checks that they belong together. */
export async function readTls(paths: { cert: string; key: string } | undefined): Promise<Tls | undefined> {
  if (!paths) return undefined
  const { createSecureContext } = await import('node:tls')
  try {
    const tls = { cert: await readFile(paths.cert), key: await readFile(paths.key) }
    createSecureContext(tls)
    return tls
  } catch (error) {
    throw new CovercastError('bad_config', `Cannot use the TLS certificate and key: ${messageOf(error)}`)
  }
}
