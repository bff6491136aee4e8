import type { CovercastError } from '../../protocol/errors.js'
import type { Hello, Line } from '../../protocol/line.js'
import type { Principal } from '../../protocol/principal.js'
import type { Role } from '../../routing/links.js'
import type { Services } from '../../routing/services.js'
import type { SystemEvents } from '../system-events.js'

/** Decides who may connect to a broker that belongs to a network. A broker in no network has none. */
export interface Gatekeeper {
  /** The holder that this broker is. */
  readonly self: Principal
  /** What this broker shows in its own hellos. */
  readonly grant: string
  /** Called once, before the broker listens. */
  start(broker: { services: Services; system: SystemEvents }): void
  /**
   * Rejects with the reason unless the hello carries a grant that stands, belongs to `remoteId` and fits its role. A client
   * in this process, or one that came `byHttp`, may show a bearer token.
   */
  admit(hello: Hello, remoteId: string, direction: 'dialled' | 'accepted', byHttp?: boolean): Promise<Principal>
  /** Closes the line when the grant ends, and over a link shares news of grants. */
  watch(line: Line, principal: Principal, role?: Role): void
  /** Why the grant no longer stands, with renewals applied. Undefined while it does. */
  refusalOf(principal: Principal): CovercastError | undefined
  /** Calls the listener whenever `refusalOf` may have changed for anyone. Returns what stops that. */
  onChange(listener: () => void): () => void
  stop(): Promise<void>
}
