import type { Register } from './registers.js'
import { NO_ROW, Run, type Thread } from './run.js'

/** Joins and compares threads, which takes knowing what their cells are. */
export class RunMerger {
  private readonly registers: readonly Register[]
  private readonly defineCount: number

  /** The first `defineCount` registers are DEFINE's. */
  constructor(registers: readonly Register[], defineCount: number) {
    this.registers = registers
    this.defineCount = defineCount
  }

  /** Which of the first `count` runs is alike to `run`. Where they are many, `places` has them by key, and gains `run`. */
  findAlike(run: Run, runs: readonly Run[], count: number, places?: Map<string, number>): number | undefined {
    if (places === undefined) {
      for (let place = 0; place < count; place++) if (this.runsAreAlike(run, runs[place]!)) return place
      return undefined
    }
    const keys = run.threads.map((thread) => this.threadKey(thread))
    if (keys.includes(undefined)) return undefined
    const key = keys.join('\r')
    const place = places.get(key)
    if (place === undefined) places.set(key, count)
    return place
  }

  private runsAreAlike({ position, threads }: Run, other: Run): boolean {
    if (position !== other.position || threads.length !== other.threads.length) return false
    return other.threads.every((thread, place) => this.areAlike(thread, threads[place]!))
  }

  /** True if the threads have the same future. */
  areAlike(a: Thread, b: Thread): boolean {
    if (a.state !== b.state) return false
    for (const register of a.state.live) {
      const mine = a.cells[register]
      const theirs = b.cells[register]
      if (mine === theirs) continue
      if (typeof mine !== 'object' || typeof theirs !== 'object') return false
      const { summary } = this.registers[register]!
      if (summary.key(mine) !== (summary.key(theirs) ?? '')) return false
    }
    return true
  }

  /** The same for threads that have the same future; undefined if that cannot be told. */
  threadKey({ state, cells }: Thread): string | undefined {
    let key = `${state.id}`
    for (const register of state.live) {
      const cell = cells[register]
      const part = cell === undefined ? '' : this.registers[register]!.summary.key(cell)
      if (part === undefined) return undefined
      key += `\n${part}`
    }
    return key
  }

  merge(a: Run, b: Run): Run {
    const threads = a.threads.map(({ state, cells }, origin) => {
      return { state, cells: cells.slice().fill(undefined, this.defineCount), origin, end: NO_ROW, timeMs: Number.NaN }
    })
    const merged = new Run(a.position, threads, undefined)
    const [larger, smaller] = a.attempts.length < b.attempts.length ? [b, a] : [a, b]
    merged.attempts = larger.attempts
    for (const attempt of smaller.attempts) merged.attempts.push(attempt)
    merged.openAttempts = a.openAttempts + b.openAttempts
    a.handOver(merged)
    b.handOver(merged)
    return merged
  }

  /** Joins the paths along the chain of merges after `run`. As in union-find, every run in it gains, so attempts share this work. */
  shorten(run: Run): void {
    if (run.mergedInto?.mergedInto === undefined) return
    const chain = [run]
    let last = run.mergedInto
    for (; last.mergedInto !== undefined; last = last.mergedInto) chain.push(last)
    for (let link = chain.length - 2; link >= 0; link--) {
      const earlier = chain[link]!
      const later = chain[link + 1]!
      const threads = later.threads.map((thread) => this.through(earlier, thread)!)
      if (later.accepted !== undefined) {
        const place = later.threads.indexOf(later.accepted)
        earlier.accepted = place < 0 ? this.through(earlier, later.accepted) : threads[place]
      }
      earlier.threads = threads
      earlier.mergedInto = last
    }
  }

  /** The match of an attempt that began in `run`, if the current run ends with `thread`, or with no match of its own. */
  matchOf(run: Run, thread: Thread | undefined): Thread | undefined {
    if (run.mergedInto === undefined) return thread
    if (thread === undefined && !run.current().inheritsMatch) return undefined
    this.shorten(run)
    return this.through(run, thread) ?? run.accepted
  }

  /** `later`, from the run that `run` was merged into, with its rows in `run` put before its own. */
  private through(run: Run, later: Thread | undefined): Thread | undefined {
    if (later === undefined) return undefined
    const earlier = run.threads[later.origin]!
    const cells = later.cells.slice()
    for (let register = this.defineCount; register < cells.length; register++) {
      const before = earlier.cells[register]
      const after = cells[register]
      if (before === undefined) continue
      cells[register] = after === undefined ? before : this.registers[register]!.summary.join(before, after)
    }
    const { end, timeMs } = later.end === NO_ROW ? earlier : later
    return { state: later.state, cells, origin: earlier.origin, end, timeMs }
  }
}
