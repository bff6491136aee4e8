import { type Functions, type UserFunctions, userFunctions } from '../../cep/functions.js'
import { Block } from '../../protocol/block.js'
import { type Clock, every, within } from '../../protocol/clock.js'
import { deferred } from '../../protocol/deferred.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { Askers } from '../../protocol/principal.js'
import { claimedQuery, queryClaim } from '../../protocol/queries.js'
import { Shares } from '../../protocol/shares.js'
import { Turns } from '../../protocol/turns.js'
import type { Router } from '../../routing/router.js'
import { checkOwns } from '../../security/access.js'
import type { Log } from '../../storage/log.js'
import type { Change, Store } from '../../storage/store.js'
import { getJson, scanJson } from '../../storage/stored-json.js'
import type { Gatekeeper } from '../admission/gatekeeper.js'
import type { HeldTypes } from '../publishing/held-names.js'
import type { SystemEvents } from '../system-events.js'
import { type Compiled, compile } from './compile.js'
import { ForgottenLogs } from './forgotten-logs.js'
import { guardHeap, type Heap } from './heap-guard.js'
import { type HostContext, HostedQuery } from './hosted-query.js'
import { ProgressAsker } from './inputs/progress.js'
import { checkMayName, conflictReason, ownerOfType, resultTypesOf } from './naming.js'
import { queriesToStop } from './owners.js'
import { Evacuation } from './placement/evacuation.js'
import { announcePart } from './placement/parts.js'
import { Placements } from './placement/placements.js'
import { RouteNews } from './route-news.js'
import { Scheduler } from './scheduler.js'
import { offerQueryServices } from './services.js'
import {
  DEFINITIONS,
  type Definition,
  newStanding,
  type Standing,
  skippedAfter,
  standingKey,
  stateRemovals,
} from './stored.js'
import { resetTable } from './tables/table-log.js'
import { offerTableReads } from './tables/table-reads.js'

/** After a start, links get this long to come up before their logs count as cut off. */
const GRACE_MS = 5000
/** A start waits this long for queries to load their state. Then the broker routes while they go on. */
const LOADING_MS = 1000
/** A larger state would not be loaded by then, so it is not waited for. */
const AWAITED_STATE_BYTES = 16 * 1024 * 1024
const REFRESH_MS = 10_000
const QUERIES_LIMIT = 10_000

export interface QueryHostOptions {
  readonly router: Router
  readonly log: Log
  readonly store: Store
  readonly clock: Clock
  readonly types: HeldTypes
  readonly functions?: Functions
  /** Resolves once the broker has heard from the network which names are taken. */
  readonly joined: Promise<void>
  readonly system: SystemEvents
  readonly gatekeeper?: Gatekeeper
  readonly heap?: Heap
  readonly isLeaf?: boolean
  /** It is drained for as long as it runs. */
  readonly isLeaving?: boolean
}

/** The queries, tables and parts of queries that run at this broker. */
export class QueryHost {
  readonly queries = new Map<string, HostedQuery>()
  readonly context: HostContext
  readonly placements: Placements
  readonly evacuation: Evacuation
  readonly functions: UserFunctions
  readonly types: HeldTypes
  readonly shares = new Shares(QUERIES_LIMIT, `${QUERIES_LIMIT} queries at one broker`)
  private stopRefreshing = () => {}
  private stopGuarding = () => {}
  private readonly turns = new Turns()
  isClosed = false

  static async open(options: QueryHostOptions): Promise<QueryHost> {
    const host = new QueryHost(options)
    await host.context.forgotten.load(options.store)
    for await (const [, definition] of scanJson<Definition>(options.store, DEFINITIONS)) await host.load(definition)
    if (options.heap) host.stopGuarding = guardHeap(options.heap, host.queries)
    await within(options.clock, LOADING_MS, host.startAll())
    await host.placements.open(options.joined)
    await host.evacuation.open(options.isLeaving)
    host.stopRefreshing = every(options.clock, REFRESH_MS, () => {
      for (const query of host.queries.values()) query.refresh()
      host.holdToGrants()
    })
    options.gatekeeper?.onChange(() => host.holdToGrants())
    offerQueryServices(host, options.router, options.joined)
    offerTableReads(host, options)
    return host
  }

  private constructor({
    router,
    log,
    store,
    clock,
    functions,
    system,
    gatekeeper,
    types,
    isLeaf = false,
  }: QueryHostOptions) {
    this.types = types
    const fault = (error: unknown) => system.warn(`A query could not be changed: ${messageOf(error)}`)
    this.functions = userFunctions(functions)
    this.context = {
      ...{ router, log, store, system, fault, gatekeeper },
      forgotten: new ForgottenLogs(log),
      asker: new ProgressAsker(router),
      scheduler: new Scheduler(clock, () => log.pendingBytes > 0),
      graceUntilMs: clock.monotonic() + GRACE_MS,
      inTurn: (change) => this.inTurn(change),
    }
    this.placements = new Placements(this, isLeaf)
    this.evacuation = new Evacuation(this.placements)
    router.heldBack = (types) =>
      types.flatMap((type) => (this.queries.has(type) ? [[type, this.horizonOf(this.queries.get(type)!)]] : []))
    const news = new RouteNews(router)
    router.onRoute.add((name) => {
      const route = router.directory.routes.get(name)
      if (route?.reachable) this.context.forgotten.found(route.logId).catch(fault)
      for (const query of news.concerned(name) ?? this.queries.keys()) this.queries.get(query)?.routeChanged(name)
    })
    const logEnded = (name: string): void => {
      for (const query of this.queries.values()) query.logEnded(name)
    }
    router.onReplace.add(logEnded)
    router.onForget.add(logEnded)
    router.onForget.add((name, end) => {
      const bookmarks = [...this.queries.values()].flatMap(({ standing }) => standing.bookmarks)
      if (this.queries.size > 0) this.context.forgotten.add(name, end, bookmarks).catch(fault)
    })
    router.claims.onConflict.add((claim, holder) => void this.yieldTo(holder, claimedQuery(claim)).catch(fault))
  }

  pause(name: string): Promise<void> {
    return this.inTurn(async () => {
      const query = this.named(name)
      if (!query.definition.paused) await query.pause({ reason: 'paused on request', onRequest: true })
    })
  }

  async resume(name: string): Promise<void> {
    const { router } = this.context
    const { live } = await this.inTurn(async () => {
      const query = this.named(name)
      const { paused, ...definition } = query.definition
      if (!paused) return { live: undefined }
      const holder = (await router.claims.survey(queryClaim(name)))[0]?.name ?? router.name
      if (holder !== router.name) throw new CovercastError('conflict', conflictReason(name, holder))
      query.compiled ??= compile(definition.sql, definition.tables, this.functions)
      await query.define({ ...definition, skipped: skippedAfter(query.definition) })
      return query.start()
    })
    await live
  }

  remove(name: string): Promise<void> {
    const { router, log } = this.context
    return this.inTurn(async () => {
      const query = this.named(name)
      await this.erase(query).catch(async (error) => {
        await query.start()
        throw error
      })
      await resetTable(log, name, false).finally(() => router.claims.release(queryClaim(name)))
    })
  }

  /** Stops a query or a part, and takes it out of the store, with `changes`, and out of this broker. Call it in turn. */
  async erase(query: HostedQuery, changes: Change[] = []): Promise<void> {
    const { log, store } = this.context
    const { name } = query.definition
    await query.stop()
    const state = await stateRemovals(store, name)
    await log.append(Block.empty, [
      ...state,
      ...changes,
      [DEFINITIONS + name, undefined],
      [standingKey(name), undefined],
    ])
    query.compiled = undefined
    this.queries.delete(name)
    this.count(query.definition, -1)
    this.types.giveBack(resultTypesOf(name))
  }

  hasWhole(name: string): boolean {
    return this.queries.has(name) && !this.queries.get(name)!.definition.part
  }

  named(name: string): HostedQuery {
    const query = this.queries.get(name)
    if (!query || query.definition.part)
      throw new CovercastError('not_found', `There is no ${queryClaim(name)} in this network.`)
    return query
  }

  owned(name: string, askers: Askers): HostedQuery {
    checkMayName(name, askers)
    const query = this.named(name)
    checkOwns(askers, query.definition.owners, `the ${queryClaim(name)}`)
    return query
  }

  /** Stores what the queries have done. */
  async stop(): Promise<void> {
    this.isClosed = true
    this.stopRefreshing()
    this.stopGuarding()
    this.placements.close()
    this.context.scheduler.close()
    this.context.asker.close()
    await this.turns.settled()
    await Promise.all([...this.queries.values()].map((query) => query.stop()))
  }

  private horizonOf(query: HostedQuery): object {
    const { name, owners } = query.definition
    return { ...query.horizon(), owner: ownerOfType(name, owners, this.types) }
  }

  private startAll(): Promise<void> {
    const smallestFirst = [...this.queries.values()].sort((a, b) => a.standing.stateBytes - b.standing.stateBytes)
    const largeOnesLeft = deferred()
    const started = this.inTurn(async () => {
      for (const query of smallestFirst) {
        if (query.standing.stateBytes > AWAITED_STATE_BYTES) largeOnesLeft.resolve()
        if (!this.isClosed) await query.start()
      }
    })
    return Promise.race([started, largeOnesLeft.promise])
  }

  private holdToGrants(): void {
    const { gatekeeper, fault } = this.context
    if (!gatekeeper || this.isClosed) return
    this.inTurn(async () => {
      for (const [query, reason] of queriesToStop(this.queries.values(), gatekeeper)) await query.pause({ reason })
    }).catch(fault)
  }

  inTurn<Value>(change: () => Promise<Value>): Promise<Value> {
    if (this.isClosed) return Promise.reject(new CovercastError('closed', 'The broker is stopping'))
    return this.turns.take(change)
  }

  private async load(definition: Definition): Promise<void> {
    const { name, sql, tables, claimedAt } = definition
    const standing = (await getJson<Standing>(this.context.store, standingKey(name))) ?? newStanding()
    const query = new HostedQuery(definition, undefined, standing, this.context)
    try {
      query.compiled = compile(sql, tables, this.functions)
    } catch (error) {
      // Not stored: once the cause is mended, the next start runs it again.
      query.definition = { paused: { reason: messageOf(error) }, ...definition }
    }
    this.queries.set(name, query)
    this.count(definition, 1)
    if (definition.part) void announcePart(name, this.context.router)
    else {
      this.context.router.claims.hold(queryClaim(name), claimedAt)
      void this.context.router.introductions.advertise(name)
    }
  }

  compiledIfAble({ sql, tables }: Pick<Definition, 'sql' | 'tables'>): Compiled | undefined {
    try {
      return compile(sql, tables, this.functions)
    } catch {
      return undefined
    }
  }

  /** Resolves with the time from which the name is this broker's. */
  async claim(name: string): Promise<number> {
    const { router } = this.context
    const claim = queryClaim(name)
    const holder = await router.claims.acquire(claim)
    if (holder !== router.name) {
      if (!this.placements.isLeaf && !this.placements.brokers.isReachable(holder))
        throw new CovercastError('unreachable', `The ${claim} is at "${holder}", which cannot be reached at present.`)
      throw new CovercastError('conflict', `The ${claim} has just been created at "${holder}"; apply it again.`)
    }
    return router.claims.madeAt(claim)!
  }

  count({ owners }: Pick<Definition, 'owners'>, step: number): void {
    this.shares.count(owners.at(-1)?.id, step)
  }

  private async yieldTo(holder: string, name: string | undefined): Promise<void> {
    await this.inTurn(async () => {
      const query = name === undefined ? undefined : this.queries.get(name)
      if (query && !query.definition.paused && !query.definition.part)
        await query.pause({ reason: conflictReason(name!, holder) })
    })
  }
}
