import { every, systemClock } from '../../protocol/clock.js'
import type { Connection, Transport } from '../../protocol/connection.js'
import { CovercastError } from '../../protocol/errors.js'
import { BROKER_SILENCE_MS, HEARTBEAT, Line } from '../../protocol/line.js'
import { claimingPort } from '../spare-ports.js'

const BEAT_MS = 1000
const HOLD_LIMIT_MS = 8000

/**
 * A broker's port, which it keeps whether it is active or standing by. A standby tells callers why it cannot serve them.
 * When it is about to take over it keeps them waiting instead, or they would go back to wait on a frozen broker.
 */
export class Doorway {
  readonly transport: Transport
  address = ''
  /** Why callers are turned away. */
  excuse = 'The broker is starting.'
  private accept: ((connection: Connection) => void) | undefined
  private isExpecting = true
  private readonly heldSince = new Map<Connection, number>()
  private readonly stopBeating = every(systemClock, BEAT_MS, () => this.beat())

  constructor(transport: Transport) {
    this.transport = transport
  }

  async listen(address: string): Promise<void> {
    this.address = await claimingPort(address, () => this.transport.listen(address, (caller) => this.greet(caller)))
  }

  /** Says whether a takeover is near. */
  expect(isExpecting: boolean): void {
    this.isExpecting = isExpecting
    if (!isExpecting) this.greetHeld()
  }

  open(accept: (connection: Connection) => void): void {
    this.accept = accept
    this.expect(false)
  }

  shut(): void {
    this.accept = undefined
  }

  stop(): Promise<void> {
    this.stopBeating()
    return this.transport.stop()
  }

  private greetHeld(): void {
    const held = [...this.heldSince.keys()]
    this.heldSince.clear()
    for (const connection of held) this.greet(connection)
  }

  private greet(connection: Connection): void {
    if (this.accept) this.accept(connection)
    else if (this.isExpecting) this.heldSince.set(connection, systemClock.monotonic())
    else this.turnAway(connection)
  }

  private turnAway(connection: Connection): void {
    const hello = (): never => {
      throw new CovercastError('unreachable', this.excuse)
    }
    new Line(connection, systemClock, BROKER_SILENCE_MS, { hello, failed() {} })
  }

  private beat(): void {
    for (const [connection, sinceMs] of this.heldSince) {
      connection.send(HEARTBEAT)
      if (systemClock.monotonic() - sinceMs < HOLD_LIMIT_MS) continue
      this.heldSince.delete(connection)
      this.turnAway(connection)
    }
  }
}
