import type { ServerResponse } from 'node:http'
import { type RightsContext, reportingLimit } from '../../broker-node/rights/client-rights.js'
import type { Principal } from '../../protocol/principal.js'
import { Shares } from '../../protocol/shares.js'
import { overQuota } from '../../security/access.js'

export const CONNECTION_LIMIT = 50_000
const BODIES_LIMIT_BYTES = 512 * 1024 * 1024

/** Throws if so many more bytes are past the caller's share. A negative number gives back. */
export type Hold = (bytes: number) => void

/** What the requests under way hold of the server: its connections, and memory for their bodies. */
export class Holdings {
  private readonly requests = new Shares(CONNECTION_LIMIT, `${CONNECTION_LIMIT} HTTP requests at once`)
  private readonly bodies = new Shares(BODIES_LIMIT_BYTES, '512 MiB of HTTP bodies at once')

  constructor(private readonly context: RightsContext) {}

  /** Throws if the holder has too many requests. All is given back when the response closes. */
  open(holder: Principal | undefined, response: ServerResponse): Hold {
    if (response.closed) return () => {}
    reportingLimit(this.context, holder, () => {
      // A token's requests share one client, so its connections are counted here.
      if (holder && this.requests.heldBy(holder.id) >= holder.quota.connections)
        throw overQuota(holder, `${holder.quota.connections} connections`)
      this.requests.take(holder)
    })
    let heldBytes = 0
    response.once('close', () => {
      this.requests.count(holder?.id, -1)
      this.bodies.count(holder?.id, -heldBytes)
    })
    return (bytes) => {
      if (response.closed) return
      if (bytes > 0) reportingLimit(this.context, holder, () => this.bodies.take(holder, bytes))
      else this.bodies.count(holder?.id, bytes)
      heldBytes += bytes
    }
  }
}
