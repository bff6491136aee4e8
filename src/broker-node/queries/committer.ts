import { type Clock, giveWay } from '../../protocol/clock.js'

/** Routing gets its turn after queries have worked for this long. */
export const SLICE_MS = 10
/** After a commit, the next waits this many times as long as it took to prepare, up to a limit. */
const REST_FACTOR = 9
const LONGEST_REST_MS = 250
/** Work that gave no result can be done again after a crash, so storing it is in no hurry. */
const QUIET_COMMIT_MS = 500
const LONGEST_QUIET_MS = 2000
/** Queries that have worked for less than this since the last commit are all but idle, and the next need not wait. */
const IDLE_WORK_MS = 1

/** A query, as the committer sees it. */
export interface Committable {
  readonly unsaved: 'nothing' | 'state' | 'results' | 'full'
  /** Does a slice of the work of a commit ahead of it. True if more may remain. */
  prepareCommit(): boolean
  /** Does the rest at once, and settles when that is stored or has failed. */
  commit(): Promise<unknown>
}

/** Gathers the queries' commits: at once when idle, in larger lots under load. */
export class Committer<Task extends Committable> {
  /** How long queries have worked since the last lot. */
  workMs = 0
  private readonly withResults = new Set<Task>()
  private readonly withState = new Set<Task>()
  /** They are full, or in a lot that is being prepared, and may do no work until their commit starts. */
  private readonly held = new Set<Task>()
  private isLotUnderWay = false
  /** Those whose commit of their own has not settled. */
  private readonly committing = new Set<Task>()
  private isUrgent = false
  private restUntilMs = 0
  private quietMs = QUIET_COMMIT_MS
  private quietCommitAtMs = Infinity

  constructor(
    private readonly clock: Clock,
    private readonly listener: { released(task: Task): void; settled(): void },
  ) {}

  /** When `commitLot` should next be called. */
  get dueAtMs(): number {
    if (this.isLotUnderWay) return Infinity
    const resultsAtMs = this.withResults.size === 0 ? Infinity : this.isUrgent ? 0 : this.restUntilMs
    return Math.min(resultsAtMs, this.quietCommitAtMs)
  }

  holds(task: Task): boolean {
    return this.held.size > 0 && this.held.has(task)
  }

  /** The task has had a turn. With `atOnce` its results are committed while its state is still in the processor's cache. */
  worked(task: Task, atOnce: boolean): void {
    const { unsaved } = task
    if (unsaved === 'nothing') return
    if (unsaved === 'state') this.commitLater(task)
    else if (atOnce && !this.committing.has(task) && !task.prepareCommit()) void this.commitAlone(task)
    else {
      this.withResults.add(task)
      if (unsaved === 'full') this.held.add(task)
      this.isUrgent ||= unsaved === 'full'
    }
  }

  commitLater(task: Task): void {
    this.withState.add(task)
    if (this.quietCommitAtMs === Infinity) this.quietCommitAtMs = this.clock.monotonic() + this.quietMs
  }

  /** Many changed keys take long to encode, so that too is done in slices. */
  async commitLot(): Promise<void> {
    const { clock } = this
    const restFactor = this.workMs < IDLE_WORK_MS ? 0 : REST_FACTOR
    let sliceStartMs = clock.monotonic()
    let spentMs = 0
    const tasks = new Set([...this.withResults, ...(this.quietCommitAtMs <= sliceStartMs ? this.withState : [])])
    this.workMs = 0
    this.isUrgent = false
    this.isLotUnderWay = true
    const commits: Promise<unknown>[] = []
    for (const task of tasks) this.held.add(task)
    for (const task of tasks) {
      for (let hasMore = true; hasMore; hasMore = task.prepareCommit()) {
        if (clock.monotonic() - sliceStartMs < SLICE_MS) continue
        spentMs += clock.monotonic() - sliceStartMs
        await giveWay(clock)
        sliceStartMs = clock.monotonic()
      }
      commits.push(this.start(task))
    }
    const restMs = (spentMs + clock.monotonic() - sliceStartMs) * restFactor
    this.restUntilMs = clock.monotonic() + Math.min(restMs, LONGEST_REST_MS)
    this.quietMs = Math.min(Math.max(restMs, QUIET_COMMIT_MS), LONGEST_QUIET_MS)
    await Promise.all(commits)
    this.isLotUnderWay = false
    this.listener.settled()
  }

  private async commitAlone(task: Task): Promise<void> {
    this.committing.add(task)
    await this.start(task)
    this.committing.delete(task)
  }

  private start(task: Task): Promise<unknown> {
    this.withResults.delete(task)
    this.withState.delete(task)
    if (this.withState.size === 0) this.quietCommitAtMs = Infinity
    const commit = task.commit()
    if (this.held.delete(task)) this.listener.released(task)
    return commit
  }
}
