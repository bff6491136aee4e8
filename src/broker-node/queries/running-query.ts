import { ANY_PART, brokerOf } from '../../cep/runtime/feeders.js'
import { LiveQuery } from '../../cep/runtime/live-query.js'
import type { Block } from '../../protocol/block.js'
import type { QueryInfo } from '../../protocol/queries.js'
import type { Cause, Horizon } from '../../protocol/record.js'
import type { Router } from '../../routing/router.js'
import type { Log } from '../../storage/log.js'
import type { Change } from '../../storage/store.js'
import { jsonChange } from '../../storage/stored-json.js'
import type { Gatekeeper } from '../admission/gatekeeper.js'
import type { SystemEvents } from '../system-events.js'
import { Alarm } from './alarm.js'
import type { Compiled } from './compile.js'
import { horizonOf, SHARED } from './horizon.js'
import type { InputLog } from './inputs/input-log.js'
import { type Intake, intakesOf } from './inputs/intake.js'
import { Merge, type Stop } from './inputs/merge.js'
import type { ProgressAsker } from './inputs/progress.js'
import { QuestionBudget } from './inputs/question-budget.js'
import { resultCheck } from './owners.js'
import { Results } from './results.js'
import { type Definition, type Standing, standingKey, statePrefix } from './stored.js'

/** A log that keeps the merge waiting for this long is treated as cut off. */
const PATIENCE_MS = 2000
/** A log that is this close behind is waited for again: on its own it would never quite catch up. */
const REJOIN_MS = 500
const KEYS_PER_SLICE = 1000

export interface RunningContext {
  readonly router: Router
  readonly log: Log
  readonly system: SystemEvents
  readonly asker: ProgressAsker
  readonly gatekeeper: Gatekeeper | undefined
  /** Until then the broker has only just started, and a log out of reach is still expected. */
  readonly graceUntilMs: number
  wake(): void
  fed(isPilingUp: boolean): void
}

/** A query's results, changed state and place in its inputs. They are stored together or not at all. */
export interface Checkpoint {
  readonly block: Block
  readonly changes: Change[]
  readonly standing: Standing
}

/** A query while it is in memory: subscribed to its inputs, and waiting for events, progress or a deadline. */
export class RunningQuery {
  readonly results: Results
  /** Resolves when it gets every event from now on. */
  readonly live: Promise<unknown>
  readonly query: LiveQuery
  private readonly merge: Merge
  private readonly intakes: Intake[]
  /** The stamp that a query which reads this one's results is waiting for. */
  private wantedStamp = 0
  private readonly alarm: Alarm
  private readonly budget = new QuestionBudget()
  private readonly startedAt: number
  private readonly statePrefix: string
  /** Its keys may pass to other brokers. */
  private readonly isMovable: boolean

  constructor(
    readonly compiled: Compiled,
    definition: Definition,
    private readonly standing: Standing,
    private readonly context: RunningContext,
  ) {
    const { name, plan } = compiled
    this.startedAt = definition.startedAt
    this.statePrefix = statePrefix(definition)
    this.isMovable = definition.part?.isLocal === false
    this.alarm = new Alarm(context.router.clock, this.wake)
    this.results = new Results(
      name,
      () => this.causeOfResult(),
      context.system.meters.rejectedRows,
      resultCheck(name, definition.owners, context.gatekeeper),
    )
    this.query = new LiveQuery(plan, this.results)
    this.query.now = standing.horizon.stamp
    const unsettled = new Map(standing.horizon.lagging?.filter(([feeder]) => feeder !== SHARED))
    this.merge = new Merge(this.query, unsettled, context.router.clock, () => this.results.isFull)
    this.intakes = intakesOf(compiled, definition, context.router, {
      wake: context.wake,
      fed: context.fed,
      passed: (gap) => context.system.gap(gap),
      localStamp: () => context.log.now(),
    })
    this.live = Promise.all(this.intakes.map(({ live }) => live))
  }

  private readonly wake = (): void => this.context.wake()

  get hasWorked(): boolean {
    return this.merge.hasWorked
  }

  get horizon(): Horizon {
    return horizonOf(this.query.now, this.merge.unsettled, this.compiled.plan.options.maxWaitMs)
  }

  get counts(): Pick<Standing, 'rowsIn' | 'rowsOut' | 'rowsRejected' | 'stateKeys' | 'stateBytes'> {
    const { standing, results } = this
    const { keys, bytes } = this.query.size
    return {
      rowsIn: standing.rowsIn + this.merge.rowsIn,
      rowsOut: standing.rowsOut + results.rowsOut,
      rowsRejected: standing.rowsRejected + results.rowsRejected,
      stateKeys: keys,
      stateBytes: bytes,
    }
  }

  get waitingFor(): QueryInfo['waitingFor'] {
    const now = this.context.log.now()
    const behind = new Map<string, number>()
    for (const log of this.logs()) {
      if (!this.isReachable(log.name) || log.wait || this.merge.lagging.has(log.id)) behind.set(log.name, log.progress)
      for (const [feeder, stamp] of log.upstreamLagging ?? [])
        if (feeder !== SHARED) behind.set(brokerOf(feeder), stamp)
    }
    behind.delete(SHARED)
    return [...behind].map(([broker, stamp]) => {
      return { broker, up: this.isReachable(broker), behindMs: Math.max(0, now - Math.max(stamp, this.startedAt)) }
    })
  }

  /** `ageMs` is for how long the query has existed; undefined for one that starts now. */
  open(ageMs: number | undefined): void {
    for (const intake of this.intakes) intake.open(this.standing.bookmarks, ageMs)
  }

  close(): void {
    this.alarm.cancel()
    for (const intake of this.intakes) intake.close()
  }

  routeChanged(name: string): void {
    for (const intake of this.intakes) intake.routeChanged(name)
  }

  /** Someone waits to hear that there are no more results up to `stamp`. */
  want(stamp: number): void {
    this.wantedStamp = stamp
    this.wake()
  }

  /** Its time goes no further than `stamp`. */
  limitTo(stamp: number): void {
    this.merge.ceiling = stamp
    this.wake()
  }

  /** Works until there is nothing to do, or until `untilMs`. */
  work(untilMs: number): Stop {
    if (this.intakes.some(({ state, partFinder }) => state !== 'active' || partFinder?.isAsking)) return 'waiting'
    const { router, log } = this.context
    const logs = this.logs()
    const full = logs.filter((input) => !input.hasRoomForBacklog)
    for (const input of logs) this.review(input, logs.length === 1)
    const stop = this.merge.run(logs, log.now(), untilMs)
    if (full.some((input) => input.hasRoomForBacklog)) for (const intake of this.intakes) router.resume(intake)
    if (stop === 'waiting') this.waitFor(logs)
    return stop
  }

  /** Does a slice of the work of a checkpoint. True if more may remain. */
  prepareCheckpoint(): boolean {
    return this.query.prepareSave(KEYS_PER_SLICE)
  }

  /** Throws if the state is past its limit. */
  checkpoint(): Checkpoint {
    const { name } = this.compiled
    const prefix = this.statePrefix
    const changes = this.query.save().map(([record, bytes]): Change => [prefix + record, bytes])
    const bookmarks = this.intakes.flatMap((intake) => intake.bookmarks())
    const standing = Object.assign(this.counts, { bookmarks, horizon: this.horizon })
    changes.push(jsonChange(standingKey(name), standing))
    this.merge.hasWorked = false
    return { block: this.results.take(), changes, standing }
  }

  /** Whether its places differ from those in `stored`. */
  hasMovedFrom(stored: Standing): boolean {
    const places = (bookmarks: Standing['bookmarks']) => JSON.stringify(bookmarks.map(({ place }) => place))
    return places(this.intakes.flatMap((intake) => intake.bookmarks())) !== places(stored.bookmarks)
  }

  private causeOfResult(): Cause {
    const { stamp, feeders } = this.query.cause
    const cause: Cause = this.horizon
    if (stamp < cause.stamp) cause.decided = stamp
    if (this.isMovable) cause.feeders = [...(feeders ?? [SHARED]), ANY_PART]
    else if (feeders) cause.feeders = [...feeders]
    return cause
  }

  private logs(): InputLog[] {
    const all: InputLog[] = []
    for (const { logs } of this.intakes) for (const log of logs.values()) if (this.matters(log)) all.push(log)
    return all
  }

  /** A broker that a query has left can be stopped without holding back those that read its results. */
  private matters(log: InputLog): boolean {
    return !log.isSpent || log.deliveries.length > 0 || this.isReachable(log.name)
  }

  private isReachable(name: string): boolean {
    return this.context.router.directory.routes.get(name)?.reachable ?? false
  }

  /** Decides whether the merge waits for a log. */
  private review(log: InputLog, isAlone: boolean): void {
    const nowMs = this.context.router.clock.monotonic()
    if (log.wait && log.progress >= log.wait.forStamp) {
      log.wait = undefined
      log.timesAsked = 0
    }
    const hasTimedOut = !isAlone && log.wait !== undefined && nowMs >= log.wait.sinceMs + PATIENCE_MS
    if (log.deliveries.length > 0 && log.isAwaited) return
    if (nowMs < this.context.graceUntilMs && log.place && log.givenUpAt < 0) return
    if (!this.isReachable(log.name) || (log.isAwaited && hasTimedOut)) {
      log.isAwaited = false
      // Logs whose clocks are behind another's would otherwise take turns to hold its events up.
      log.givenUpAt = Math.max(log.progress, log.givenUpAt, hasTimedOut ? log.wait!.forStamp - REJOIN_MS : 0)
      log.wait = undefined
    } else if (log.progress > log.givenUpAt && log.progress >= this.query.now - REJOIN_MS) log.isAwaited = true
  }

  /** Whether asking it would be a new question across a link. A wait that has begun is seen through, as patience is running. */
  private isRoutine({ name, wait, isInDoubt, isBeingAsked }: InputLog): boolean {
    return !wait && !isInDoubt && !isBeingAsked && name !== this.context.router.name && this.isReachable(name)
  }

  /** Asks the logs that stand in the way for progress, and sets an alarm for the next deadline. */
  private waitFor(logs: readonly InputLog[]): void {
    const { query, context } = this
    const nowMs = context.router.clock.monotonic()
    const localStamp = context.log.now()
    const awaited = logs.filter(({ isAwaited }) => isAwaited)
    // A log's clock may have been stepped since it was read, and a query's time is ahead of its host's if its inputs are.
    for (const log of awaited) log.offsetMs = Math.max(log.offsetMs, log.stamp - localStamp)
    const offsetMs = awaited.reduce((most, log) => Math.max(most, log.offsetMs), awaited.length > 0 ? -Infinity : 0)
    const dueInMs = query.nextDue - (localStamp + offsetMs)
    let needed = logs.reduce((least, log) => Math.min(least, log.nextStamp ?? Infinity), Infinity)
    if (dueInMs <= 0) needed = Math.min(needed, query.nextDue)
    // What is wanted is the present, which the logs' clocks may all put later, or all earlier, than this broker's.
    // A clock that the query's time has left behind has no say, or that time would stand until it had caught up.
    const abreast = awaited.filter((log) => localStamp + log.offsetMs >= query.now - REJOIN_MS)
    const leadMs = abreast.reduce((least, log) => Math.min(least, log.offsetMs), offsetMs)
    const wanted = this.wantedStamp + (leadMs > 0 ? leadMs : Math.min(offsetMs, 0))
    const isWanted = this.wantedStamp > 0 && wanted > query.now
    if (isWanted) needed = Math.min(needed, wanted)
    let alarmInMs = dueInMs > 0 ? dueInMs : Infinity
    const isUrgent = isWanted || logs.some((log) => !log.hasRoomForBacklog)
    const budgetInMs = this.budget.nextAtMs(nowMs, this.results.rowsOut) - nowMs
    let hasSpent = false
    for (const intake of this.intakes) {
      for (const log of intake.logs.values()) {
        const isNeeded = log.isAwaited && this.matters(log) && log.progress < needed && needed < Infinity
        const isBehind = this.merge.lagging.has(log.id) || log.upstreamLagging !== undefined
        if (!(isNeeded || isBehind || log.isInDoubt)) continue
        if (!isUrgent && this.isRoutine(log)) {
          const heldInMs = isBehind ? query.heldDue - (localStamp + log.offsetMs) : Infinity
          const askInMs = Math.min(budgetInMs, heldInMs > -REJOIN_MS ? heldInMs : Infinity)
          if (askInMs > 0) {
            alarmInMs = Math.min(alarmInMs, askInMs)
            continue
          }
          hasSpent ||= budgetInMs === 0
        }
        if (isNeeded) {
          log.wait ??= { forStamp: needed, sinceMs: nowMs }
          const patienceMs = Math.max(log.wait.sinceMs + PATIENCE_MS, context.graceUntilMs) - nowMs
          if (patienceMs > 0) alarmInMs = Math.min(alarmInMs, patienceMs)
        }
        if (this.isReachable(log.name)) context.asker.ask(intake, log, this.wake)
      }
    }
    if (hasSpent) this.budget.spend()
    this.alarm.ringBy(nowMs + alarmInMs)
  }
}
