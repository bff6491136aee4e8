import * as z from 'zod'
import type { Block } from '../../protocol/block.js'
import {
  deafParty,
  type Failure,
  failureOf,
  type Open,
  type Outcome,
  type Party,
  type Request,
} from '../../protocol/circuits.js'
import type { Clock } from '../../protocol/clock.js'
import type { Principal } from '../../protocol/principal.js'
import { Access, both, forbidden, matchesNothing, overQuota } from '../../security/access.js'
import type { SystemEvents } from '../system-events.js'
import { guarded } from './guards.js'
import { type Veto, vetoOf } from './publish-rights.js'

/** All that is connected under one grant at this broker: what it may do, and how much of its quota it has used. */
export class ClientRights {
  private readonly access: Access
  /** On a leaf, what its hub will let through. What would be dropped there is refused here. */
  private readonly leaf: Access | undefined
  private readonly context: RightsContext
  private readonly used = { connections: 0, subscriptions: 0 }
  private allowance: number
  private allowanceAtMs: number

  constructor(principal: Principal, broker: Principal, context: RightsContext) {
    this.access = new Access(principal, broker)
    this.leaf = broker.kind === 'leaf' ? new Access(broker) : undefined
    this.context = context
    this.allowance = principal.quota.eventsPerSecond
    this.allowanceAtMs = context.clock.monotonic()
  }

  get principal(): Principal {
    return this.access.principal
  }

  get replyPrefix(): string {
    return this.access.replyPrefix
  }

  /** Throws if one more would be past the quota. */
  check(what: keyof ClientRights['used']): void {
    const most = this.access.principal.quota[what]
    if (this.used[what] >= most) throw overQuota(this.principal, `${most} ${what}`)
  }

  count(what: keyof ClientRights['used'], step: number): void {
    this.used[what] += step
  }

  /** Whether there is nothing to remember. A rate that is used up outlasts the connections, or a new one would reset it. */
  get isIdle(): boolean {
    return this.used.connections === 0 && this.refill() === this.access.principal.quota.eventsPerSecond
  }

  narrow(types: readonly string[], filter: string): string {
    const narrowed = this.access.narrow(types, filter)
    if (this.leaf) checkReachable(this.leaf, types, narrowed)
    return narrowed
  }

  /** Whoever holds a leaf's own key runs it, and must be able to see whether its link is up. */
  private isOwnStatus({ service, to }: Request): boolean {
    return service === 'status' && to === undefined && this.leaf?.principal.id === this.principal.id
  }

  /** Passes a request on, as narrowed by its guard. */
  open(request: Request, caller: Party, onward: Open): Party {
    const { id, name } = this.access.principal
    let held = 0
    const release = (): void => {
      this.count('subscriptions', -held)
      held = 0
    }
    const close = (outcome: Outcome): void => {
      release()
      if (outcome.failure) this.report(outcome.failure)
      else if (ACTS.has(request.service)) {
        const fields = { act: request.service, target: actedOn(request.args, outcome.value), grant: id, name }
        this.context.system.publish('act', fields, `"${name}" did ${request.service}.`, 'info')
      }
      caller.close(outcome)
    }
    try {
      if (SUBSCRIBING.has(request.service)) {
        this.check('subscriptions')
        held = 1
        this.count('subscriptions', held)
      }
      const allowed = this.isOwnStatus(request) ? { service: request.service } : guarded(request, this.access)
      const served = onward(allowed, { data: (value, block) => caller.data(value, block), close })
      return {
        data: (value, block) => served.data(value, block),
        close(outcome) {
          release()
          served.close(outcome)
        },
      }
    } catch (error) {
      close({ failure: failureOf(error) })
      return deafParty
    }
  }

  /** Makes an event of a failure, if it is a refusal under the grant. */
  report({ code, message }: Failure): void {
    if (code === 'forbidden' || code === 'limit') reportRefusal(this.context, this.access.principal, code, message)
  }

  /** Throws if the rate is used up. A second's worth may come at once, and the batch that crosses the line is let in. */
  admit(block: Block): Veto | undefined {
    const { eventsPerSecond } = this.access.principal.quota
    if (this.refill() <= 0) throw overQuota(this.principal, `${eventsPerSecond} events a second`)
    this.allowance -= block.count
    const veto = vetoOf(this.leaf ? [this.access, this.leaf] : [this.access], block, this.context.name)
    return (
      veto &&
      ((at) => {
        const reason = veto(at)
        if (reason !== undefined) this.report({ code: 'forbidden', message: reason })
        return reason
      })
    )
  }

  /** For a leaf, whose events cannot be refused: counts them, and says how long it must wait before it sends more. */
  spend(events: number): number {
    this.refill()
    this.allowance -= events
    return Math.max(0, (-1000 * this.allowance) / this.principal.quota.eventsPerSecond)
  }

  /** The types of which some events may be published. No other is advertised. */
  publishable(types: readonly string[]): string[] {
    return types.filter((type, at) => type !== types[at - 1] && this.access.writable(type) !== undefined)
  }

  private refill(): number {
    const { eventsPerSecond } = this.access.principal.quota
    const nowMs = this.context.clock.monotonic()
    this.allowance = Math.min(eventsPerSecond, this.allowance + ((nowMs - this.allowanceAtMs) * eventsPerSecond) / 1000)
    this.allowanceAtMs = nowMs
    return this.allowance
  }
}

/** Requests that count as a subscription for as long as they are open. */
const SUBSCRIBING = new Set(['thinned', 'durables.join'])

const ACTS = new Set([
  ...['webhooks', 'captures', 'sinks'].flatMap((kind) => [`${kind}.add`, `${kind}.remove`]),
  ...['forget', 'drain', 'backup', 'durables.seek', 'durables.remove'],
  ...['apply', 'pause', 'resume', 'remove'].map((verb) => `queries.${verb}`),
])

/** The names that a request was about: in its arguments, or else in its answer. */
function actedOn(args: unknown, answer: unknown): string[] {
  return [args, answer].flat().flatMap((each) => z.object({ name: z.string() }).safeParse(each).data?.name ?? [])
}

export interface RightsContext {
  readonly name: string
  readonly clock: Clock
  readonly system: SystemEvents
  readonly byGrant: Map<string, ClientRights>
}

export function reportRefusal(
  { system }: RightsContext,
  { id, name }: Principal,
  reason: string,
  message: string,
): void {
  system.refused({ reason, grant: id, name }, message)
}

/** Reports what `take` throws. It is for refusals that pass through no session, such as a gateway's. */
export function reportingLimit(context: RightsContext, holder: Principal | undefined, take: () => void): void {
  try {
    take()
  } catch (error) {
    if (holder) reportRefusal(context, holder, 'limit', failureOf(error).message)
    throw error
  }
}

export function rightsUnder(principal: Principal, broker: Principal, context: RightsContext): ClientRights {
  const rights = context.byGrant.get(principal.id) ?? new ClientRights(principal, broker, context)
  context.byGrant.set(principal.id, rights)
  return rights
}

/** Counts a new connection under the grant, and throws if that is one too many. */
export function connectUnder(principal: Principal, broker: Principal, context: RightsContext): ClientRights {
  const rights = rightsUnder(principal, broker, context)
  reportingLimit(context, principal, () => rights.check('connections'))
  rights.count('connections', 1)
  return rights
}

/** A leaf has only what it may read from its hub, and what may be published at it. */
function checkReachable(leaf: Access, types: readonly string[], filter: string): void {
  const mayCome = (scope: string | undefined): boolean => scope !== undefined && !matchesNothing(both(filter, scope))
  if (types.some((type) => mayCome(leaf.readable(type)) || mayCome(leaf.writable(type))) || matchesNothing(filter))
    return
  throw forbidden(leaf.principal, 'this leaf any event that the subscription matches')
}
