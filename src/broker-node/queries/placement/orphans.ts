import * as z from 'zod'
import { call, type Request } from '../../../protocol/circuits.js'
import { every } from '../../../protocol/clock.js'
import type { CovercastError } from '../../../protocol/errors.js'
import { queryClaim } from '../../../protocol/queries.js'
import type { PartRole } from './orders.js'
import { runsAtSources } from './placement.js'
import type { Placements } from './placements.js'

/** A leaf may have no route to a keeper, and so not see it return. */
const RECHECK_MS = 300_000

export const kinshipSchema = z.object({ name: z.string(), id: z.string(), broker: z.string() })
type Kinship = z.infer<typeof kinshipSchema>

/**
 * Discards the parts that no keeper knows of, as after its disk was lost or restored. Nobody could list or stop them,
 * and they would repeat the results of whatever took their place.
 */
export class Orphans {
  private readonly inReach = new Set<string>()
  private stopChecking = () => {}

  constructor(private readonly placements: Placements) {}

  open(joined: Promise<void>): void {
    const { router } = this.placements.host.context
    router.onRoute.add((name) => this.routeChanged(name))
    void joined.then(() => this.check(this.parts))
    this.stopChecking = every(router.clock, RECHECK_MS, () => this.check(this.parts))
  }

  close(): void {
    this.stopChecking()
  }

  /** A keeper's answer: whether that broker is to keep its part until it is told otherwise. */
  async expects({ name, id, broker }: Kinship): Promise<boolean> {
    const placement = this.placements.keepers.get(id)?.placement
    if (!placement) return this.placements.succession.hasPassedOn(name, id)
    const { running, holders, strays, isRemoved } = placement
    return (runsAtSources(running) && !isRemoved) || holders.includes(broker) || strays.includes(broker)
  }

  /** The keeper is gone for good. */
  forget(keeper: string): void {
    for (const part of this.parts) if (part.keeper === keeper) void this.dropUnlessInherited(part).catch(() => {})
  }

  private get parts(): PartRole[] {
    return [...this.placements.host.queries.values()].flatMap(({ definition }) => definition.part ?? [])
  }

  private routeChanged(name: string): void {
    const { brokers, isLeaf } = this.placements
    if (!brokers.isReachable(name)) this.inReach.delete(name)
    else if (!this.inReach.has(name) && (isLeaf || brokers.isPeer(name))) {
      this.inReach.add(name)
      this.check(this.parts.filter(({ keeper }) => keeper === name))
    }
  }

  /** A part stays while there is no answer. */
  private check(parts: readonly PartRole[]): void {
    for (const part of parts) {
      this.ask(part, { to: part.keeper })
        .then((isExpected) => (isExpected ? undefined : this.dropUnlessInherited(part)))
        .catch(() => {})
    }
  }

  /** The name may have passed to a keeper that has yet to reach this broker. */
  private async dropUnlessInherited(part: PartRole): Promise<void> {
    const isExpected = await this.ask(part, { claim: queryClaim(part.name) }).catch((error: CovercastError) => {
      if (error.code !== 'not_found') throw error
    })
    if (!isExpected) await this.placements.parts.drop(part)
  }

  private async ask({ name, id }: PartRole, whom: Pick<Request, 'to' | 'claim'>): Promise<boolean> {
    const { router } = this.placements.host.context
    const args: Kinship = { name, id, broker: router.name }
    return (await call(router.services.open, { service: 'placement.expects', args, ...whom }, z.boolean())).value
  }
}
