import { once } from 'node:events'
import type { AddressInfo, Server } from 'node:net'
import { formatAddress, parseAddress } from '../../transport/address.js'
import { listenFailure } from '../../transport/failures.js'

/** Resolves with the `host:port` that is really in use. Called again, it moves the server. Requests under way go on. */
export async function listenAt(server: Server, address: string): Promise<string> {
  const { host, port } = parseAddress(address)
  if (server.listening) server.close()
  try {
    await once(server.listen({ host: host === 'localhost' ? '127.0.0.1' : host, port, backlog: 4096 }), 'listening')
  } catch (error) {
    throw listenFailure(address, error)
  }
  const bound = server.address() as AddressInfo
  return formatAddress({ host: bound.address, port: bound.port })
}
