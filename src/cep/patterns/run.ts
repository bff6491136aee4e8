import type { State } from './automaton.js'
import type { Cells } from './cursor.js'

/** One way to match the rows so far. */
export interface Thread {
  readonly state: State
  /** One for each register. DEFINE's cover the match from its first row, and the others only the rows of this run. */
  readonly cells: Cells
  /** Which of the threads that the run began with this one comes from. */
  readonly origin: number
  /** The position after the last row taken in this run, or NO_ROW. */
  readonly end: number
  /** The time of that row. */
  readonly timeMs: number
}

export const NO_ROW = -1
const NO_ATTEMPTS: Attempt[] = []

/** The search for a match that begins at one row. Attempts are linked in the order of their first rows. */
export class Attempt {
  readonly start: number
  readonly startMs: number
  /** Undefined once the search is over. */
  run: Run | undefined
  match: Thread | undefined
  older: Attempt | undefined
  newer: Attempt | undefined

  constructor(start: number, startMs: number, run: Run | undefined) {
    this.start = start
    this.startMs = startMs
    this.run = run
  }
}

/**
 * The threads of an attempt, best first, going through the rows together.
 *
 * Runs whose threads are alike have the same future, so they are merged: both stop, and one new run goes on for all
 * their attempts. An attempt's match is then its path through its own run, joined to the paths through those after it.
 */
export class Run {
  /** The position of the row to be read next. */
  position: number
  threads: readonly Thread[]
  /** The best match so far. Every thread that is left would be better. */
  accepted: Thread | undefined
  /** The last row was skipped, and left the threads as they were. */
  isWaiting = false
  /** May include some that are over. */
  attempts: Attempt[] = NO_ATTEMPTS
  openAttempts = 0
  mergedInto: Run | undefined
  /** A run that this one has led to through any number of merges. */
  shortcut: Run | undefined
  /** False if no run that was merged into this one had a match, which saves looking. */
  inheritsMatch = false

  constructor(position: number, threads: readonly Thread[], accepted: Thread | undefined) {
    this.position = position
    this.threads = threads
    this.accepted = accepted
  }

  get isLive(): boolean {
    return this.openAttempts > 0
  }

  /** The run that goes on for this one. */
  current(): Run {
    let last: Run = this
    while (last.shortcut !== undefined) last = last.shortcut
    for (let run: Run = this; run !== last; ) {
      const next = run.shortcut!
      run.shortcut = last
      run = next
    }
    return last
  }

  add(attempt: Attempt): void {
    if (this.openAttempts++ === 0) this.attempts = [attempt]
    else this.attempts.push(attempt)
  }

  handOver(merged: Run): void {
    merged.inheritsMatch ||= this.inheritsMatch || this.accepted !== undefined
    this.mergedInto = merged
    this.shortcut = merged
    this.attempts = NO_ATTEMPTS
    this.openAttempts = 0
  }

  /** To be called when one of its attempts is over. */
  release(): void {
    if (--this.openAttempts < this.attempts.length / 2 - 1) this.attempts = this.attempts.filter(({ run }) => run)
  }
}
