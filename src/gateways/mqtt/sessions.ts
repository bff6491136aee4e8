import * as z from 'zod'
import type { BrokerNode } from '../../broker-node/broker-node.js'
import { reportingLimit } from '../../broker-node/rights/client-rights.js'
import { call } from '../../protocol/circuits.js'
import { every } from '../../protocol/clock.js'
import { durableClaim } from '../../protocol/durables.js'
import { CovercastError } from '../../protocol/errors.js'
import type { Principal } from '../../protocol/principal.js'
import { Shares } from '../../protocol/shares.js'
import { scanJson } from '../../storage/stored-json.js'
import { OtherGateways } from './other-gateways.js'
import { digest, type Holder, SESSION_PREFIX, Session, type SubscriptionRecord } from './session.js'

const SESSIONS_LIMIT = 200_000
const SWEEP_MS = 250

/** The sessions at this broker, with and without a connection. */
export class Sessions {
  readonly others: OtherGateways
  private readonly node: BrokerNode
  private readonly byKey = new Map<string, Session>()
  private readonly places = new Shares(SESSIONS_LIMIT, `${SESSIONS_LIMIT} MQTT sessions at one broker`)
  /** Those with no connection. */
  private readonly waiting = new Set<Session>()
  private readonly stopSweeping: () => void

  static async open(node: BrokerNode): Promise<Sessions> {
    const stored = new Map<string, Session>()
    for await (const [path, value] of scanJson(node.store, SESSION_PREFIX)) {
      const secret = path.slice(0, path.indexOf('/'))
      if (!stored.has(secret)) stored.set(secret, new Session(secret, node))
      stored.get(secret)!.note(path.slice(secret.length + 1), value)
    }
    return new Sessions(node, stored.values())
  }

  private constructor(node: BrokerNode, stored: Iterable<Session>) {
    this.node = node
    for (const session of stored) {
      session.head.leftAtMs ??= node.clock.now()
      this.byKey.set(session.key, session)
      this.places.count(session.head.grant, 1)
      this.waiting.add(session)
    }
    this.others = new OtherGateways(node, {
      find: (key) => this.byKey.get(key),
      vacate,
      discard: (session, moved) => this.discard(session, moved),
      shares: (group) => this.shares(group),
    })
    this.stopSweeping = every(node.clock, SWEEP_MS, () => this.sweep())
  }

  /** Ends any other connection here under the client id, and gives its session, or an empty one, to the new holder. */
  async take(secret: string, holder: Holder, principal: Principal | undefined): Promise<Session> {
    const key = digest(secret)
    while (this.byKey.get(key)?.holder) await vacate(this.byKey.get(key)!)
    if (!this.byKey.has(key)) reportingLimit(this.node, principal, () => this.places.take(principal))
    const session = this.byKey.get(key) ?? new Session(secret, this.node, principal?.id)
    this.byKey.set(key, session)
    this.waiting.delete(session)
    session.holder = holder
    return session
  }

  async release(session: Session): Promise<void> {
    // After a failed write the session counts its time from the next start.
    if (session.head.expiryMs > 0) await session.keep({ leftAtMs: this.node.clock.now() }).catch(() => {})
    session.holder = undefined
    if (session.head.expiryMs > 0) this.waiting.add(session)
    else await this.discard(session, false)
  }

  isExpired({ head }: Session): boolean {
    return head.leftAtMs !== undefined && this.node.clock.now() >= head.leftAtMs + head.expiryMs
  }

  /** Empties a session. If it has `moved` to another broker, its will is dropped and its durable subscriptions stay. */
  async empty(session: Session, moved = false): Promise<void> {
    const records = moved ? [] : [...session.subscriptions.values()]
    await Promise.all([session.will?.settle(!moved), session.clear()])
    await Promise.all(records.map((record) => this.abandon(record)))
  }

  /** Removes what fed a subscription that has ended: its durable subscription, or a group that nobody else is in. */
  async abandon({ durable, group }: SubscriptionRecord): Promise<void> {
    const name = durable ?? group
    if (name === undefined || (group !== undefined && (await this.isShared(group)))) return
    await this.removeDurable(name)
  }

  /** Both sides of a partition may have made a group. The first reads every log, so the others hold nothing that it lacks. */
  async reunite(group: string): Promise<void> {
    const [, ...later] = await this.node.router.claims.survey(durableClaim(group))
    await Promise.all(later.map(({ name }) => this.removeDurable(group, name)))
  }

  /** Wills are not stored, so those that wait are published now. */
  async stop(): Promise<void> {
    this.stopSweeping()
    await Promise.all([...this.waiting].map(({ will }) => will?.settle(true)))
  }

  /** It may be gone already, or out of reach. Then it only waits, and can be removed by its name. */
  private async removeDurable(name: string, to?: string): Promise<void> {
    const request = { service: 'durables.remove', claim: durableClaim(name), to, args: { name } }
    await call(this.node.router.services.open, request, z.unknown()).catch(() => {})
  }

  private async isShared(group: string): Promise<boolean> {
    return this.shares(group) || (await this.others.mayShare(group)) || this.shares(group)
  }

  private shares(group: string): boolean {
    for (const { subscriptions } of this.byKey.values()) {
      for (const record of subscriptions.values()) if (record.group === group) return true
    }
    return false
  }

  private async discard(session: Session, moved: boolean): Promise<void> {
    if (this.byKey.get(session.key) !== session) return
    this.byKey.delete(session.key)
    this.places.count(session.head.grant, -1)
    this.waiting.delete(session)
    // If the store fails, the session is found again at the next start, and expires then.
    await this.empty(session, moved).catch(() => {})
  }

  private sweep(): void {
    for (const session of this.waiting) {
      if (this.isExpired(session)) void this.discard(session, false)
      else if (session.will && this.node.clock.now() >= session.will.dueAtMs) void session.will.settle(true)
    }
  }
}

async function vacate(session: Session): Promise<void> {
  await session.holder?.end(new CovercastError('taken_over', 'Another connection has taken over the client id.'))
}
