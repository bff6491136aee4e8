import { Block } from '../../../protocol/block.js'
import { CovercastError } from '../../../protocol/errors.js'
import type { Askers } from '../../../protocol/principal.js'
import { claimedQuery, queryClaim } from '../../../protocol/queries.js'
import { checkOwns } from '../../../security/access.js'
import { jsonChange, scanJson } from '../../../storage/stored-json.js'
import type { QueryHost } from '../host.js'
import type { HostedQuery } from '../hosted-query.js'
import { checkMayName, conflictReason } from '../naming.js'
import { Brokers } from './brokers.js'
import { Keeper, type KeeperContext } from './keeper.js'
import { Orphans } from './orphans.js'
import { announcePart, Parts } from './parts.js'
import { newPlacement, PLACEMENTS, type Placed, type Placement, placed, roleOf } from './placement.js'
import { passedKey, Succession } from './succession.js'

/** The placed queries whose names this broker has. */
export class Placements {
  /** By id, with those that have been removed and still have parts somewhere. */
  readonly keepers = new Map<string, Keeper>()
  readonly brokers: Brokers
  readonly parts: Parts
  readonly succession = new Succession(this)
  readonly orphans = new Orphans(this)
  private readonly byName = new Map<string, Keeper>()
  /** Whose share of this broker's queries each takes. */
  private readonly charged = new WeakMap<Keeper, Pick<Placed, 'owners'>>()
  private readonly context: KeeperContext

  constructor(
    readonly host: QueryHost,
    readonly isLeaf: boolean,
  ) {
    const { router, log, system, store } = host.context
    this.brokers = new Brokers(router, isLeaf, store.durable)
    this.parts = new Parts(host)
    this.context = {
      ...{ router, log, system },
      brokers: this.brokers,
      handOver: (keeper) => this.succession.handOver(keeper),
      ended: (keeper) => this.ended(keeper),
    }
  }

  async open(joined: Promise<void>): Promise<void> {
    const { router, store, fault } = this.host.context
    for await (const [, placement] of scanJson<Placement>(store, PLACEMENTS)) this.keep(placement).mayBeRestored = true
    this.orphans.open(joined)
    void joined.then(() => {
      router.onRoute.add((name) => {
        for (const keeper of this.keepers.values()) keeper.routeChanged(name)
      })
      for (const keeper of this.keepers.values()) void keeper.settle()
    })
    router.onForget.add((name) => {
      for (const query of this.host.queries.values()) query.routeChanged(name)
      for (const keeper of this.keepers.values()) keeper.forget(name).catch(fault)
      this.orphans.forget(name)
    })
    router.claims.onConflict.add((claim, holder) => {
      const keeper = this.byName.get(claimedQuery(claim)!)
      if (!keeper || keeper.placement.paused || keeper.placement.heir !== undefined) return
      keeper.pauseFor(conflictReason(claimedQuery(claim)!, holder)).catch(fault)
    })
  }

  close(): void {
    this.orphans.close()
    for (const keeper of this.keepers.values()) keeper.close()
  }

  get kept(): Keeper[] {
    return [...this.byName.values()]
  }

  /** Undefined if no placed query of that name is kept here. Throws if it is another's. */
  owned(name: string, askers: Askers): Keeper | undefined {
    checkMayName(name, askers)
    const keeper = this.byName.get(name)
    if (keeper) checkOwns(askers, keeper.placement.wanted.owners, `the ${queryClaim(name)}`)
    return keeper
  }

  /** Takes up a placement that has been stored. */
  keep(placement: Placement, isNew = false): Keeper {
    const keeper = new Keeper(placement, this.context, isNew)
    this.keepers.set(placement.id, keeper)
    this.charged.set(keeper, placement.wanted)
    this.host.count(placement.wanted, 1)
    if (placement.isRemoved) return keeper
    this.byName.set(placement.running.name, keeper)
    this.context.router.claims.hold(queryClaim(placement.running.name), placement.claimedAt)
    return keeper
  }

  /** Makes a query that runs here whole into the only part of a placed one, without stopping it. Call it in turn. */
  async adopt(query: HostedQuery): Promise<Keeper> {
    const { router } = this.context
    const { definition, compiled } = query
    const statement = placed(compiled!, definition, 0)
    const paused = definition.paused?.onRequest ? definition.paused : undefined
    const placement = {
      ...newPlacement(statement, router.name, definition.claimedAt, [router.name]),
      unborn: [],
      paused,
    }
    const part = roleOf(placement, router.name, router.name)
    await query.define({ ...definition, part }, [jsonChange(PLACEMENTS + placement.id, placement)])
    const keeper = this.keep(placement)
    await announcePart(definition.name, router)
    return keeper
  }

  /** Stores a change that someone has asked for, and resolves once the parts in reach have it. */
  async order(keeper: Keeper, edit: (now: Placement) => Partial<Placement>): Promise<void> {
    await keeper.change((now) => {
      const claim = queryClaim(now.running.name)
      if (now.isRemoved) throw new CovercastError('not_found', `There is no ${claim} in this network.`)
      if (now.heir !== undefined)
        throw new CovercastError('again', `The ${claim} is passing to "${now.heir}"; try again.`)
      return { ...edit(now), version: now.version + 1 }
    })
    await keeper.settle()
  }

  pause(keeper: Keeper): Promise<void> {
    return this.order(keeper, ({ paused }) => ({ paused: paused ?? { reason: 'paused on request', onRequest: true } }))
  }

  async resume(keeper: Keeper): Promise<void> {
    const { router } = this.context
    const { name } = keeper.placement.running
    const holder = (await router.claims.survey(queryClaim(name)))[0]?.name ?? router.name
    if (holder !== router.name) throw new CovercastError('conflict', conflictReason(name, holder))
    await this.order(keeper, ({ resumes }) => ({ paused: undefined, resumes: resumes + 1 }))
  }

  async remove(keeper: Keeper): Promise<void> {
    const gone = { isRemoved: true, holders: [], unborn: [], lost: [] }
    await this.order(keeper, (now) => ({
      ...gone,
      strays: [...new Set([...now.strays, ...this.brokers.leftWith(now)])],
    }))
    await this.releaseName(keeper)
  }

  async ended(keeper: Keeper): Promise<void> {
    const { id, running, heir } = keeper.placement
    const passed = heir === undefined ? [] : [jsonChange(passedKey(running.name), id)]
    await this.context.log.append(Block.empty, [...passed, [PLACEMENTS + id, undefined]])
    keeper.close()
    this.keepers.delete(id)
    this.host.count(this.charged.get(keeper)!, -1)
    await this.releaseName(keeper)
  }

  hubName(): string {
    const hub = this.context.router.hub()
    if (hub) return hub.name
    throw new CovercastError(
      'unreachable',
      'A query that is placed or split is kept above the leaves, and the hub is out of reach.',
    )
  }

  private async releaseName(keeper: Keeper): Promise<void> {
    const { name } = keeper.placement.running
    if (this.byName.get(name) !== keeper) return
    this.byName.delete(name)
    await this.context.router.claims.release(queryClaim(name))
  }
}
