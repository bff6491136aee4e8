import { QueryLimitError } from '../errors.js'
import { type Automaton, type Edge, SKIP } from './automaton.js'
import type { Cursor } from './cursor.js'
import type { RunMerger } from './merger.js'
import type { Register } from './registers.js'
import { NO_ROW, Run, type Thread } from './run.js'

/** Every row is tried on each of a key's partial matches, so this bounds the time for a row as well as memory. */
const MAX_PARTIAL_MATCHES = 10_000
/** When a long attempt fails, those that began inside it are all tried at once, and nothing else has the thread meanwhile. */
const MAX_STEPS_AT_ONCE = 10_000_000
const WAYS_OUT =
  'Add or shorten WITHIN, PARTITION BY the field that DEFINE compares, or make the first step more selective.'
/** Up to this many threads, looking through them is quicker than making keys. */
const FEW_THREADS = 4
const NONE: readonly Thread[] = []

export interface Definition {
  readonly test: (cursor: Cursor) => boolean
  /** The registers that it reads. With none, a row fits or not whatever came before. */
  readonly reads: readonly number[]
}

export function checkPartialMatches(count: number): void {
  if (count <= MAX_PARTIAL_MATCHES) return
  throw new QueryLimitError(
    `One key has over ${MAX_PARTIAL_MATCHES} partial matches that cannot be merged, because DEFINE or a bounded quantifier tells them apart. ` +
      WAYS_OUT,
  )
}

export function checkStepsAtOnce(count: number): void {
  if (count <= MAX_STEPS_AT_ONCE) return
  throw new QueryLimitError(
    `One key needs over ${MAX_STEPS_AT_ONCE} steps at once, because DEFINE makes it try a long run of rows again from each of them. ${WAYS_OUT}`,
  )
}

/** Moves a run past the cursor's row. */
export class Stepper {
  /** How many threads it has moved, since whoever counts them last reset this. */
  steps = 0
  private readonly definitions: readonly Definition[]
  private readonly registers: readonly Register[]
  private readonly merger: RunMerger
  private readonly cursor: Cursor
  /** For each variable, the registers that its rows go into. */
  private readonly written: readonly (readonly number[])[]
  /** The threads that an attempt begins with, at the key's first row and at any other. */
  private readonly starts: readonly (readonly Thread[])[]
  private readonly keys = new Set<string>()

  constructor(
    automaton: Automaton,
    definitions: readonly Definition[],
    registers: readonly Register[],
    merger: RunMerger,
    cursor: Cursor,
  ) {
    this.definitions = definitions
    this.registers = registers
    this.merger = merger
    this.cursor = cursor
    this.written = definitions.map((_, variable) =>
      [...registers.keys()].filter((register) => registers[register]!.members.includes(variable)),
    )
    const cells = registers.map(() => undefined)
    this.starts = [automaton.atFirstRow, automaton.atLaterRow].map((state) => [
      { state, cells, origin: 0, end: NO_ROW, timeMs: Number.NaN },
    ])
  }

  /** A run that is yet to read the row at `position`. */
  begin(position: number): Run {
    const threads = this.starts[position === 0 ? 0 : 1]!
    const start = threads[0]!
    return new Run(position, threads, start.state.accepts ? start : undefined)
  }

  /** False, with nothing changed, if NEXT needs a row that is yet to come. */
  step(run: Run): boolean {
    const { cursor } = this
    const { threads } = run
    this.steps += threads.length
    let next: Thread[] | undefined
    let accepted: Thread | undefined
    for (let place = 0; place < threads.length && accepted === undefined; place++) {
      const thread = threads[place]!
      const { edges } = thread.state
      cursor.cells = thread.cells
      for (let option = 0; option < edges.length && accepted === undefined; option++) {
        const moved = this.follow(thread, edges[option]!)
        if (moved === undefined) continue
        // What comes after a match is worse than it, so is never tried.
        if (moved.state.accepts) accepted = moved
        if (!moved.state.isOpen) continue
        if (next === undefined) next = [moved]
        else if (this.isNew(moved, next)) checkPartialMatches(next.push(moved))
      }
    }
    if (cursor.isStarved) {
      cursor.isStarved = false
      return false
    }
    run.isWaiting = next?.length === 1 && threads.length === 1 && next[0] === threads[0]
    if (!run.isWaiting) run.threads = next ?? NONE
    if (accepted !== undefined) run.accepted = accepted
    run.position++
    return true
  }

  private follow(thread: Thread, edge: Edge): Thread | undefined {
    try {
      if (edge.variable === SKIP) return this.skip(thread, edge)
      return this.fits(edge.variable) ? this.take(thread, edge) : undefined
    } catch (error) {
      this.cursor.failRow(error)
      return undefined
    }
  }

  private fits(variable: number): boolean {
    this.cursor.variable = variable
    return this.definitions[variable]!.test(this.cursor)
  }

  private skip(thread: Thread, edge: Edge): Thread | undefined {
    for (const variable of edge.unless) if (this.fits(variable)) return undefined
    const state = edge.target
    const { cells, origin, end, timeMs } = thread
    return state === thread.state ? thread : { state, cells, origin, end, timeMs }
  }

  private take(thread: Thread, edge: Edge): Thread {
    const { cursor } = this
    const written = this.written[edge.variable]!
    let { cells } = thread
    if (written.length > 0) {
      const changed = cells.slice()
      cursor.isExcluded = edge.excluded
      for (const register of written) {
        const { input, summary } = this.registers[register]!
        const value = input(cursor)
        if (value !== undefined) changed[register] = summary.add(changed[register], value)
      }
      cells = changed
    }
    const { position, rows } = cursor
    const state = edge.target
    return { state, cells, origin: thread.origin, end: position + 1, timeMs: rows.timeAt(position) }
  }

  /** False if a better thread has the same future, so that `thread` could never win. */
  private isNew(thread: Thread, better: readonly Thread[]): boolean {
    const { merger, keys } = this
    if (better.length <= FEW_THREADS) {
      if (better.some((other) => merger.areAlike(other, thread))) return false
      if (better.length < FEW_THREADS) return true
      keys.clear()
      for (const other of better) keys.add(merger.threadKey(other) ?? '')
    }
    const key = merger.threadKey(thread)
    return key === undefined || keys.size < keys.add(key).size
  }
}
