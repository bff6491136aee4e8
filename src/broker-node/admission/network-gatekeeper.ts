import * as z from 'zod'
import { answering } from '../../protocol/circuits.js'
import { type Clock, every } from '../../protocol/clock.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Hello, Line } from '../../protocol/line.js'
import type { Principal } from '../../protocol/principal.js'
import { formatTime, UNIT_MS } from '../../protocol/time.js'
import type { Role } from '../../routing/links.js'
import type { Services } from '../../routing/services.js'
import { credentialOf, verifyHeld, verifyHello } from '../../security/credentials.js'
import { type Grant, grants, type Membership, statements, tokens, verifyGrant } from '../../security/grants.js'
import { GrantError } from '../../security/signing.js'
import { LOCAL_ID } from '../../transport/local.js'
import type { SystemEvents } from '../system-events.js'
import type { Gatekeeper } from './gatekeeper.js'
import { type Journal, ReplicatedRegistry } from './replicated-registry.js'

const REVIEW_MS = 1000
const EXPIRY_WARNING_MS = 14 * UNIT_MS.day

export interface GatekeeperOptions {
  membership: Membership
  /** This broker's Noise identity. */
  identity: string
  journal: Journal
  clock: Clock
}

/** Admits the holders of grants signed by the network's authority, for as long as those stand. */
export class NetworkGatekeeper implements Gatekeeper {
  readonly self: Grant
  private readonly clock: Clock
  private readonly credential: string
  private readonly holder: string
  private readonly registry: ReplicatedRegistry
  private readonly holders = new WeakMap<Principal, string>()
  private readonly lines = new Map<Line, { principal: Principal; role: Role | undefined }>()
  private readonly listeners = new Set<() => void>()
  private system: SystemEvents | undefined
  private warnAgainAt = 0
  private stopReviewing: (() => void) | undefined

  static async open(options: GatekeeperOptions): Promise<NetworkGatekeeper> {
    const { membership, identity } = options
    const gatekeeper = new NetworkGatekeeper(options, await credentialOf(membership, identity))
    const { registry, self } = gatekeeper
    await registry.learn(membership.statements)
    // One that has only expired starts, since its links are how it hears of a renewal.
    const refusal = gatekeeper.ownRefusal()
    if (refusal && refusal.reason !== 'expired') throw refusal
    // The first broker has nobody else to record its joining.
    const held = await verifyHeld([membership.grant, membership.binding], self.network)
    if (options.clock.now() < (self.joinBy ?? 0)) await registry.enrol(held)
    return gatekeeper
  }

  private constructor({ membership, journal, clock }: GatekeeperOptions, credential: string) {
    this.self = grants.peek(membership.grant)
    this.clock = clock
    this.credential = credential
    this.holder = membership.key.x
    this.registry = new ReplicatedRegistry({
      self: this.self,
      journal,
      clock,
      changed: () => this.review(),
      joined: (grant) => this.report('joined', grant),
      failed: (error) => this.system?.warn(`News of grants could not be saved: ${messageOf(error)}`),
    })
  }

  get grant(): string {
    const renewal = this.registry.known.renewalOf(this.self.id)
    return renewal ? `${this.credential} ${renewal}` : this.credential
  }

  start({ services, system }: { services: Services; system: SystemEvents }): void {
    this.system = system
    this.stopReviewing = every(this.clock, REVIEW_MS, () => {
      this.review()
      this.warnOfExpiry()
    })
    services.offer(
      'grants.announce',
      answering(z.array(z.string()), async (texts) => {
        for (const text of await this.registry.learn(texts)) {
          const statement = statements.peek(text)
          this.report(statement.act, statement)
        }
        return {}
      }),
    )
  }

  async admit(hello: Hello, remoteId: string, direction: 'dialled' | 'accepted', byHttp = false): Promise<Principal> {
    // A token is one signed text, and a holder's credential is several.
    const isBearer =
      remoteId === LOCAL_ID || (byHttp && hello.role === 'client' && hello.grant?.trim().includes(' ') === false)
    if (hello.grant === undefined && hello.role === 'client' && !isBearer) {
      // It is how a client finds out that it needs its grant, and so is not reported.
      throw new GrantError(
        'missing',
        `The broker "${this.self.name}" belongs to a network, so it takes a grant. Ask for an invitation, and run "covercast join FILE".`,
      )
    }
    try {
      const principal = isBearer ? await this.bearerOf(hello.grant) : await this.holderOf(hello, remoteId, direction)
      const refusal = this.endingOf(principal, hello.role === 'client')
      if (refusal) throw refusal
      return principal
    } catch (error) {
      if (error instanceof GrantError)
        this.system?.refused({ reason: error.reason }, `A connection was refused. ${error.message}`)
      throw error
    }
  }

  watch(line: Line, principal: Principal, role?: Role): void {
    this.lines.set(line, { principal, role })
    line.onClosed = () => {
      this.lines.delete(line)
      this.registry.unlink(line)
    }
    if (role) this.registry.link(line, role)
  }

  refusalOf(principal: Principal): GrantError | undefined {
    return this.registry.known.refusalOf(principal, this.clock.now(), this.holders.get(principal))
  }

  onChange(listener: () => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }

  async stop(): Promise<void> {
    this.stopReviewing?.()
  }

  private async bearerOf(token: string | undefined): Promise<Principal> {
    if (!token) throw new GrantError('missing', 'A token is needed. "covercast invite device NAME" makes one.')
    return verifyGrant(tokens, token.trim(), this.self.network)
  }

  private async holderOf(hello: Hello, remoteId: string, direction: 'dialled' | 'accepted'): Promise<Principal> {
    const { self, registry } = this
    if (hello.grant === undefined) {
      throw new GrantError(
        'missing',
        `"${self.name}" belongs to a network, and the other broker to none. Start that one with --join.`,
      )
    }
    const held = await verifyHello(hello, remoteId, self.network)
    const { grant } = held
    if (hello.role === 'hub' && grant.kind === 'leaf' && !self.name.startsWith(`${grant.name}/`)) {
      throw new GrantError('misused', `"${grant.name}" is a leaf, so a name under it must start with "${grant.name}/".`)
    }
    if (held.renewal) await registry.learn([held.renewal])
    // A newcomer cannot know who has joined, so it is the broker that is dialled that holds an invitation to its time.
    if (direction === 'accepted' && !this.refusalOf(grant)) await registry.enrol(held)
    this.holders.set(grant, held.holder)
    return grant
  }

  private ownRefusal(): GrantError | undefined {
    return this.registry.known.refusalOf(this.self, this.clock.now(), this.holder)
  }

  /** A broker whose own grant has ended sends its clients on to their other brokers. */
  private endingOf(principal: Principal, isClient: boolean): CovercastError | undefined {
    const refusal = this.refusalOf(principal)
    const own = isClient && !refusal ? this.ownRefusal() : undefined
    // An administrator must still be able to bring it a renewal.
    if (!own || (own.reason === 'expired' && principal.kind === 'client' && principal.rights.admin)) return refusal
    return new CovercastError('unreachable', `The broker has left its network. ${own.message}`)
  }

  private review(): void {
    for (const [line, { principal, role }] of this.lines) {
      const ending = this.endingOf(principal, role === undefined)
      if (!ending) continue
      this.lines.delete(line)
      line.refuse(ending)
    }
    for (const listener of this.listeners) listener()
  }

  private warnOfExpiry(): void {
    const { id, name } = this.self
    const now = this.clock.now()
    const expiresAt = this.registry.known.expiryOf(this.self)
    if (now < this.warnAgainAt || expiresAt - now > EXPIRY_WARNING_MS) return
    this.warnAgainAt = now + UNIT_MS.day
    const message = `This broker's grant ends at ${formatTime(expiresAt)}. Extend it with: covercast renew ${name}`
    this.system?.publish('grant', { act: 'expiring', grant: id, name }, message)
  }

  private report(act: string, { id, name }: { id: string; name: string }): void {
    const message = act === 'joined' ? `"${name}" has joined.` : `The grant of "${name}" is ${act}.`
    this.system?.limited('grant', { act, grant: id, name }, message, 'info')
  }
}
