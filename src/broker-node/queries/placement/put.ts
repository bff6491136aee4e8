import { explainPlan } from '../../../cep/explain.js'
import { AT_SOURCES } from '../../../cep/options.js'
import { Block } from '../../../protocol/block.js'
import { call } from '../../../protocol/circuits.js'
import { CovercastError } from '../../../protocol/errors.js'
import type { Askers } from '../../../protocol/principal.js'
import { type Applied, appliedSchema, type PutRequest, queryClaim } from '../../../protocol/queries.js'
import { jsonChange } from '../../../storage/stored-json.js'
import { applyWhole } from '../applying.js'
import { type Compiled, compile } from '../compile.js'
import type { HostedQuery } from '../hosted-query.js'
import { freshDefinition, outcomeOf } from '../outcome.js'
import { checkRights } from '../owners.js'
import type { Keeper } from './keeper.js'
import {
  liveHolders,
  newPlacement,
  PLACEMENTS,
  type Placed,
  type Placement,
  placed,
  runsAtSources,
} from './placement.js'
import type { Placements } from './placements.js'
import { noteOn, reportOn, summaryOf, whereabouts } from './report.js'

const refusal = (name: string, reason: string): Error =>
  new CovercastError('refused', `The ${queryClaim(name)} ${reason}.`)

/** Creates or changes one query, wherever its statement says that it is to run. */
export class Put {
  private readonly compiled: Compiled

  constructor(
    private readonly placements: Placements,
    private readonly request: PutRequest,
    private readonly askers: Askers,
  ) {
    this.compiled = compile(request.sql, request.tables, placements.host.functions)
  }

  async run(): Promise<Applied> {
    const { placements, compiled, request, askers } = this
    const { host, brokers, isLeaf } = placements
    const { name, table, plan } = compiled
    const { at, parallelism = 1 } = plan.options
    const keeper = placements.owned(name, askers)
    if (keeper) return this.change(keeper)
    if (parallelism === 1 && (at === undefined || (at === host.context.router.name && at !== AT_SOURCES))) {
      return applyWhole(host, compiled, request, askers)
    }
    if (host.hasWhole(name)) return this.spread(host.owned(name, askers))
    if (isLeaf) return this.passTo(placements.hubName())
    const statement = this.statement(undefined)
    await this.checkPlace(statement)
    return at !== undefined && at !== AT_SOURCES && (table || brokers.isPeer(at))
      ? this.passTo(at)
      : this.create(statement)
  }

  private async passTo(to: string): Promise<Applied> {
    const { open } = this.placements.host.context.router.services
    return (await call(open, { service: 'query.put', to, args: this.request, askers: this.askers }, appliedSchema))
      .value
  }

  private async create(statement: Placed): Promise<Applied> {
    const { placements, compiled } = this
    const { host, brokers } = placements
    const { router, log } = host.context
    const outcome = outcomeOf(compiled, undefined, host.context.router.name)
    host.shares.check(this.askers.at(-1))
    const holders = runsAtSources(statement) ? brokers.originsOf(statement) : await brokers.choose(statement, [])
    if (this.request.dryRun) return this.foreseen(outcome, statement, holders)
    const keeper = await host.inTurn(async () => {
      if (host.hasWhole(compiled.name) || placements.owned(compiled.name, [])) throw justCreated(compiled.name)
      const claimedAt = await host.claim(compiled.name)
      const placement = newPlacement({ ...statement, startedAt: log.now() }, router.name, claimedAt, holders)
      if (runsAtSources(statement)) placement.unborn = []
      await log.append(Block.empty, [jsonChange(PLACEMENTS + placement.id, placement)]).catch(async (error) => {
        await router.claims.release(queryClaim(compiled.name))
        throw error
      })
      return placements.keep(placement, true)
    })
    await keeper.settle()
    return this.reported(outcome, keeper)
  }

  /** The query has run here, whole, until now. */
  private async spread(query: HostedQuery): Promise<Applied> {
    const { host, isLeaf } = this.placements
    const { name } = this.compiled
    if (!query.compiled)
      throw refusal(name, 'cannot be moved while it does not compile here; remove it, and apply it again')
    const before = placed(query.compiled, query.definition, 0)
    const outcome = outcomeOf(this.compiled, query, host.context.router.name)
    const statement = this.statement(outcome.action === 'replaced' ? undefined : before)
    if (query.compiled.table) throw refusal(name, `is a table, whose rows stay at their broker; ${ANEW}`)
    this.checkChange(before, statement)
    if (isLeaf) await this.passUp()
    else await this.checkPlace(statement, outcome.action === 'replaced' ? undefined : [host.context.router.name])
    if (this.request.dryRun) return this.foreseen(outcome, statement, await this.holdersFor(statement, [outcome.host]))
    const keeper = await host.inTurn(async () => {
      if (!host.hasWhole(name)) throw justCreated(name)
      return this.placements.adopt(host.named(name))
    })
    if (!isLeaf) return this.change(keeper)
    await keeper.settle()
    if (keeper.placement.heir === undefined) throw refusal(name, `could not leave its leaf: ${keeper.trouble}`)
    return this.passTo(keeper.placement.heir)
  }

  /** A leaf cannot see the brokers, so its hub tries the statement. */
  private async passUp(): Promise<void> {
    const { open } = this.placements.host.context.router.services
    const request = { service: 'query.put', to: this.placements.hubName(), askers: this.askers }
    await call(open, { ...request, args: { ...this.request, dryRun: true } }, appliedSchema)
  }

  private async change(keeper: Keeper): Promise<Applied> {
    const { placements, compiled } = this
    const { host } = placements
    const { wanted } = keeper.placement
    if (compiled.table) throw refusal(compiled.name, `is placed, and cannot become a table; ${ANEW}`)
    const before = host.compiledIfAble(wanted)
    // Only a replacement has to say how much state there is.
    const [info] =
      before?.logic === compiled.logic ? [summaryOf(keeper, placements)] : await reportOn([keeper], placements)
    const outcome = outcomeOf(compiled, { compiled: before, info: info! }, host.context.router.name)
    const keepsState = outcome.action !== 'replaced'
    const statement = this.statement(keepsState ? wanted : undefined)
    const holders = liveHolders(keeper.placement)
    this.checkChange(wanted, statement)
    if (outcome.action !== 'unchanged' && !placements.isLeaf) {
      await this.checkPlace(statement, keepsState ? holders : undefined)
    }
    if (this.request.dryRun) return this.foreseen(outcome, statement, await this.holdersFor(statement, holders))
    if (outcome.action === 'unchanged') await keeper.settle()
    else await placements.order(keeper, (now) => changed(now, wanted, statement, keepsState))
    return this.reported(outcome, keeper)
  }

  /** One that goes on from `before` keeps its owners and its start. */
  private statement(before: Placed | undefined): Placed {
    const { compiled, request, askers: owners } = this
    const { host } = this.placements
    checkRights(compiled, owners, host.context.gatekeeper)
    return placed(
      compiled,
      before ?? freshDefinition(compiled, { ...request, owners }, host.context.log.now()),
      before?.revision ?? 0,
    )
  }

  private checkChange(before: Placed, statement: Placed): void {
    if (runsAtSources(before) === runsAtSources(statement)) return
    throw refusal(
      before.name,
      `cannot change to or from at = 'sources', where each site has a state of its own; ${ANEW}`,
    )
  }

  /** `donors` have state that would move. */
  private async checkPlace(statement: Placed, donors?: string[]): Promise<void> {
    const { brokers } = this.placements
    const { name, at } = statement
    if (runsAtSources(statement)) return
    if (at !== undefined && !brokers.isKnown(at)) throw refusal(name, `cannot run at "${at}": no broker has that name`)
    const takers = at === undefined && !donors ? [] : await brokers.choose(statement, donors ?? [])
    const moves = donors !== undefined && takers.join() !== donors.join()
    const inReach = (names: string[]) => names.filter((each) => brokers.isReachable(each))
    for (const taker of inReach(takers)) await brokers.check(taker, statement, moves ? { moves: 'in' } : {})
    for (const donor of inReach(moves ? donors : [])) await brokers.check(donor, statement, { moves: 'out' })
  }

  private async holdersFor(statement: Placed, holders: string[]): Promise<string[]> {
    return runsAtSources(statement) ? holders : this.placements.brokers.choose(statement, holders)
  }

  private foreseen(outcome: Applied, statement: Placed, holders: string[]): Applied {
    return {
      ...outcome,
      ...whereabouts(statement, holders, outcome.host),
      brokers: holders,
      plan: explainPlan(this.compiled.plan),
    }
  }

  private reported(outcome: Applied, keeper: Keeper): Applied {
    const { running, holders, heir = outcome.host } = keeper.placement
    return {
      ...outcome,
      ...whereabouts(running, holders, heir),
      brokers: holders,
      note: noteOn(keeper, this.placements.brokers),
    }
  }
}

const ANEW = 'remove it, and apply it again'

const justCreated = (name: string): Error =>
  new CovercastError('conflict', `The ${queryClaim(name)} has just been changed by someone else; apply it again.`)

function changed(now: Placement, before: Placed, statement: Placed, keepsState: boolean): Partial<Placement> {
  if (now.wanted.revision !== before.revision) throw justCreated(before.name)
  // A change may be what mends a fault, but only its owner ends a pause that was asked for.
  const paused = now.paused?.onRequest ? now.paused : undefined
  const wanted = { ...statement, revision: before.revision + Number(!keepsState) }
  if (wanted.revision === now.running.revision) return { paused, wanted, running: wanted }
  // Parts change over together, in a move. Copies at the sources each do so by themselves.
  return runsAtSources(wanted) ? { paused, wanted, running: wanted, generation: now.version + 1 } : { paused, wanted }
}
