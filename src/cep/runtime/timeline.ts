import { formatTime } from '../../protocol/time.js'
import { QueryLimitError } from '../errors.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import { awaitedFeeders } from '../plan/delay.js'
import { isTimed, type KeyedNode } from '../plan/node.js'
import { EARLY, makeRow, PARTIAL, REVISION, type Row, resultRow } from '../row.js'
import { decode, encode, runningForm, savedForm } from './encoding.js'
import { insert, newQueue, peek, type Queue, take } from './queue.js'
import type { Reject } from './wiring.js'

/** A row as it reaches a live stage. */
export interface Arrival {
  readonly row: Row
  readonly input: number
  readonly timeMs: number
  readonly stamp: number
  readonly latenessMs: number
}

/** How far rows have moved a clock. Silence moves it on from there. */
export interface Clock {
  greatestMs: number
  /** The greatest event time, less lateness. */
  baseMs: number
  /** When a row last moved the clock. */
  movedStamp: number
}

/** All that a live stage knows of one key, as plain data. */
export interface Timeline extends Clock {
  state: unknown
  /** Rows that wait, by stamp, for a log that is cut off or catching up. */
  held: Queue<Arrival> | undefined
  /** Rows that wait, by time, for the clock. */
  readonly pending: Queue<Arrival>
  lastStamp: number
  /** A row before this time is late. */
  floorMs: number
  /** The state from before silence fired deadlines, kept until the key moves on, and the last of those deadlines. */
  checkpoint: Uint8Array | undefined
  presumedMs: number
  /** The time of the last result that silence brought out. One at or before it is a revision. */
  revisedMs: number
  /** The window that was open at the checkpoint has been emitted, and may come out again with a later end. */
  owesRevision: boolean
  /** A partial row has gone in since the last result. */
  isPartial: boolean
}

export const newClock = (): Clock => ({ greatestMs: -Infinity, baseMs: -Infinity, movedStamp: -Infinity })

export function newTimeline(state: unknown): Timeline {
  return {
    greatestMs: -Infinity,
    baseMs: -Infinity,
    movedStamp: -Infinity,
    state,
    held: undefined,
    pending: newQueue(),
    lastStamp: -Infinity,
    floorMs: -Infinity,
    checkpoint: undefined,
    presumedMs: -Infinity,
    revisedMs: -Infinity,
    owesRevision: false,
    isPartial: false,
  }
}

export function moveClock(clock: Clock, { timeMs, latenessMs, stamp }: Arrival): void {
  if (timeMs > clock.greatestMs) clock.greatestMs = timeMs
  if (timeMs - latenessMs <= clock.baseMs) return
  clock.baseMs = timeMs - latenessMs
  clock.movedStamp = Math.max(clock.movedStamp, stamp)
}

/**
 * The stamp at which silence brings `clock` to `timeMs`. Up to its greatest time that counts from when it last moved,
 * so that rows with a stuck time do not pile up; beyond, it counts from `silentSince`.
 */
export function stampOf(timeMs: number, clock: Clock, silentSince: number): number {
  const since = timeMs <= justAfter(clock.greatestMs) ? clock.movedStamp : silentSince
  if (timeMs === Infinity || clock.baseMs === -Infinity) return Infinity
  return since + Math.max(0, Math.ceil(timeMs - clock.baseMs))
}

/** Something that happens to a timeline. The same happenings in the same order give the same timeline, so they can be its journal. */
export type Happening =
  | Arrival
  | { readonly hold: Arrival }
  | { readonly release: true }
  | { readonly clockMs: number; readonly mayGoBack: boolean }

/** A row this far behind its key is from a clock that was reset, even if the key's other rows have yet to be read. */
const CLOCK_RESET_MS = 20 * 365 * 86_400_000

/**
 * One happening may free any number of waiting rows. It gets this many steps, and the rest stay due, so that whoever
 * runs the query can stop in between. Journals are replayed by the same rule, so it is part of the stored format.
 */
export const STEPS_PER_HAPPENING = 16

/** Counts steps: the waiting rows that have been read, and the deadlines that have fired. */
export interface Effort {
  steps: number
}

const byTime = (arrival: Arrival) => arrival.timeMs
const byStamp = (arrival: Arrival) => arrival.stamp

/** Puts each key's rows in time order for an operator, and fires its deadlines between them. */
export class Timekeeper {
  private current!: Timeline
  private hasEmitted = false
  private isPresuming = false
  private readonly operator: KeyedOperator
  /** Its stage says when it may go on, as that waits for an earlier step's slow results. */
  private readonly isStepped: boolean

  constructor(
    private readonly node: KeyedNode,
    private readonly emit: Emit,
    private readonly reject: Reject,
    private readonly effort: Effort,
  ) {
    this.operator = node.operator
    this.isStepped = awaitedFeeders(node).length > 0
  }

  apply(timeline: Timeline, happening: Happening): void {
    if ('row' in happening) this.admit(timeline, happening)
    else if ('clockMs' in happening) this.runTo(timeline, happening.clockMs, happening.mayGoBack)
    else if ('hold' in happening) {
      timeline.held ??= newQueue()
      insert(timeline.held, happening.hold, byStamp)
    } else {
      const arrival = take(timeline.held!)
      if (!peek(timeline.held!)) timeline.held = undefined
      this.admit(timeline, arrival)
    }
  }

  /** The clock at which there is next something to do. */
  nextMs(timeline: Timeline): number {
    return Math.min(this.operator.deadline(timeline.state), peek(timeline.pending)?.timeMs ?? Infinity)
  }

  /** How far to run a timeline that is next due at `nextMs`: what a row's arrival left undone goes on to that row's clock. */
  goalMs(timeline: Timeline, nextMs: number): number {
    return this.isStepped ? nextMs : Math.max(nextMs, timeline.baseMs)
  }

  admit(timeline: Timeline, arrival: Arrival): void {
    this.current = timeline
    if (arrival.timeMs < timeline.presumedMs && arrival.timeMs >= timeline.floorMs) this.goBack(timeline)
    if (arrival.timeMs < timeline.floorMs) {
      if (isTimed(this.node)) this.admitLate(timeline, arrival)
      else this.admit(timeline, { ...arrival, timeMs: timeline.floorMs })
      return
    }
    if (arrival.timeMs < timeline.greatestMs - CLOCK_RESET_MS) {
      this.rejectLate(arrival, timeline.greatestMs)
      return
    }
    moveClock(timeline, arrival)
    if (arrival.stamp > timeline.lastStamp) timeline.lastStamp = arrival.stamp
    const isNext = arrival.timeMs <= timeline.baseMs && !this.isStepped && arrival.timeMs < this.nextMs(timeline)
    if (isNext) this.consume(timeline, arrival)
    else insert(timeline.pending, arrival, byTime)
    if (!this.isStepped) this.runTo(timeline, timeline.baseMs, false)
  }

  /** The input has ended, with `greatestMs` as its greatest time. */
  finish(timeline: Timeline, greatestMs: number): void {
    while (timeline.held) this.apply(timeline, { release: true })
    this.runTo(timeline, justAfter(greatestMs), false, Infinity)
    try {
      this.operator.finish(timeline.state, this.marked)
    } catch (error) {
      this.reject(resultRow(null, greatestMs), error)
    }
  }

  private admitLate(timeline: Timeline, arrival: Arrival): void {
    const { row, timeMs, input } = arrival
    try {
      const isOpen = !timeline.checkpoint && this.operator.lateRow?.(timeline.state, row, timeMs, input, this.marked)
      if (isOpen) return
    } catch (error) {
      this.reject(row, error)
      return
    }
    this.rejectLate(arrival, timeline.floorMs)
  }

  private rejectLate({ row, timeMs }: Arrival, reachedMs: number): void {
    this.reject(row, `late: its time is ${formatTime(timeMs)}, and its key had reached ${formatTime(reachedMs)}`)
  }

  private goBack(timeline: Timeline): void {
    timeline.state = runningForm(this.operator, decode(timeline.checkpoint!))
    timeline.owesRevision = timeline.revisedMs >= timeline.floorMs
    this.settle(timeline, timeline.floorMs)
  }

  /** What came before `floorMs` can no longer change. */
  private settle(timeline: Timeline, floorMs: number): void {
    timeline.floorMs = floorMs
    timeline.checkpoint = undefined
    timeline.presumedMs = -Infinity
  }

  private runTo(timeline: Timeline, clockMs: number, mayGoBack: boolean, limit = STEPS_PER_HAPPENING): void {
    this.current = timeline
    for (let steps = 0; steps < limit; steps++) {
      const nextRowMs = peek(timeline.pending)?.timeMs ?? Infinity
      const deadline = this.operator.deadline(timeline.state)
      if (deadline <= clockMs && deadline <= nextRowMs) this.fire(timeline, deadline, mayGoBack)
      else if (nextRowMs <= clockMs) this.consume(timeline, take(timeline.pending))
      else return
      this.effort.steps++
    }
  }

  private consume(timeline: Timeline, { row, timeMs, input }: Arrival): void {
    this.settle(timeline, timeMs)
    if (row.marks & PARTIAL) timeline.isPartial = true
    this.hasEmitted = false
    try {
      this.operator.row(timeline.state, row, timeMs, input, this.marked)
    } catch (error) {
      this.reject(row, error)
    }
    if (this.hasEmitted) timeline.isPartial = false
  }

  private fire(timeline: Timeline, deadline: number, mayGoBack: boolean): void {
    const { operator } = this
    if (mayGoBack && deadline > justAfter(timeline.greatestMs)) {
      timeline.checkpoint ??= encode(savedForm(operator, timeline.state))
    }
    this.isPresuming = timeline.checkpoint !== undefined
    this.hasEmitted = false
    try {
      operator.advance(timeline.state, deadline, this.marked)
    } catch (error) {
      this.reject(resultRow(null, deadline), error)
    } finally {
      this.isPresuming = false
    }
    if (operator.deadline(timeline.state) <= deadline) throw new QueryLimitError('the query cannot get past a deadline')
    if (timeline.checkpoint && (operator.revisable || !this.hasEmitted)) timeline.presumedMs = deadline
    else this.settle(timeline, Math.max(timeline.floorMs, deadline))
    if (this.hasEmitted) timeline.isPartial = false
  }

  private readonly marked: Emit = (row) => {
    const timeline = this.current
    let marks = timeline.isPartial ? row.marks | PARTIAL : row.marks
    if (!(marks & EARLY)) {
      this.hasEmitted = true
      if (this.operator.revisable) marks |= this.revisionMark(timeline, row.timeMs!)
    }
    this.emit(marks === row.marks ? row : makeRow(row.data, row, marks))
  }

  private revisionMark(timeline: Timeline, timeMs: number): number {
    const isRevision = timeline.owesRevision || timeMs <= timeline.revisedMs
    timeline.owesRevision = false
    if (this.isPresuming) timeline.revisedMs = Math.max(timeline.revisedMs, timeMs)
    return isRevision ? REVISION : 0
  }
}
