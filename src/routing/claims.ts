import * as z from 'zod'
import { answering, call, deafParty, type Service } from '../protocol/circuits.js'
import type { Clock } from '../protocol/clock.js'
import { claimedQuery } from '../protocol/queries.js'
import type { Directory, Entry } from './directory.js'
import type { Neighbour } from './neighbour.js'
import type { Services } from './services.js'

/** The time of a claim that is still being checked. It yields to every settled one. */
const TENTATIVE = Number.MAX_SAFE_INTEGER

const claimSchema = z.object({ claim: z.string().optional() })
const brokerSchema = z.object({ name: z.string(), reachable: z.boolean(), claims: z.array(z.string()) })
export type KnownBroker = z.infer<typeof brokerSchema>

export interface ClaimsContext {
  readonly directory: Directory
  readonly services: Services
  readonly clock: Clock
  hub(): Neighbour | undefined
  neighbours(): Iterable<Neighbour>
  /** This broker's own entry has changed. */
  ownChanged(): void
  announce(): void
}

/**
 * Names that live at one broker, such as `query "dips"`. Requests that carry the claim are taken there. Brokers that can
 * reach each other never both get one; where two sides of a partition did, the later is told when they meet.
 */
export class Claims {
  /** Told, perhaps more than once, that another broker has the better right to a claim held here. */
  readonly onConflict = new Set<(claim: string, holder: string) => void>()
  private readonly context: ClaimsContext
  private readonly acquiring = new Map<string, Promise<string>>()

  constructor(context: ClaimsContext) {
    this.context = context
    context.services.offer(
      'conflict',
      answering(z.object({ claim: z.string(), holder: z.string() }), ({ claim, holder }) => {
        if (context.directory.own.claims.has(claim)) for (const listener of this.onConflict) listener(claim, holder)
        return {}
      }),
    )
  }

  /** When a claim held here was made. Store it, and give it to `hold` after a restart. */
  madeAt(claim: string): number | undefined {
    const madeAt = this.context.directory.own.claims.get(claim)
    return madeAt === TENTATIVE ? undefined : madeAt
  }

  hold(claim: string, madeAt: number): void {
    this.change(claim, madeAt)
  }

  /** Holds a claim that any number of brokers may, so that `survey` finds them all. */
  share(claim: string): void {
    this.hold(claim, TENTATIVE)
  }

  /** Resolves with the name of the claim's holder, which is this broker if there was none. */
  acquire(claim: string): Promise<string> {
    const known = this.acquiring.get(claim)
    if (known) return known
    const acquiring = this.contend(claim).finally(() => this.acquiring.delete(claim))
    this.acquiring.set(claim, acquiring)
    return acquiring
  }

  /** Resolves once the brokers in reach have heard. */
  async release(claim: string): Promise<void> {
    this.change(claim, null)
    await this.spread()
  }

  /** Every broker known, or the holders of one claim with the rightful one first. A leaf asks its hub. */
  async survey(claim?: string): Promise<KnownBroker[]> {
    const { directory } = this.context
    this.context.announce()
    const open = this.context.hub()?.circuits.open
    const answer =
      open && (await call(open, { service: 'survey', args: { claim } }, z.array(brokerSchema)).catch(() => {}))
    if (answer) return answer.value
    const entries = claim === undefined ? [...directory.routes.values()] : directory.claimants(claim)
    return entries.map(({ name, reachable, claims }) => ({
      name,
      reachable,
      claims: claim ? [claim] : [...claims.keys()],
    }))
  }

  servicesFor(neighbour: Neighbour): Record<string, Service> {
    return {
      survey: answering(claimSchema, async ({ claim }) => ({
        value: await this.survey(claim),
      })),
      spread: answering(claimSchema, async ({ claim }) => {
        if (neighbour.role === 'leaf') return { value: await this.spread(claim) }
        this.context.announce()
        const holders = claim === undefined ? [] : this.context.directory.claimants(claim)
        const settled = holders.filter(({ claims }) => claims.get(claim!) !== TENTATIVE)
        return { value: settled.map(({ name }) => name) }
      }),
    }
  }

  /** Tells each broker here or below whose claim another has the better right to. */
  reportConflicts(): void {
    const { directory, services } = this.context
    const seen = new Set<string>()
    const contested = new Set<string>()
    for (const { claims } of directory.routes.values()) {
      for (const [claim, madeAt] of claims) if (madeAt !== TENTATIVE) (seen.has(claim) ? contested : seen).add(claim)
    }
    for (const claim of contested) {
      const [holder, ...others] = directory.claimants(claim) as [Entry, ...Entry[]]
      for (const { name, listing, claims } of others) {
        if ((listing && listing.role !== 'leaf') || claims.get(claim) === TENTATIVE) continue
        services.open({ service: 'conflict', to: name, args: { claim, holder: holder.name } }, deafParty)
      }
    }
  }

  private async contend(claim: string): Promise<string> {
    const { name, claims } = this.context.directory.own
    const [holder] = await this.survey(claim)
    if (holder || claims.has(claim)) return holder?.name ?? name
    this.hold(claim, TENTATIVE)
    // A query's name can pass from a broker in reach to one that is not.
    const [hidden] = await this.spread(claimedQuery(claim) === undefined ? undefined : claim)
    const winner = hidden ?? (await this.survey(claim))[0]?.name ?? name
    if (winner === name) this.hold(claim, this.context.clock.now())
    else await this.release(claim)
    return winner
  }

  /**
   * An answer comes after the directory changes sent before it, so afterwards each side knows the other's claims.
   * Resolves with the holders of `claim` that a neighbour knows of, and this broker cannot reach.
   */
  async spread(claim?: string): Promise<string[]> {
    this.context.announce()
    const above = [...this.context.neighbours()].filter(({ role, greeted }) => greeted && role !== 'leaf')
    const request = { service: 'spread', args: { claim } }
    const answers = await Promise.allSettled(
      above.map(({ circuits }) => call(circuits.open, request, z.array(z.string()))),
    )
    const holders = answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value.value : []))
    return holders.filter((name) => !this.context.directory.routes.get(name)?.reachable)
  }

  private change(claim: string, madeAt: number | null): void {
    this.context.directory.own.claims.apply(claim, madeAt)
    this.context.ownChanged()
  }
}
