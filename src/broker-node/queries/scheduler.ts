import { type Clock, coalesced } from '../../protocol/clock.js'
import { Alarm } from './alarm.js'

/** Routing gets its turn after queries have worked for this long. */
const SLICE_MS = 10
/**
 * While this many queries are left without a turn, slices grow up to a limit. A crowd that fell behind would be served
 * from the log in many passes, and take more of the thread than it does by keeping up.
 */
const CROWD = 64
const LONGEST_SLICE_MS = 100
/**
 * A turn and its commit cost as much as dozens of events. So after a crowd's round of turns, the next waits some times as
 * long as that took, up to a limit, and each finds more to do. It starts sooner if there is a lull in the input.
 */
const LONGEST_GATHERING_MS = 400
const GATHERING_FACTOR = 4
const LULL_MS = 50
/** Work that gave no result can be done again after a crash, so storing it is in no hurry. */
const QUIET_COMMIT_MS = 500
/** After a commit, the next waits this many times as long as it took to prepare, up to a limit. */
const REST_FACTOR = 9
const LONGEST_REST_MS = 250
/** Queries that have worked for less than this since the last commit are all but idle, and the next need not wait. */
const IDLE_WORK_MS = 1

const newRound = () => ({ turns: 0, spentMs: 0, hasHeavy: false })

/** A query, as the scheduler sees it. */
export interface Task {
  /** Returns true if it has more to do at once. */
  work(untilMs: number): boolean
  readonly unsaved: 'nothing' | 'state' | 'results' | 'full'
  /** Does a slice of the work of a commit ahead of it. True if more may remain. */
  prepareCommit(): boolean
  /** Does the rest at once, and settles when that is stored or has failed. */
  commit(): Promise<void>
}

/** Shares the thread between queries and routing, and gathers the queries' commits: at once when idle, in larger lots under load. */
export class Scheduler {
  /** Those that are yet to have their turn in this round, and those that wait for the next. */
  private inRound = new Set<Task>()
  private ready = new Set<Task>()
  private readonly withResults = new Set<Task>()
  private readonly withState = new Set<Task>()
  private readonly preparing = new Set<Task>()
  private readonly cutShort = new WeakSet<Task>()
  private readonly schedule: () => void
  private sliceMs = SLICE_MS
  private round = newRound()
  private gatherUntilMs = 0
  private lullAtMs = 0
  private wasWoken = false
  private isPressed = false
  private uncommittedWorkMs = 0
  private isCommitting = false
  private isUrgent = false
  private restUntilMs = 0
  private quietCommitAtMs = Infinity
  private readonly alarm: Alarm
  private isClosed = false

  constructor(private readonly clock: Clock) {
    this.schedule = coalesced(clock, () => this.run())
    this.alarm = new Alarm(clock, this.schedule)
  }

  wake(task: Task): void {
    if (!this.inRound.has(task)) this.ready.add(task)
    this.wasWoken = true
    this.schedule()
  }

  /** Some task's input is piling up, so no more is to be gathered. */
  hurry(): void {
    this.isPressed = true
  }

  /** Has `task` committed before long, even if it has done no work. */
  commitSoon(task: Task): void {
    this.commitLater(task)
    this.schedule()
  }

  close(): void {
    this.isClosed = true
    this.alarm.cancel()
  }

  private run(): void {
    if (this.isClosed) return
    const startMs = this.clock.monotonic()
    if (this.wasWoken) this.lullAtMs = startMs + LULL_MS
    this.wasWoken = false
    const turnsAtMs = this.isPressed || this.inRound.size > 0 ? 0 : Math.min(this.gatherUntilMs, this.lullAtMs)
    if (startMs >= turnsAtMs) this.giveTurns(startMs)
    this.commitIfDue()
    if (this.inRound.size + this.ready.size === 0) return
    if (startMs >= turnsAtMs) this.schedule()
    else this.alarm.ringBy(turnsAtMs)
  }

  private giveTurns(startMs: number): void {
    if (this.inRound.size === 0) [this.inRound, this.ready] = [this.ready, this.inRound]
    const { inRound, round } = this
    const untilMs = startMs + this.sliceMs
    let nowMs = startMs
    for (const task of inRound) {
      if (nowMs >= untilMs) break
      inRound.delete(task)
      // Its commit will wake it.
      if (this.preparing.has(task)) continue
      const hasMore = this.giveTurn(task, untilMs)
      const turnMs = this.clock.monotonic() - nowMs
      nowMs += turnMs
      round.turns++
      round.spentMs += turnMs
      // Any query may be cut short once. One that is again must not be kept waiting for the crowd's sake.
      if (this.cutShort.delete(task) && hasMore) round.hasHeavy = true
      if (hasMore) this.cutShort.add(task)
    }
    this.sliceMs = inRound.size >= CROWD ? Math.min(this.sliceMs * 2, LONGEST_SLICE_MS) : SLICE_MS
    this.uncommittedWorkMs += nowMs - startMs
    // In a long round each query has had a large lot, and resting would not make it any larger.
    if (round.turns >= CROWD && round.spentMs >= LONGEST_SLICE_MS) this.restUntilMs = 0
    if (inRound.size > 0) return
    const gatheringMs = round.turns >= CROWD && !round.hasHeavy ? round.spentMs * GATHERING_FACTOR : 0
    this.gatherUntilMs = nowMs + Math.min(gatheringMs, LONGEST_GATHERING_MS)
    this.lullAtMs = nowMs + LULL_MS
    this.isPressed = false
    this.round = newRound()
  }

  private giveTurn(task: Task, untilMs: number): boolean {
    const hasMore = task.work(untilMs)
    const { unsaved } = task
    if (unsaved === 'state') this.commitLater(task)
    else if (unsaved !== 'nothing') this.withResults.add(task)
    // A task that is full is woken by its commit.
    if (unsaved === 'full') this.isUrgent = true
    else if (hasMore) this.ready.add(task)
    return hasMore
  }

  private commitLater(task: Task): void {
    this.withState.add(task)
    if (this.quietCommitAtMs === Infinity) this.quietCommitAtMs = this.clock.monotonic() + QUIET_COMMIT_MS
  }

  private commitIfDue(): void {
    if (this.isCommitting) return
    const startMs = this.clock.monotonic()
    const resultsAtMs = this.withResults.size === 0 ? Infinity : this.isUrgent ? 0 : this.restUntilMs
    const dueAtMs = Math.min(resultsAtMs, this.quietCommitAtMs)
    if (dueAtMs > startMs) {
      this.alarm.ringBy(dueAtMs)
      return
    }
    const tasks = [...this.withResults]
    this.withResults.clear()
    for (const task of tasks) this.withState.delete(task)
    if (this.quietCommitAtMs <= startMs) {
      for (const task of this.withState) tasks.push(task)
      this.withState.clear()
    }
    if (this.withState.size === 0) this.quietCommitAtMs = Infinity
    this.isUrgent = false
    void this.commit(tasks)
  }

  /** Many changed keys take long to encode, so that too is done in slices. */
  private async commit(tasks: readonly Task[]): Promise<void> {
    const { clock } = this
    const restFactor = this.uncommittedWorkMs < IDLE_WORK_MS ? 0 : REST_FACTOR
    this.uncommittedWorkMs = 0
    this.isCommitting = true
    for (const task of tasks) this.preparing.add(task)
    const commits: Promise<void>[] = []
    let spentMs = 0
    let sliceStartMs = clock.monotonic()
    for (const task of tasks) {
      for (let hasMore = true; hasMore; ) {
        if (clock.monotonic() - sliceStartMs >= SLICE_MS) {
          spentMs += clock.monotonic() - sliceStartMs
          await new Promise<void>((resolve) => clock.soon(resolve))
          sliceStartMs = clock.monotonic()
        }
        hasMore = task.prepareCommit()
      }
      commits.push(task.commit())
      this.preparing.delete(task)
    }
    spentMs += clock.monotonic() - sliceStartMs
    this.restUntilMs = clock.monotonic() + Math.min(spentMs * restFactor, LONGEST_REST_MS)
    await Promise.all(commits)
    this.isCommitting = false
    this.schedule()
  }
}
