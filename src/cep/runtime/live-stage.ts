import { formatTime } from '../../protocol/time.js'
import type { AlertStanding, Emit, KeyedOperator } from '../operator.js'
import { DEFAULT_LATENESS_MS, type QueryOptions } from '../options.js'
import { awaitedFeeders, upstreamDelayMs } from '../plan/delay.js'
import { isTimed, type KeyedInput, type KeyedNode } from '../plan/node.js'
import { DELETED, EARLY, makeRow, PARTIAL, REVISION, type Row } from '../row.js'
import { AwaitedResults } from './awaited-results.js'
import { decode, encode } from './encoding.js'
import { type Feeders, isShared, unionOf } from './feeders.js'
import { inTimeOrder } from './file-stage.js'
import { peek } from './queue.js'
import { type LiveKey, newKey, SavedKeys, type StateChange } from './saved-keys.js'
import {
  type Arrival,
  type Clock,
  type Effort,
  type Happening,
  moveClock,
  newClock,
  newTimeline,
  stampOf,
  Timekeeper,
} from './timeline.js'
import { Timers } from './timers.js'
import { keyReader, type Reject, type Stage, typesOf, unreadableTime } from './wiring.js'

/** A shorter silence is not worth a copy of the state, unless a window is at stake. */
const STALL_MS = 1000
const KEYS_PER_LOADING_STEP = 2000
const REVISION_IS_LATE = 'late: it revises a result that this query has already read'

/** What the stages of a live query share: where the row or deadline in hand stands, and which logs are behind. */
export interface Moment extends Effort {
  stamp: number
  feeders: Feeders
  /** Logs that are cut off or catching up, each with the stamp up to which it has been read. */
  lagging: ReadonlyMap<string, number>
  isEnding: boolean
}

/** Runs a keyed node over live input: each key has its own clock, which silence moves on and a lagging log holds. */
export class LiveStage implements Stage {
  private readonly keys = new Map<string, LiveKey>()
  /** Due by stamp. */
  private readonly timers = new Timers<LiveKey>()
  /** Due by event time: where keys share a clock, those that no log holds. */
  private readonly dataTimers = new Timers<LiveKey>()
  private readonly held = new Set<LiveKey>()
  /** Keys with nothing pending, oldest first, remembered so that a late row is known as late. */
  private readonly resting = new Set<LiveKey>()
  /** No held key is freed before the logs that hold it reach this stamp. */
  heldDue = Infinity
  private readonly timekeeper: Timekeeper
  readonly saved: SavedKeys
  // Each query's node has a hidden class of its own, so a crowd of queries is slow to read these from there.
  private readonly operator: KeyedOperator
  private readonly trailsBroker: boolean
  private readonly isTimed: boolean
  private readonly followsData: boolean
  private readonly hasSeveralTypes: boolean
  private readonly upstreamDelayMs: number
  private awaited: AwaitedResults<LiveKey> | undefined
  /** Tell the later stages that wait for this one's results what a key still owes. */
  private readonly reports: ((key: LiveKey) => void)[] = []
  private clock = newClock()
  private isClockSaved = true
  private serial = 0
  private isPastWait = false
  private collected: Row[] | undefined

  constructor(
    private readonly node: KeyedNode,
    private readonly name: string,
    private readonly options: QueryOptions,
    private readonly moment: Moment,
    private readonly emit: Emit,
    private readonly reject: Reject,
  ) {
    this.timekeeper = new Timekeeper(node, (row) => this.handOn(row), reject, moment)
    this.saved = new SavedKeys(node, `${name}/`)
    this.operator = node.operator
    this.trailsBroker = node.sharesClock === true && options.clock !== 'data'
    this.isTimed = isTimed(node)
    this.followsData = this.isTimed && (options.clock === 'data' || node.sharesClock === true)
    this.upstreamDelayMs = upstreamDelayMs(node, options.latenessMs ?? DEFAULT_LATENESS_MS)
    this.hasSeveralTypes = typesOf(node).length > 1
  }

  get activeKeys(): number {
    return this.keys.size - this.resting.size
  }

  /** The stamp at which `step` has something to do. */
  get nextDue(): number {
    return this.awaited ? Math.min(this.awaited.nextDue, this.timersDue) : this.timersDue
  }

  private get timersDue(): number {
    if (!this.followsData) return this.timers.firstDue
    const silentSince = this.options.clock === 'data' ? Infinity : this.clock.movedStamp
    return Math.min(this.timers.firstDue, stampOf(this.dataTimers.firstDue, this.clock, silentSince))
  }

  *alerts(): Generator<AlertStanding> {
    const { operator } = this
    if (operator.alertOf) for (const { timeline } of this.keys.values()) yield operator.alertOf(timeline.state)
  }

  /** A result is waited for until its key's clock is `max_wait` past its own bound, such as WITHIN, and the window that it is for. */
  awaitSlowResults(stages: readonly LiveStage[]): void {
    for (const { feeder, byEnd } of awaitedFeeders(this.node)) {
      this.awaited ??= new AwaitedResults()
      const { awaited } = this
      const waitMs = (feeder.delayMs ?? 0) + (this.node.delayMs ?? 0) + this.options.maxWaitMs
      awaited.waitMs = Math.max(awaited.waitMs, waitMs)
      const report = ({ timeline }: LiveKey) => {
        const nextRowMs = peek(timeline.pending)?.timeMs
        const timeMs = Math.min(feeder.operator.owedMs!(timeline.state, byEnd, nextRowMs), nextRowMs ?? Infinity)
        awaited.expect(timeline, timeMs, stampOf(timeMs + waitMs, timeline, timeline.lastStamp))
      }
      for (const stage of stages) if (stage.node === feeder) stage.reports.push(report)
    }
  }

  lane(input: number): Emit {
    const keyed = this.node.inputs[input]!
    const { time, key } = keyed
    const keyOf = keyReader(keyed)
    return (row) => {
      const arrival = this.arrivalOf(row, input, time)
      if (!arrival) return
      const text = keyOf(row)
      this.arrive(this.keys.get(text) ?? this.open(text, row, key), arrival)
    }
  }

  /** Does the one thing that is due first. */
  step(): void {
    const due = this.timersDue
    if (this.awaited && this.awaited.nextDue <= due) this.stopWaiting(this.awaited)
    else this.stepKey((due === this.timers.firstDue ? this.timers.first : this.dataTimers.first)!, due)
  }

  private stepKey(key: LiveKey, due: number): void {
    const wasDue = key.due
    const followedData = key.followsData
    this.schedule(key, true)
    if (key.due > wasDue || key.followsData !== followedData) return
    const { timeline } = key
    const clockMs = this.timekeeper.nextMs(timeline)
    const clockStamp = key.followsData ? due : stampOf(clockMs, timeline, timeline.lastStamp)
    const stamp = Math.min(clockStamp, heldStamp(key))
    if (
      stamp === clockStamp &&
      this.awaited?.holds(key, clockMs, timeline.baseMs - clockMs, Math.max(stamp, this.moment.stamp))
    ) {
      this.timersOf(key).set(key, Infinity)
      return
    }
    this.moment.stamp = stamp
    this.moment.feeders = key.feeders
    this.isPastWait = stamp > this.heldAt(key)
    if (stamp < clockStamp) this.happen(key, { release: true })
    else this.happen(key, { clockMs: this.timekeeper.goalMs(timeline, clockMs), mayGoBack: this.mayGoBack(key, stamp) })
    this.isPastWait = false
    this.schedule(key, true)
  }

  private stopWaiting(awaited: AwaitedResults<LiveKey>): void {
    const released = awaited.release(this.node.delayMs ?? Infinity)
    if ('deprived' in released) {
      for (const key of released.deprived) {
        key.timeline.isPartial = true
        this.saved.changed(key)
      }
    } else if (this.timekeeper.nextMs(released.freed.timeline) < Infinity) this.schedule(released.freed, true)
  }

  /** A lagging log has moved on, caught up or been retired. */
  laggingChanged(): void {
    this.heldDue = Infinity
    for (const key of this.held) this.schedule(key, true)
  }

  finish(): void {
    this.collected = []
    for (const key of this.keys.values()) this.timekeeper.finish(key.timeline, this.clock.greatestMs)
    for (const row of inTimeOrder(this.collected)) this.emit(row)
  }

  /** Drops resting keys that are older than `remember`, and then the oldest until the rest fit. */
  forget(now: number, limitBytes: number): void {
    for (const key of this.resting) {
      if (key.restingSince! + this.options.rememberMs > now && this.saved.restingBytes <= limitBytes) return
      this.drop(key)
    }
  }

  save(changes: StateChange[]): void {
    if (!this.isClockSaved) changes.push([this.name, encode(this.clock)])
    this.isClockSaved = true
    for (const change of this.saved.save()) changes.push(change)
  }

  /** Yields after each small part of the work. */
  *load(records: ReadonlyMap<string, Uint8Array>): Generator<void> {
    const clock = records.get(this.name)
    if (clock) this.clock = decode<Clock>(clock)
    const keys: LiveKey[] = []
    for (const key of this.saved.load(records)) if (!key || keys.push(key) % KEYS_PER_LOADING_STEP === 0) yield
    for (const key of keys.sort((a, b) => a.serial - b.serial)) {
      if ((this.keys.size + 1) % KEYS_PER_LOADING_STEP === 0) yield
      this.keys.set(key.text, key)
      this.serial = key.serial + 1
      if (key.restingSince === undefined) this.schedule(key, true)
    }
    const resting = keys.filter((key) => key.restingSince !== undefined)
    for (const key of resting.sort((a, b) => a.restingSince! - b.restingSince!)) this.resting.add(key)
  }

  private arrivalOf(row: Row, input: number, time: KeyedInput['time']): Arrival | undefined {
    const { stamp, isEnding } = this.moment
    if (row.marks & EARLY) return undefined
    if (typeof time === 'string') {
      if (row.marks & REVISION && !this.operator.takesRevisions) return this.refuse(row, REVISION_IS_LATE)
      return { row, input, timeMs: stamp, stamp, latenessMs: 0 }
    }
    if (row.marks & DELETED) return undefined
    if (row.marks & REVISION) return this.refuse(row, REVISION_IS_LATE)
    const timeMs = time.read(row)
    if (timeMs === null) return this.refuse(row, unreadableTime(time.label))
    if (timeMs > stamp + this.options.maxAheadMs) {
      return this.refuse(row, `from the future: its time is ${formatTime(timeMs)}, and it came at ${formatTime(stamp)}`)
    }
    const usualMs = time.isEnvelope && timeMs === stamp ? 0 : DEFAULT_LATENESS_MS
    // A clock that keys share never passes the broker's, so a device that is ahead closes no window of the others.
    const aheadMs = this.trailsBroker ? Math.max(0, timeMs - stamp) : 0
    const latenessMs = (this.options.latenessMs ?? usualMs) + this.upstreamDelayMs + aheadMs
    return { row, input, timeMs, stamp, latenessMs: isEnding ? Infinity : latenessMs }
  }

  private refuse(row: Row, reason: string): undefined {
    this.reject(row, reason)
  }

  private open(text: string, row: Row, parts: KeyedInput['key']): LiveKey {
    const state = this.operator.create(parts.map((part) => part(row)))
    const key = newKey(text, this.serial++, newTimeline(state))
    this.keys.set(text, key)
    return key
  }

  private arrive(key: LiveKey, arrival: Arrival): void {
    const { moment } = this
    const { feeders } = moment
    if (key.lastFeeder !== feeders) this.addFeeders(key, feeders)
    if (key.restingSince !== undefined) {
      this.resting.delete(key)
      this.saved.setResting(key, undefined)
    }
    moveClock(this.clock, arrival)
    this.isClockSaved = false
    if (key.timeline.held || this.heldAt(key) < Infinity) this.happen(key, { hold: arrival })
    else {
      this.saved.changed(key, arrival)
      moment.feeders = key.feeders.size === feeders.size ? feeders : key.feeders
      this.timekeeper.admit(key.timeline, arrival)
      moment.feeders = feeders
    }
    this.schedule(key, false)
  }

  private addFeeders(key: LiveKey, feeders: Feeders): void {
    const before = key.feeders.size
    key.feeders = unionOf(key.feeders, feeders)
    if (key.feeders.size > before) this.saved.changed(key)
    key.lastFeeder = feeders
  }

  private happen(key: LiveKey, happening: Happening): void {
    this.saved.changed(key, happening)
    this.timekeeper.apply(key.timeline, happening)
  }

  private handOn(row: Row): void {
    if (this.collected) this.collected.push(row)
    else this.emit(this.isPastWait ? makeRow(row.data, row, row.marks | PARTIAL) : row)
  }

  /** The stamp up to which the lagging logs that hold `key` have been read; Infinity if none holds it. */
  private heldAt(key: LiveKey): number {
    const { lagging } = this.moment
    let stamp = Infinity
    if (lagging.size === 0) return stamp
    for (const log of this.hasSeveralTypes ? lagging.keys() : key.feeders) {
      stamp = Math.min(stamp, lagging.get(log) ?? Infinity)
    }
    return stamp
  }

  /**
   * Rows that are timed by their arrival cannot come late, unless their log is behind. A log that is not known yet may be
   * behind too, and where several types meet, a row of it that found its key forgotten would miss its partners unnoticed.
   */
  private mayGetOlderRows({ timeline }: LiveKey): boolean {
    if (!this.isTimed) return false
    return this.hasSeveralTypes || timeline.baseMs !== timeline.movedStamp || this.moment.lagging.size > 0
  }

  private mayGoBack(key: LiveKey, stamp: number): boolean {
    const isWorthIt = this.operator.revisable || stamp - key.timeline.lastStamp >= STALL_MS
    return isWorthIt && this.mayGetOlderRows(key)
  }

  /** Unless `exactly`, a timer that is now too early is left to be moved when it fires: most rows then cost no heap work. */
  private schedule(key: LiveKey, exactly: boolean): void {
    const { timeline } = key
    const clockMs = this.timekeeper.nextMs(timeline)
    for (const report of this.reports) report(key)
    const heldAt = this.heldAt(key)
    if (heldAt < Infinity) this.held.add(key)
    else if (this.held.size > 0) this.held.delete(key)
    const followsData = this.followsData && heldAt === Infinity && !timeline.held
    if (followsData !== key.followsData) this.timersOf(key).set(key, Infinity)
    key.followsData = followsData
    let due = followsData ? clockMs : Math.min(stampOf(clockMs, timeline, timeline.lastStamp), heldStamp(key))
    if (due > heldAt) {
      this.heldDue = Math.min(this.heldDue, due)
      due += this.hasSeveralTypes || isShared(key.feeders) ? this.options.maxWaitMs : Infinity
    }
    if (exactly || due < key.due) this.timersOf(key).set(key, due)
    if (clockMs === Infinity && !timeline.held && this.operator.isIdle(timeline.state)) this.rest(key)
  }

  private timersOf(key: LiveKey): Timers<LiveKey> {
    return key.followsData ? this.dataTimers : this.timers
  }

  private rest(key: LiveKey): void {
    this.timersOf(key).set(key, Infinity)
    this.held.delete(key)
    // A log that is found late, or whose clock went back as it was replaced, would bring out a forgotten window again.
    if (!this.mayGetOlderRows(key) && !this.operator.revisable) this.drop(key)
    else {
      this.saved.setResting(key, this.moment.stamp)
      this.resting.add(key)
    }
  }

  private drop(key: LiveKey): void {
    this.keys.delete(key.text)
    this.resting.delete(key)
    this.saved.remove(key)
  }
}

const heldStamp = ({ timeline: { held } }: LiveKey): number => (held ? peek(held)!.stamp : Infinity)
