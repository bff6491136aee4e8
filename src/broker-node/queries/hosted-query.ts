import { explainPlan } from '../../cep/explain.js'
import { certainReads } from '../../cep/field-check.js'
import type { AlertStanding } from '../../cep/operator.js'
import { Block } from '../../protocol/block.js'
import { giveWay, sleep } from '../../protocol/clock.js'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import type { FoundGap, Gap } from '../../protocol/position.js'
import type { QueryDetails, QueryInfo } from '../../protocol/queries.js'
import type { Horizon } from '../../protocol/record.js'
import type { Change, Store } from '../../storage/store.js'
import { jsonChange } from '../../storage/stored-json.js'
import { Alarm } from './alarm.js'
import type { Compiled } from './compile.js'
import type { ForgottenLogs } from './forgotten-logs.js'
import { HeapGuess } from './heap-guard.js'
import { sharedStampOf } from './horizon.js'
import { newQueriesAt, withBookmarksFor } from './inputs-from-queries.js'
import { type RunningContext, RunningQuery } from './running-query.js'
import type { Scheduler, Task } from './scheduler.js'
import {
  type Bookmark,
  DEFINITIONS,
  type Definition,
  newStanding,
  type Pause,
  readState,
  type Standing,
  standingKey,
} from './stored.js'
import { resetTable } from './tables/table-log.js'

const RETRY_MS = 1000
/** A part that is to stop at a stamp stops short of it if it gets no nearer for this long. */
const HEADWAY_MS = 3000
const LOOK_MS = 5

export interface HostContext extends Omit<RunningContext, 'wake' | 'fed'> {
  readonly store: Store
  readonly scheduler: Scheduler
  readonly forgotten: ForgottenLogs
  /** Runs changes to queries one at a time. */
  inTurn<Value>(change: () => Promise<Value>): Promise<Value>
  fault(error: unknown): void
}

function gapReason([{ source, type, from, to, reason }]: [Gap, ...Gap[]]): string {
  const events = `${type === undefined ? 'events' : `"${type}" events`} at positions ${from} to ${to}`
  return `${events} of the log of "${source}" are gone (${reason}); resume the query to go on without them`
}

/** A query that lives at this broker, running or paused. What is in memory can always be dropped and loaded again from the store. */
export class HostedQuery implements Task {
  private running: RunningQuery | undefined
  /** Set while its state is being loaded. */
  private loading: AbortController | undefined
  private committing: Promise<boolean> | undefined
  /** Why its last commit failed, until one succeeds. */
  private trouble: string | undefined
  /** While an input waits to be followed as a query's results, reading on would let time pass those. */
  private inputChanges = 0
  private readonly retry: Alarm
  private readonly heapGuess = new HeapGuess()

  constructor(
    public definition: Definition,
    /** Undefined if the statement no longer compiles, as when a user's function has gone. */
    public compiled: Compiled | undefined,
    /** As last stored. */
    public standing: Standing,
    private readonly context: HostContext,
  ) {
    this.retry = new Alarm(context.router.clock, () => this.later(() => this.start()))
  }

  get unsaved(): Task['unsaved'] {
    const { running } = this
    if (running?.results.count) return running.results.isFull ? 'full' : 'results'
    return running?.hasWorked ? 'state' : 'nothing'
  }

  get info(): QueryInfo {
    const { name, paused, owners, part } = this.definition
    const { rowsIn, rowsOut, rowsRejected, stateKeys, stateBytes } = this.running?.counts ?? this.standing
    const { inputs = [], table } = this.compiled ?? {}
    return {
      ...{ name, inputs, table, rowsIn, rowsOut, rowsRejected, stateKeys, stateBytes },
      kind: table ? 'table' : 'query',
      host: this.context.router.name,
      partOf: part?.id,
      owners: owners.map(({ id, name }) => ({ id, name })),
      state: paused ? 'paused' : 'running',
      reason: paused?.reason ?? this.trouble,
      waitingFor: this.running?.waitingFor ?? [],
    }
  }

  get heapBytes(): number {
    const { running, standing, heapGuess } = this
    if (!running) return this.loading ? heapGuess.of(standing.stateBytes, 0) : 0
    return heapGuess.of(running.query.savedBytes, running.counts.rowsIn - standing.rowsIn)
  }

  get details(): QueryDetails {
    const plan = this.compiled?.plan
    const reads = certainReads(plan?.inputReads ?? [])
    return { ...this.info, sql: this.definition.sql, plan: plan ? explainPlan(plan) : '', reads }
  }

  alerts(): Iterable<AlertStanding> {
    return this.running?.query.alerts() ?? []
  }

  /** How far its results are all in the log. Asking makes it find out more. */
  horizon(): Horizon {
    const { running } = this
    running?.want(this.context.log.now())
    if (!running || this.committing || running.results.count > 0) return this.standing.horizon
    return running.horizon
  }

  /** The stamp up to which its results are all in the log, waiting no more than `max_wait` for a lagging log. */
  resultsThrough(): number {
    return sharedStampOf(this.horizon())
  }

  /** Loads its state and subscribes. `live` resolves once it gets every event from now on. */
  async start(isNew = false): Promise<{ live?: Promise<unknown> }> {
    const { definition, compiled, context } = this
    if (this.running || definition.paused || definition.part?.isFrozen || !compiled) return {}
    try {
      const ended = definition.owners.map((owner) => context.gatekeeper?.refusalOf(owner)).find(Boolean)
      if (ended) throw ended
      if (this.standing.rowsIn === 0) await resetTable(context.log, definition.name, compiled.table !== undefined)
      if (this.isInForgottenLog) await this.leaveForgottenLogs()
      const wake = () => context.scheduler.wake(this)
      const { fed } = context.scheduler
      const running = new RunningQuery(compiled, definition, this.standing, { wake, fed, ...context })
      if (!isNew) await this.load(running)
      if (this.isInForgottenLog) return await this.start(isNew)
      this.running = running
      running.open(isNew ? undefined : Math.max(0, context.log.now() - definition.startedAt))
      for (const broker of context.router.directory.routes.keys()) this.noticeQueriesAt(broker)
      return { live: running.live }
    } catch (error) {
      this.drop()
      await this.pause({ reason: messageOf(error) })
      return {}
    }
  }

  private get isInForgottenLog(): boolean {
    return this.standing.bookmarks.some(this.context.forgotten.holds)
  }

  private async leaveForgottenLogs(): Promise<void> {
    const { forgotten, log, system } = this.context
    const { bookmarks } = this.standing
    const gaps = bookmarks.flatMap((bookmark) => forgotten.gapAfter(bookmark) ?? [])
    const standing = { ...this.standing, bookmarks: bookmarks.filter((bookmark) => !forgotten.holds(bookmark)) }
    for (const gap of gaps) system.gap(gap)
    await log.append(Block.empty, [jsonChange(standingKey(this.definition.name), standing)])
    this.standing = standing
  }

  /** A large state takes seconds to load, and routing cannot wait so long. */
  private async load({ query }: RunningQuery): Promise<void> {
    const { store, router } = this.context
    this.loading = new AbortController()
    const { signal } = this.loading
    const betweenSteps = () => giveWay(router.clock).then(() => signal.throwIfAborted())
    try {
      for (const _ of query.load(await readState(store, this.definition, betweenSteps))) await betweenSteps()
    } finally {
      this.loading = undefined
    }
  }

  /** Leaves memory at once, and pauses. A commit would take yet more. */
  evict(reason: string): void {
    if (this.running) this.fail({ reason })
    else this.loading?.abort(new CovercastError('limit', reason))
  }

  /** Stores what it has done, and leaves memory. */
  async stop(): Promise<void> {
    await this.committing
    const committed = this.commit()
    this.drop()
    await committed
    this.retry.cancel()
  }

  async pause(paused: Pause): Promise<void> {
    await this.stop()
    await this.define({ ...this.definition, paused }).catch((error) => {
      // It is not paused, and so must run again.
      this.retry.ringBy(this.context.router.clock.monotonic() + RETRY_MS)
      throw error
    })
    if (!paused.onRequest) this.context.system.queryPaused(this.definition.name, paused.reason)
  }

  async define(definition: Definition, changes: Change[] = []): Promise<void> {
    await this.context.log.append(Block.empty, [...changes, jsonChange(DEFINITIONS + definition.name, definition)])
    this.definition = definition
  }

  /** For a statement that replaces its own. It goes on from the same place, except in what it reads from the past. */
  standingAfresh({ tables }: Compiled, since: number | undefined): Standing {
    const goesOn = ({ results }: Bookmark) => since === undefined && !tables.some(([table]) => table === results)
    return { ...newStanding(), bookmarks: this.standing.bookmarks.filter(goesOn) }
  }

  /** Stops its time where it is, and returns that stamp. */
  holdAt(): number {
    const stamp = this.running?.horizon.stamp ?? this.standing.horizon.stamp
    this.running?.limitTo(stamp)
    return stamp
  }

  /** Lets its time go on as far as `stamp`, and resolves when it is there or is getting no nearer. */
  async runTo(stamp: number): Promise<void> {
    const { running } = this
    const { clock } = this.context.router
    running?.limitTo(stamp)
    let [reached, reachedAtMs] = [-Infinity, clock.monotonic()]
    while (running && running === this.running && clock.monotonic() - reachedAtMs < HEADWAY_MS) {
      const now = running.horizon.stamp
      if (now >= stamp) return
      if (now > reached) [reached, reachedAtMs] = [now, clock.monotonic()]
      running.want(Math.max(stamp, this.context.log.now()))
      await sleep(clock, LOOK_MS)
    }
  }

  release(): void {
    this.running?.limitTo(Infinity)
  }

  routeChanged(name: string): void {
    this.running?.routeChanged(name)
    this.noticeQueriesAt(name)
  }

  private noticeQueriesAt(broker: string): void {
    if (newQueriesAt(broker, this, this.context.router.directory).length === 0) return
    this.inputChanges++
    this.later(() =>
      this.followQueriesAt(broker).finally(() => {
        this.inputChanges--
        this.context.scheduler.wake(this)
      }),
    )
  }

  private async followQueriesAt(broker: string): Promise<void> {
    const { directory } = this.context.router
    const types = newQueriesAt(broker, this, directory)
    if (types.length === 0) return
    await this.stop()
    const { definition, standing } = this
    const split = { ...standing, bookmarks: withBookmarksFor(types, standing.bookmarks, directory) }
    const queries = [...definition.queries, ...types]
    await this.define({ ...definition, queries }, [jsonChange(standingKey(definition.name), split)])
    this.standing = split
    await this.start()
  }

  /** Has its places stored if they have moved, though no event was for it. */
  refresh(): void {
    if (this.running?.hasMovedFrom(this.standing)) this.context.scheduler.commitSoon(this)
  }

  /** Where that log ended is about to be stored. After a crash, an older place beside it would read as a gap. */
  logEnded(name: string): void {
    const isInIt = this.standing.bookmarks.some(({ log }) => log === name)
    if (isInIt && this.running?.hasMovedFrom(this.standing)) this.context.scheduler.commitNow(this)
  }

  prepareCommit(): boolean {
    try {
      return this.running?.prepareCheckpoint() ?? false
    } catch (error) {
      this.fail({ reason: messageOf(error) })
      return false
    }
  }

  work(untilMs: number): boolean {
    if (this.inputChanges > 0) return false
    try {
      const stop = this.running?.work(untilMs)
      if (!Array.isArray(stop)) return stop === 'busy'
      // From an earlier place the gap may be wider than the one that it would name.
      this.fail({ reason: gapReason(stop as [FoundGap]), gaps: stop }, this.commit())
    } catch (error) {
      this.fail({ reason: messageOf(error) })
    }
    return false
  }

  /** Resolves with whether all that it has done is stored. */
  commit(): Promise<boolean> {
    const { running } = this
    if (!running) return this.committing ?? Promise.resolve(true)
    try {
      const { block, changes, standing } = running.checkpoint()
      this.heapGuess.saved(running.query.savedBytes, standing.rowsIn)
      const committing: Promise<boolean> = this.context.log.append(block, changes).then(
        () => this.committed(committing, standing),
        (error) => this.commitFailed(committing, error),
      )
      this.committing = committing
      return committing
    } catch (error) {
      this.fail({ reason: messageOf(error) })
      return Promise.resolve(this.committing).then(() => false)
    }
  }

  private committed(commit: Promise<boolean>, standing: Standing): true {
    if (this.committing === commit) this.committing = undefined
    const { meters } = this.context.system
    meters.queryRowsIn += standing.rowsIn - this.standing.rowsIn
    meters.queryRowsOut += standing.rowsOut - this.standing.rowsOut
    this.standing = standing
    this.trouble = undefined
    return true
  }

  /** Memory is now ahead of the store, so the query goes back to what is stored. */
  private commitFailed(commit: Promise<boolean>, error: unknown): false {
    if (this.committing === commit) this.committing = undefined
    this.trouble = messageOf(error)
    this.drop()
    this.retry.ringBy(this.context.router.clock.monotonic() + RETRY_MS)
    return false
  }

  /** What has not been stored is dropped, and is done again if the query resumes. It pauses only `ifStored`. */
  private fail(paused: Pause, ifStored?: Promise<boolean>): void {
    const { definition } = this
    this.drop()
    this.trouble = paused.reason
    this.later(async () => {
      if ((await ifStored) === false || this.definition !== definition || !this.compiled) return
      await this.pause(paused)
      this.trouble = undefined
    })
  }

  private later(change: () => Promise<unknown>): void {
    this.context.inTurn(change).catch((error) => {
      this.context.fault(error)
      this.retry.ringBy(this.context.router.clock.monotonic() + RETRY_MS)
    })
  }

  private drop(): void {
    this.running?.close()
    this.running = undefined
  }
}
