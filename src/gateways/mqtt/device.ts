import type { Client } from '../../client/client.js'
import type { Clock } from '../../protocol/clock.js'
import type { Session } from './session.js'
import type { Wire } from './wire.js'

/** What the parts of one connection share. */
export interface Device {
  readonly clientId: string
  /** It has the rights of the device's token. */
  readonly client: Client
  readonly session: Session
  readonly wire: Wire
  readonly clock: Clock
  /** Ends the connection. */
  fail(error: unknown): void
  /** Tells the broker's operator what the device cannot be told. */
  report(reason: string, message: string): void
}
