import * as z from 'zod'
import { Block } from '../../../protocol/block.js'
import { call } from '../../../protocol/circuits.js'
import { CovercastError } from '../../../protocol/errors.js'
import { type Askers, isUnrestricted, type Principal } from '../../../protocol/principal.js'
import { queryClaim } from '../../../protocol/queries.js'
import { checkOwns, forbidden, overQuota } from '../../../security/access.js'
import { getJson, jsonChange, scanJson } from '../../../storage/stored-json.js'
import { isWithinLeaf } from '../../rights/leaf-warden.js'
import { checkMayName } from '../naming.js'
import type { Keeper } from './keeper.js'
import type { Address } from './orders.js'
import { PLACEMENTS, type Placement, placementSchema } from './placement.js'
import type { Placements } from './placements.js'

export const offerSchema = z.object({ placement: placementSchema, needsDisk: z.boolean() })
type Offer = z.infer<typeof offerSchema>

const OFFERED = 'queries/offered/'
const offeredKey = (name: string): string => OFFERED + name
/** Has the id of the placement that was last given away under the name. */
export const passedKey = (name: string): string => `queries/passed/${name}`
/** Of one leaf's offers that it has not gone through with. */
const OFFERED_LIMIT_BYTES = 16 * 1024 * 1024

/**
 * Passes a placement, and the query's name, to another keeper. The heir stores it unused; one commit at the old keeper
 * gives it away; and the heir is then told until it has heard. So there are never two that act on it.
 */
export class Succession {
  constructor(private readonly placements: Placements) {}

  async handOver(keeper: Keeper): Promise<void> {
    if (keeper.placement.heir === undefined && !(await this.give(keeper))) return
    const { heir, id, version, running } = keeper.placement
    await this.placements.brokers.tell(heir!, 'placement.accept', { name: running.name, id, version })
    await this.placements.ended(keeper)
  }

  /** A part that was away at the time still takes this broker for its keeper. */
  async hasPassedOn(name: string, id: string): Promise<boolean> {
    return (await getJson<string>(this.placements.host.context.store, passedKey(name))) === id
  }

  /** Stores the placement for later, and answers with this broker's name. A leaf passes it up. */
  async offered(offer: Offer, askers: Askers): Promise<string> {
    const { router, log, store } = this.placements.host.context
    if (this.placements.isLeaf) return this.offer(this.placements.hubName(), offer, askers)
    const { id, running } = offer.placement
    if (this.placements.keepers.has(id)) throw new CovercastError('again', `"${router.name}" is still handing it over.`)
    if (this.placements.host.hasWhole(running.name) || this.placements.owned(running.name, [])) {
      throw new CovercastError('refused', `"${router.name}" has another ${queryClaim(running.name)}.`)
    }
    if (offer.needsDisk && !store.durable) throw new CovercastError('refused', `"${router.name}" has no disk.`)
    const isTrusted = askers.every(isUnrestricted)
    const placement = isTrusted ? offer.placement : this.confined(offer.placement, askers)
    await this.placements.host.inTurn(async () => {
      if (!isTrusted) await this.checkRoom(running.name, askers.at(-1)!)
      await log.append(Block.empty, [jsonChange(offeredKey(running.name), placement)])
    })
    return router.name
  }

  async accept({ name, id, version }: Address, askers: Askers): Promise<void> {
    const { host, keepers } = this.placements
    await host.inTurn(async () => {
      const offered = await getJson<Placement>(host.context.store, offeredKey(name))
      if (offered?.id !== id || offered.version !== version || keepers.has(id)) return
      checkOwns(askers, offered.wanted.owners, `the ${queryClaim(name)}`)
      // Of two that hold a name, the earlier is asked, and this one is right from now on.
      const placement = { ...offered, version: version + 1, claimedAt: offered.claimedAt - 1 }
      await host.context.log.append(Block.empty, [
        jsonChange(PLACEMENTS + id, placement),
        [offeredKey(name), undefined],
      ])
      void this.placements.keep(placement).settle()
    })
    // The old keeper now lets the name go, and no broker may take it for free.
    await host.context.router.claims.spread()
  }

  private async give(keeper: Keeper): Promise<boolean> {
    const { isLeaf, host } = this.placements
    const needsDisk = host.context.store.durable
    for (const heir of this.heirsOf(keeper.placement)) {
      try {
        await keeper.change(async (placement) => {
          const askers = isLeaf ? placement.wanted.owners : []
          return { heir: await this.offer(heir, { placement, needsDisk }, askers) }
        })
        return true
      } catch (error) {
        if (isLeaf || (error as CovercastError).code !== 'refused') throw error
      }
    }
    return false
  }

  /** Only a peer sees all brokers. A query that is placed at a peer is kept there, and needs no other. */
  private heirsOf({ holders, wanted, isRemoved }: Placement): string[] {
    const { brokers, isLeaf, host } = this.placements
    const own = host.context.router.name
    if (isLeaf) return [this.placements.hubName()]
    const takers = brokers.isDraining(own) || wanted.at !== undefined ? brokers.takers() : []
    const isThere = !isRemoved && holders.length === 1 && holders[0] === wanted.at
    if (isThere && wanted.at === own) return []
    if (isThere && takers.includes(wanted.at!)) return [wanted.at!]
    return brokers.isDraining(own)
      ? takers.sort((a, b) => Number(holders.includes(b)) - Number(holders.includes(a)))
      : []
  }

  private async offer(to: string, args: Offer, askers: Askers): Promise<string> {
    const { open } = this.placements.host.context.router.services
    return (await call(open, { service: 'placement.offer', to, args, askers }, z.string())).value
  }

  /** The offer that crosses the line is let in. One under the same name is replaced, and so does not count. */
  private async checkRoom(name: string, leaf: Principal): Promise<void> {
    let bytes = 0
    for await (const [other, offered] of scanJson<Placement>(this.placements.host.context.store, OFFERED)) {
      if (other !== name && offered.wanted.owners.at(-1)?.id === leaf.id) bytes += JSON.stringify(offered).length
    }
    if (bytes >= OFFERED_LIMIT_BYTES) throw overQuota(leaf, '16 MiB of queries that are being handed over')
  }

  /** A leaf can offer only a query that is all its own, and it then runs under no more rights than the leaf has. */
  private confined(placement: Placement, owners: Askers): Placement {
    const leaf = owners.at(-1)!
    const { running, wanted, holders, strays, id } = placement
    const claim = queryClaim(running.name)
    const [holder] = this.placements.host.context.router.directory.claimants(claim)
    const names = [holder?.name ?? '', id.slice(0, id.lastIndexOf(' ')), ...holders, ...strays]
    if (wanted.name !== running.name || !names.every((name) => isWithinLeaf(name, leaf.name))) {
      throw forbidden(leaf, `handing over the ${claim}`)
    }
    checkMayName(running.name, owners)
    this.placements.host.shares.check(leaf)
    const claimedAt = holder!.claims.get(claim)!
    return { ...placement, claimedAt, running: { ...running, owners }, wanted: { ...wanted, owners } }
  }
}
