import type { Emit } from '../operator.js'
import { Attempts } from './attempts.js'
import type { CompiledPattern } from './compile.js'
import { RowBuffer } from './row-buffer.js'
import { Attempt, NO_ROW, type Run, type Thread } from './run.js'
import { checkPartialMatches, checkStepsAtOnce } from './stepper.js'

/** After a match, the next leader takes this many steps alone. Most matches are shorter. */
const HEAD_START = 32
/** Up to this many runs follow the leader row for row, and are compared in pairs. */
const FEW_RUNS = 16
/** More runs than that share this many steps for each of the leader's. */
const STEPS_PER_LEADER_STEP = 2
/** And they are compared only once in this many rows. */
const ROWS_BETWEEN_MERGES = 16

/**
 * Finds one key's matches as its rows arrive.
 *
 * Any row may begin a match, but only the oldest attempt, the leader, decides what is emitted next, and its match
 * usually makes the later ones needless. So the leader keeps up with the input, and the others follow it together,
 * merging where they are alike. Where they merge well, as in `A+ B`, they keep up too, and no row is kept or read twice.
 * Where they do not, they fall behind rather than cost much more than the leader does.
 */
export class Matcher {
  readonly key: readonly unknown[]
  readonly rows: RowBuffer
  readonly attempts = new Attempts()
  /** The runs that follow, and the leader's among them. Empty while the leader is alone. */
  runs: Run[] = []
  /** Where the next attempt begins, and the row that the followers read next. No run is behind it. */
  next = 0
  /** How many steps the followers may take. */
  credit = -HEAD_START * STEPS_PER_LEADER_STEP
  matchCount = 0
  /** WITH UNMATCHED ROWS: those before this have been in a match, or been emitted as unmatched. */
  covered = 0
  /** The leader waits for a row that NEXT needs. */
  isStarved = false
  private readonly pattern: CompiledPattern
  /** Matches that need not wait for older attempts. */
  private ready: Attempt[] | undefined

  constructor(pattern: CompiledPattern, key: readonly unknown[], firstPosition = 0) {
    this.pattern = pattern
    this.key = key
    this.rows = new RowBuffer(firstPosition)
  }

  /** Reads the rows that have been added, given that none is to come before `clockMs`. */
  proceed(clockMs: number, emit: Emit): void {
    const { attempts, rows, pattern } = this
    pattern.stepper.steps = 0
    for (let isDecided = true; isDecided; ) {
      checkStepsAtOnce(pattern.stepper.steps)
      const leader = attempts.oldest
      if (leader === undefined) {
        if (this.runs.length > 0) this.runs = []
        isDecided = this.next < rows.end && this.open() !== undefined
      } else if (leader.run === undefined) {
        this.settle(leader, emit)
      } else {
        const run = leader.run.current()
        this.lead(leader, run, clockMs)
        if (pattern.order === 'any' || (this.credit > 0 && pattern.order === 'oldestFirst')) this.follow(run)
        isDecided = leader.run === undefined
      }
      if (this.ready !== undefined) this.emitReady(this.ready, emit)
    }
    const undecided = attempts.oldest?.start ?? this.next
    this.cover(undecided, undecided, emit)
    rows.releaseBefore((pattern.output.needsRows ? undecided : this.next) - pattern.lookback)
    pattern.cursor.throwFaults()
  }

  deadlineMs(): number {
    const leader = this.attempts.oldest
    return leader === undefined || this.isStarved ? Infinity : leader.startMs + this.pattern.withinMs
  }

  /** Only the leader is looked into: of the attempts behind it, any may turn out to have matched. */
  owedMs(byEnd: boolean): number {
    const { attempts, rows, next } = this
    const leader = attempts.oldest
    const untriedMs = next < rows.end ? rows.timeAt(next) : Infinity
    if (leader === undefined) return untriedMs
    const run = leader.run!.current()
    const { accepted } = run
    if (!byEnd || this.isStarved || run.inheritsMatch || accepted?.end === NO_ROW) return leader.startMs
    if (accepted !== undefined && this.pattern.skipsPastLastRow) return accepted.timeMs
    if (accepted === undefined && this.pattern.endsAtOnce) return Infinity
    return Math.min(accepted?.timeMs ?? Infinity, leader.newer?.startMs ?? untriedMs)
  }

  isIdle(): boolean {
    return !this.pattern.needsHistory && this.attempts.oldest === undefined && this.next === this.rows.end
  }

  /** Tries the row at `next` as the first of a match. Undefined if NEXT has to wait. */
  private open(): Run | undefined {
    const { cursor, stepper } = this.pattern
    const start = this.next
    const run = stepper.begin(start)
    cursor.matchNumber = this.matchCount + 1
    cursor.moveTo(this.rows, start)
    if (!stepper.step(run)) return undefined
    this.next++
    if (run.threads.length === 0 && run.accepted === undefined) return run
    const attempt = new Attempt(start, this.rows.timeAt(start), run)
    run.add(attempt)
    this.attempts.append(attempt)
    if (run.threads.length === 0) this.finish(run)
    return run
  }

  /** Takes the leader's run as far as the rows and its deadline allow. */
  private lead(leader: Attempt, run: Run, clockMs: number): void {
    const { rows } = this
    const { cursor, stepper, withinMs, skipsPastLastRow } = this.pattern
    const deadlineMs = leader.startMs + withinMs
    cursor.matchNumber = this.matchCount + 1
    while (run.threads.length > 0) {
      const { position, accepted } = run
      this.isStarved = false
      if ((position < rows.end ? rows.timeAt(position) : clockMs) >= deadlineMs) {
        this.expire(leader, run, deadlineMs)
        return
      }
      if (position === rows.end) {
        if (!rows.isComplete) return
        run.accepted = run.threads.find(({ state }) => state.acceptsAtEnd) ?? accepted
        break
      }
      cursor.moveTo(rows, position)
      this.isStarved = !stepper.step(run)
      if (this.isStarved) return
      this.credit += STEPS_PER_LEADER_STEP
      if (skipsPastLastRow && run.accepted !== accepted) this.overtake(leader, run.position)
    }
    this.finish(run)
  }

  /** Takes the followers toward the leader's run. They never pass it, so they pass no deadline. */
  private follow(leading: Run): void {
    if (this.next >= leading.position) return
    if (this.runs.length === 0) this.runs.push(leading)
    const isFree = () => this.pattern.order === 'any' || this.runs.length <= FEW_RUNS
    while (this.next < leading.position && (isFree() || this.credit > 0)) {
      if (!isFree()) this.credit -= this.runs.length
      if (!this.stepFollowers()) return
      this.tidyRuns()
    }
    this.credit = Math.min(this.credit, 0)
  }

  private stepFollowers(): boolean {
    const { cursor, stepper, isExclusive } = this.pattern
    const position = this.next
    cursor.moveTo(this.rows, position)
    for (const run of this.runs) {
      if (run.position !== position || !run.isLive) continue
      const { accepted } = run
      if (!stepper.step(run)) return false
      if (isExclusive && run.accepted !== accepted) this.overtake(run.attempts[0]!, run.position)
      if (run.threads.length === 0) this.finish(run)
    }
    if (this.next > position) return true
    const run = this.open()
    if (run?.isLive) this.runs.push(run)
    return run !== undefined
  }

  /** Drops the runs that are over, and merges those that are alike. */
  private tidyRuns(): void {
    const { merger, isExclusive } = this.pattern
    const { runs, next } = this
    const isFew = runs.length <= FEW_RUNS
    let compares = next % ROWS_BETWEEN_MERGES === 0
    const places = compares && !isFew ? new Map<string, number>() : undefined
    let kept = 0
    let threads = 0
    for (const run of runs) {
      if (!run.isLive) continue
      compares ||= isFew && !run.isWaiting
      const twin = compares && run.position === next ? merger.findAlike(run, runs, kept, places) : undefined
      if (twin === undefined) {
        runs[kept++] = run
        threads += run.threads.length
      } else if (isExclusive) {
        // If these threads ever match, the older run's match covers this one's first row.
        this.finish(run)
      } else runs[twin] = merger.merge(runs[twin]!, run)
    }
    while (runs.length > kept) runs.pop()
    checkPartialMatches(threads)
  }

  /** `attempt` will match at least up to `end`, and under SKIP PAST LAST ROW no other match can begin inside it. */
  private overtake(attempt: Attempt, end: number): void {
    while (attempt.newer !== undefined) this.discard(attempt.newer)
    this.next = end
  }

  private expire(attempt: Attempt, run: Run, deadlineMs: number): void {
    const absent = run.threads.find(({ state }) => state.acceptsAtDeadline)
    const match = this.pattern.merger.matchOf(attempt.run!, absent ?? run.accepted)
    this.decide(attempt, absent === undefined ? match : { ...match!, timeMs: deadlineMs })
    run.release()
  }

  private finish(run: Run): void {
    for (const attempt of run.attempts) {
      if (attempt.run !== undefined) this.decide(attempt, this.pattern.merger.matchOf(attempt.run, run.accepted))
    }
    run.openAttempts = 0
  }

  private decide(attempt: Attempt, match: Thread | undefined): void {
    attempt.run = undefined
    attempt.match = match
    if (match !== undefined && this.pattern.order !== 'any') return
    this.attempts.remove(attempt)
    if (match === undefined) return
    this.ready ??= []
    this.ready.push(attempt)
  }

  private discard(attempt: Attempt): void {
    const { run } = attempt
    attempt.run = undefined
    this.attempts.remove(attempt)
    run?.current().release()
  }

  private emitReady(ready: Attempt[], emit: Emit): void {
    this.ready = undefined
    for (const attempt of ready.sort((a, b) => a.start - b.start)) this.pattern.output.emitMatch(this, attempt, emit)
  }

  /** Emits the leader's match, and does as AFTER MATCH SKIP says. */
  private settle(leader: Attempt, emit: Emit): void {
    const { attempts, pattern } = this
    const match = leader.match!
    const isEmpty = match.end === NO_ROW
    attempts.remove(leader)
    this.cover(leader.start, isEmpty ? leader.start + 1 : match.end, emit)
    this.matchCount++
    pattern.output.emitMatch(this, leader, emit)
    const resume = isEmpty ? leader.start + 1 : pattern.resumeAfter(leader.start, match)
    while (attempts.oldest !== undefined && attempts.oldest.start < resume) this.discard(attempts.oldest)
    if (resume > this.next) this.next = resume
    this.credit = -HEAD_START * STEPS_PER_LEADER_STEP
  }

  /** No match that is yet to be emitted begins before `start`, and the rows from there to `end` are in one. */
  private cover(start: number, end: number, emit: Emit): void {
    const { emitUnmatched } = this.pattern.output
    if (emitUnmatched === undefined) return
    while (this.covered < start) emitUnmatched(this, this.covered++, emit)
    this.covered = Math.max(this.covered, end)
  }
}
