import { type Clock, coalesced } from '../../protocol/clock.js'
import { Alarm } from './alarm.js'
import { type Committable, Committer, SLICE_MS } from './committer.js'

/**
 * While this many queries are left without a turn, slices grow, up to a limit, if the round would otherwise end late. A
 * crowd that fell behind would be served from the log in many passes, and take more of the thread than by keeping up.
 */
const CROWD = 64
const LONGEST_SLICE_MS = 100
/**
 * A turn and its commit cost as much as dozens of events. So a crowd's rounds start some times as far apart as its turns
 * take, up to a limit, and each turn finds more to do. A round starts sooner if there is a lull in the input.
 */
const LONGEST_ROUND_MS = 1000
const GATHERING_FACTOR = 4
const LULL_MS = 20
/** There is no lull while the log is being written, as publishers may be waiting for that. It looks again this soon. */
const WRITING_MS = 5

const newRound = (size: number, startMs: number) => ({
  size,
  startMs,
  isCrowd: size >= CROWD,
  spentMs: 0,
  hasHeavy: false,
})

/** A query, as the scheduler sees it. */
export interface Task extends Committable {
  /** Returns true if it has more to do at once. */
  work(untilMs: number): boolean
}

/** Shares the thread between queries and routing. Queries that have work take turns, in rounds. */
export class Scheduler {
  /** Those that are yet to have their turn in this round, and those that wait for the next. */
  private inRound = new Set<Task>()
  private ready = new Set<Task>()
  /** Those whose turn came while the committer held them. */
  private readonly passedOver = new Set<Task>()
  private readonly cutShort = new WeakSet<Task>()
  private readonly committer: Committer<Task>
  private readonly schedule: () => void
  private sliceMs = SLICE_MS
  private round = newRound(0, 0)
  private gatherUntilMs = 0
  private lullAtMs = 0
  private wasFed = false
  private isPressed = false
  private readonly alarm: Alarm
  private isClosed = false
  private isHeld = false

  constructor(
    private readonly clock: Clock,
    private readonly isLogWriting: () => boolean,
  ) {
    this.schedule = coalesced(clock, () => this.run())
    this.alarm = new Alarm(clock, this.schedule)
    this.committer = new Committer(clock, {
      released: (task) => this.passedOver.delete(task) && this.wake(task),
      settled: this.schedule,
    })
  }

  wake(task: Task): void {
    if (!this.inRound.has(task)) this.ready.add(task)
    this.schedule()
  }

  /** Some task has been given input. If that is piling up, no more is to be gathered. */
  readonly fed = (isPilingUp: boolean): void => {
    this.wasFed = true
    this.isPressed ||= isPilingUp
    this.schedule()
  }

  /** Has `task` committed before long, even if it has done no work. */
  commitSoon(task: Task): void {
    this.committer.commitLater(task)
    this.schedule()
  }

  /** Has `task` committed within this call, unless commits are held. */
  commitNow(task: Task): void {
    if (this.isHeld) this.commitSoon(task)
    else void task.commit()
  }

  /** No task works or commits until `released` resolves. */
  async holdUntil(released: Promise<void>): Promise<void> {
    this.isHeld = true
    await released
    this.isHeld = false
    this.schedule()
  }

  close(): void {
    this.isClosed = true
    this.alarm.cancel()
  }

  private run(): void {
    if (this.isClosed || this.isHeld) return
    const { clock, committer } = this
    const startMs = clock.monotonic()
    if (this.wasFed) this.lullAtMs = startMs + LULL_MS
    else if (this.isLogWriting()) this.lullAtMs = Math.max(this.lullAtMs, startMs + WRITING_MS)
    this.wasFed = false
    if (this.turnsAtMs <= startMs) this.giveTurns(startMs)
    if (committer.dueAtMs <= clock.monotonic()) void committer.commitLot()
    const nextAtMs = Math.min(this.turnsAtMs, committer.dueAtMs)
    if (nextAtMs <= clock.monotonic()) this.schedule()
    else this.alarm.ringBy(nextAtMs)
  }

  private get turnsAtMs(): number {
    if (this.inRound.size > 0) return 0
    if (this.ready.size === 0) return Infinity
    return this.isPressed ? 0 : Math.min(this.gatherUntilMs, this.lullAtMs)
  }

  private giveTurns(startMs: number): void {
    if (this.inRound.size === 0) {
      ;[this.inRound, this.ready] = [this.ready, this.inRound]
      this.round = newRound(this.inRound.size, startMs)
    }
    const { inRound, round } = this
    const untilMs = startMs + this.sliceMs
    let nowMs = startMs
    for (const task of inRound) {
      if (nowMs >= untilMs) break
      inRound.delete(task)
      if (this.committer.holds(task)) this.passedOver.add(task)
      else this.giveTurn(task, nowMs, untilMs)
      nowMs = this.clock.monotonic()
    }
    this.sliceMs = this.nextSliceMs(nowMs)
    round.spentMs += nowMs - startMs
    this.committer.workMs += nowMs - startMs
    if (inRound.size > 0) return
    const gatheringMs = round.isCrowd && !round.hasHeavy ? round.spentMs * GATHERING_FACTOR : 0
    this.gatherUntilMs = round.startMs + Math.min(gatheringMs, LONGEST_ROUND_MS)
    this.lullAtMs = nowMs + LULL_MS
    this.isPressed = false
  }

  /** Slices are no longer than they must be: events that wait through one are moved to the old heap, at a price. */
  private nextSliceMs(nowMs: number): number {
    const { inRound, round, sliceMs } = this
    if (inRound.size < CROWD) return SLICE_MS
    if (this.isPressed) return LONGEST_SLICE_MS
    const isLate = 1 - inRound.size / round.size < (nowMs - round.startMs) / LONGEST_ROUND_MS
    return isLate ? Math.min(sliceMs * 2, LONGEST_SLICE_MS) : Math.max(sliceMs / 2, SLICE_MS)
  }

  private giveTurn(task: Task, startMs: number, untilMs: number): void {
    const { round } = this
    const hasMore = task.work(untilMs)
    this.committer.worked(task, round.isCrowd && !hasMore)
    if (hasMore && untilMs - startMs < SLICE_MS / 2) {
      // It had only the end of a slice.
      this.inRound.add(task)
      return
    }
    // Any query may be cut short once. One that is again must not be kept waiting for the crowd's sake.
    if (this.cutShort.delete(task) && hasMore) round.hasHeavy = true
    if (!hasMore) return
    this.cutShort.add(task)
    this.ready.add(task)
  }
}
