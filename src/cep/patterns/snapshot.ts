import type { Row } from '../row.js'
import type { CompiledPattern } from './compile.js'
import { Matcher } from './matcher.js'
import { Rope } from './rope.js'
import { Attempt, Run, type Thread } from './run.js'

/** A matcher as flat, plain data. Runs and ropes are shared and form long chains, so they are listed once and referred to by place. */
export type Snapshot = readonly [
  key: readonly unknown[],
  counts: readonly [next: number, credit: number, matchCount: number, covered: number, firstPosition: number],
  isStarved: boolean,
  rows: readonly Row[],
  times: readonly number[],
  attempts: readonly SavedAttempt[],
  following: readonly number[],
  runs: readonly (readonly [position: number, SavedThread[], accepted?: SavedThread, mergedInto?: number])[],
  ropes: readonly (readonly [left?: number, right?: number, item?: unknown])[],
]

type SavedAttempt = readonly [start: number, startMs: number, run?: number, match?: SavedThread]
type SavedThread = readonly [state: number, cells: unknown[], origin: number, end: number, timeMs: number]

/** Gives each thing a place when it is first met. */
class Places<Thing> {
  private readonly places = new Map<Thing, number>()

  of(thing: Thing | undefined): number | undefined {
    if (thing === undefined) return undefined
    if (!this.places.has(thing)) this.places.set(thing, this.places.size)
    return this.places.get(thing)
  }

  /** Includes the things that `save` meets on the way. */
  saveAll<Saved>(save: (thing: Thing) => Saved): Saved[] {
    const saved: Saved[] = []
    for (const thing of this.places.keys()) saved.push(save(thing))
    return saved
  }
}

export function saveMatcher(matcher: Matcher, pattern: CompiledPattern): Snapshot {
  const { key, next, credit, matchCount, covered, isStarved, rows } = matcher
  const runs = new Places<Run>()
  const ropes = new Places<Rope<unknown>>()
  const saveThread = ({ state, cells, origin, end, timeMs }: Thread): SavedThread => {
    return [state.id, cells.map((cell) => (cell instanceof Rope ? ropes.of(cell) : cell)), origin, end, timeMs]
  }
  // Shortening the chains first leaves out the runs in the middle of them.
  const { oldest } = matcher.attempts
  for (let attempt = oldest; attempt; attempt = attempt.newer) if (attempt.run) pattern.merger.shorten(attempt.run)
  const attempts: SavedAttempt[] = []
  for (let attempt = oldest; attempt; attempt = attempt.newer) {
    const { start, startMs, run, match } = attempt
    attempts.push([start, startMs, runs.of(run), match && saveThread(match)])
  }
  const held: Row[] = []
  const times: number[] = []
  for (let position = rows.start; position < rows.end; position++) {
    held.push(rows.rowAt(position))
    times.push(rows.timeAt(position))
  }
  return [
    key,
    [next, credit, matchCount, covered, rows.start],
    isStarved,
    held,
    times,
    attempts,
    matcher.runs.filter((run) => run.isLive).map((run) => runs.of(run)!),
    runs.saveAll(({ position, threads, accepted, mergedInto }) => {
      return [position, threads.map(saveThread), accepted && saveThread(accepted), runs.of(mergedInto)]
    }),
    ropes.saveAll(({ left, right, item }) => [ropes.of(left), ropes.of(right), item]),
  ]
}

export function restoreMatcher(snapshot: Snapshot, pattern: CompiledPattern): Matcher {
  const [key, counts, isStarved, rows, times, attempts, following, savedRuns, savedRopes] = snapshot
  const [next, credit, matchCount, covered, firstPosition] = counts
  const matcher = Object.assign(new Matcher(pattern, key, firstPosition), {
    next,
    credit,
    matchCount,
    covered,
    isStarved,
  })
  for (const [place, row] of rows.entries()) matcher.rows.push(row, times[place]!)

  const ropes = savedRopes.map(([, , item]) => new Rope(undefined, undefined, item))
  for (const [place, [left, right]] of savedRopes.entries()) {
    Object.assign(ropes[place]!, { left: at(ropes, left), right: at(ropes, right) })
  }
  const restoreThread = ([id, saved, origin, end, timeMs]: SavedThread): Thread => {
    const cells = saved.map((cell, place) => (pattern.registers[place]!.summary.isList ? at(ropes, cell) : cell))
    return { state: pattern.automaton.state(id), cells, origin, end, timeMs }
  }
  const runs = savedRuns.map(([position, threads, accepted]) => {
    return new Run(position, threads.map(restoreThread), accepted && restoreThread(accepted))
  })
  for (const [place, [, , , mergedInto]] of savedRuns.entries()) {
    if (mergedInto !== undefined) runs[place]!.handOver(runs[mergedInto]!)
  }
  matcher.runs = following.map((place) => runs[place]!)

  for (const [start, startMs, run, match] of attempts) {
    const attempt = new Attempt(start, startMs, at(runs, run))
    attempt.match = match && restoreThread(match)
    attempt.run?.current().add(attempt)
    matcher.attempts.append(attempt)
  }
  return matcher
}

const at = <Thing>(things: readonly Thing[], place: unknown): Thing | undefined =>
  typeof place === 'number' ? things[place] : undefined
