import { CovercastError } from '../../../protocol/errors.js'
import { partClaim, queryClaim } from '../../../protocol/queries.js'
import type { Change } from '../../../storage/store.js'
import { getJson, jsonChange } from '../../../storage/stored-json.js'
import { type Compiled, compile } from '../compile.js'
import type { QueryHost } from '../host.js'
import { HostedQuery } from '../hosted-query.js'
import { resultTypesOf } from '../naming.js'
import { checkRights } from '../owners.js'
import { type Definition, newStanding, type Standing, skippedAfter, standingKey, stateRemovals } from '../stored.js'
import type { Address, Cut, Fitness, Order } from './orders.js'

/** The keeper's stamp for the start is believed unless its clock seems to be further behind than this. */
const SKEW_MS = 5000
/** Of a part that only waits to be given state. */
const NO_GENERATION = -1

/** Where a part is to start once its keeper has decided on the move. */
export interface Staged {
  readonly generation: number
  readonly cut: Cut
}

export const stagedKey = (name: string): string => `queries/staged/${name}`

type Start = Pick<Definition, 'queries' | 'skipped' | 'startedAt' | 'since' | 'paused'> & {
  readonly standing?: Standing
}

/** The parts that this broker runs of queries that are placed. They do as their keepers say, and run on without them. */
export class Parts {
  constructor(private readonly host: QueryHost) {}

  /** Throws unless a part could run here. */
  check({ statement, needsDisk }: Fitness): Compiled {
    const { store, gatekeeper, router } = this.host.context
    if (needsDisk && !store.durable) {
      throw new CovercastError('refused', `"${router.name}" keeps its log in memory, so it would lose the state.`)
    }
    const compiled = compile(statement.sql, statement.tables, this.host.functions)
    checkRights(compiled, statement.owners, gatekeeper)
    if (this.host.queries.has(compiled.name)) return compiled
    this.host.shares.check(statement.owners.at(-1))
    router.subscribers.checkRoomFor({ types: compiled.inputs, filter: statement.sql }, statement.owners)
    return compiled
  }

  /** Resolves once the part gets every event from now on, or with false if its state is not here. */
  async put(order: Order): Promise<boolean> {
    const outcome = await this.host.inTurn(async () => {
      const known = await this.claimFor(order)
      if (known && known.definition.part!.version >= order.role.version) return { query: undefined, live: undefined }
      const compiled = this.compiledFor(order)
      const start = await this.startOf(order, known, compiled)
      if (!start) return undefined
      const query = await this.define(order, known, compiled, start)
      return { query, ...(await query.start(!known)) }
    })
    await outcome?.live
    await outcome?.query?.commit()
    return outcome !== undefined
  }

  /** Stops the part's time, and returns the stamp up to which its readers may have been told of all results. */
  hold(order: Order): Promise<number> {
    const { router, log } = this.host.context
    return this.host.inTurn(async () => {
      const known = await this.claimFor(order)
      if (!known) {
        const standing = newStanding()
        if (router.directory.own.offers(order.role.name)) standing.horizon = { stamp: log.now() }
        const role = { ...order.role, generation: NO_GENERATION, isFrozen: true }
        await this.define({ ...order, role }, known, this.compiledFor(order), { standing, queries: [], startedAt: 0 })
        return standing.horizon.stamp
      }
      const { version } = order.role
      if (known.definition.part!.version > version) throw overtaken()
      await known.define({ ...known.definition, part: { ...known.definition.part!, version } })
      return known.holdAt()
    })
  }

  /** Lets the part run on to `stamp`, as far as it can, and then stops it until its keeper orders otherwise. */
  async freeze({ stamp, ...address }: Address & { stamp: number }): Promise<Cut> {
    await this.at(address).runTo(stamp)
    return this.host.inTurn(async () => {
      const query = this.at(address)
      await query.stop()
      const { queries, skipped = [], part } = query.definition
      await query.define({ ...query.definition, part: { ...part!, isFrozen: true } })
      return { standing: query.standing, queries, skipped, shares: part!.shares }
    })
  }

  drop({ name, id, version }: Address): Promise<void> {
    return this.host.inTurn(async () => {
      const query = this.host.queries.get(name)
      const part = query?.definition.part
      if (part?.id === id && part.version <= version) await this.discard(query!)
    })
  }

  /** The part that takes part in the move of that version. */
  at({ name, id, version }: Address): HostedQuery {
    const query = this.host.queries.get(name)
    if (query?.definition.part?.id !== id || query.definition.part.version !== version) throw overtaken()
    return query
  }

  /** A placement may be a leaf's own work, and a part is stored, and readies the log, under the name that it gives. */
  private compiledFor(order: Order): Compiled {
    const compiled = this.check(order)
    if (compiled.name === order.statement.name && !compiled.table) return compiled
    throw new CovercastError(
      'refused',
      `The statement is not that of a ${queryClaim(order.statement.name)} with parts.`,
    )
  }

  /** The order's part, if it is here. One that is left from an earlier query of the name makes way. */
  private async claimFor({ role }: Order): Promise<HostedQuery | undefined> {
    const { router } = this.host.context
    const known = this.host.queries.get(role.name)
    if (!known || known.definition.part?.id === role.id) return known
    const [holder] = await router.claims.survey(queryClaim(role.name))
    if (!known.definition.part || holder?.name !== role.keeper) {
      throw new CovercastError(
        'conflict',
        `"${router.name}" runs another ${queryClaim(role.name)}; remove one of the two.`,
      )
    }
    await this.discard(known)
  }

  private async startOf(order: Order, known: HostedQuery | undefined, compiled: Compiled): Promise<Start | undefined> {
    const { store, log } = this.host.context
    const { role, statement } = order
    const latest = log.now() - order.ageMs
    const startedAt = Math.min(Math.max(statement.startedAt, latest - SKEW_MS), latest)
    const fresh = { standing: newStanding(), queries: statement.queries, startedAt }
    if (!known) return { begin: fresh, 'catch up': { ...fresh, since: startedAt }, report: undefined }[order.ifAbsent]
    if (known.definition.part!.generation === role.generation) return goingOn(known.definition, order)
    if (role.isLocal) {
      await known.stop()
      return { ...fresh, skipped: known.definition.skipped, standing: known.standingAfresh(compiled, statement.since) }
    }
    const staged = await getJson<Staged>(store, stagedKey(role.name))
    return staged?.generation === role.generation ? { ...staged.cut, startedAt } : undefined
  }

  private async define(
    order: Order,
    known: HostedQuery | undefined,
    compiled: Compiled,
    start: Start,
  ): Promise<HostedQuery> {
    const { context } = this.host
    const { name, sql, tables, owners, since = start.since } = order.statement
    const { standing, queries, skipped, startedAt } = start
    const asked = order.pausedFor === undefined ? undefined : { reason: order.pausedFor, onRequest: true }
    const paused = start.paused ?? asked
    const definition = {
      name,
      sql,
      tables,
      owners,
      since,
      queries,
      skipped,
      startedAt,
      paused,
      claimedAt: 0,
      part: order.role,
    }
    const query = known ?? new HostedQuery(definition, compiled, newStanding(), context)
    const before = known?.definition
    if (standing || paused || sql !== query.definition.sql) await query.stop()
    try {
      const changes: Change[] = await stateRemovals(context.store, name, order.role.generation)
      changes.push([stagedKey(name), undefined])
      if (standing) changes.push(jsonChange(standingKey(name), standing))
      if (!known) this.host.types.reserve(resultTypesOf(name), owners.at(-1))
      await query.define(definition, changes)
    } catch (error) {
      if (!known) this.host.types.giveBack(resultTypesOf(name))
      await known?.start()
      throw error
    }
    query.standing = standing ?? query.standing
    query.compiled = compiled
    query.release()
    if (before) this.host.count(before, -1)
    this.host.count(definition, 1)
    this.host.queries.set(name, query)
    if (!known) await announcePart(name, context.router)
    return query
  }

  private async discard(query: HostedQuery): Promise<void> {
    const { name } = query.definition
    await this.host.erase(query, [[stagedKey(name), undefined]])
    await this.host.context.router.claims.release(partClaim(name))
  }
}

/** Queries that read the results must wait for this log before it has any, or the other parts would move their time on. */
export async function announcePart(name: string, router: QueryHost['context']['router']): Promise<void> {
  const introduced = router.introductions.advertise(name)
  router.claims.share(partClaim(name))
  await introduced
}

/** A part's own pause ends when the query is resumed, or changed. */
function goingOn(definition: Definition, order: Order): Start {
  const { queries, startedAt, paused, part, sql } = definition
  const isResumed = part!.resumes !== order.role.resumes
  const stands = !isResumed && !paused?.onRequest && sql === order.statement.sql
  const skipped = isResumed ? skippedAfter(definition) : definition.skipped
  return { queries, startedAt, skipped, paused: stands ? paused : undefined }
}

export const overtaken = (): Error => new CovercastError('again', 'The query has changed meanwhile.')
