import { failureOf } from '../../protocol/circuits.js'
import type { Line } from '../../protocol/line.js'
import type { Principal } from '../../protocol/principal.js'
import { type ClientRights, type RightsContext, rightsUnder } from './client-rights.js'

const LONGEST_TIMER_MS = 60_000

/**
 * Holds a leaf to its rate. Its events have been acknowledged, so none may be refused: instead the hub stops reading the
 * link for as long as the leaf is ahead, and the rest wait in the leaf's log. That holds one that ignores credit too.
 */
export class LeafPacer {
  private readonly rights: ClientRights
  private cancel: (() => void) | undefined

  constructor(
    private readonly line: Line,
    leaf: Principal,
    hub: Principal,
    private readonly context: RightsContext,
  ) {
    this.rights = rightsUnder(leaf, hub, context)
    this.rights.count('connections', 1)
  }

  /** Call for every frame, so that a leaf which dials again still waits out what it owes. */
  received(events: number): void {
    const waitMs = this.rights.spend(events)
    this.cancel?.()
    this.cancel = undefined
    this.line.setPaused(waitMs > 0)
    if (waitMs === 0) return
    this.cancel = this.context.clock.after(Math.ceil(Math.min(waitMs, LONGEST_TIMER_MS)), () => this.received(0))
    const { name, quota } = this.rights.principal
    const message = `The leaf "${name}" is held to ${quota.eventsPerSecond} events a second. The rest wait in its log.`
    if (events > 0) this.rights.report({ code: 'limit', message })
  }

  closed(error: Error | undefined): void {
    this.cancel?.()
    this.rights.count('connections', -1)
    if (error) this.rights.report(failureOf(error))
  }
}
