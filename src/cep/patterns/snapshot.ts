import type { Row } from '../row.js'
import type { CompiledPattern } from './compile.js'
import { Matcher } from './matcher.js'
import { Rope } from './rope.js'
import { Attempt, Run, type Thread } from './run.js'

/** A matcher as flat, plain data. Runs and ropes are shared and form long chains, so they are listed once and referred to by place. */
export interface Snapshot extends Pick<Matcher, 'key' | 'next' | 'credit' | 'matchCount' | 'covered' | 'isStarved'> {
  readonly firstPosition: number
  readonly rows: readonly (readonly [Row, timeMs: number])[]
  readonly attempts: readonly (readonly [start: number, startMs: number, run?: number, match?: SavedThread])[]
  readonly following: readonly number[]
  readonly runs: readonly (readonly [position: number, SavedThread[], accepted?: SavedThread, mergedInto?: number])[]
  readonly ropes: readonly (readonly [left?: number, right?: number, item?: unknown])[]
}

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
    return Array.from(this.places.keys(), save)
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
  for (const { run } of matcher.attempts) if (run) pattern.merger.shorten(run)
  const positions = Array.from({ length: rows.end - rows.start }, (_, place) => rows.start + place)
  return {
    ...{ key, next, credit, matchCount, covered, isStarved },
    firstPosition: rows.start,
    rows: positions.map((position) => [rows.rowAt(position), rows.timeAt(position)]),
    attempts: Array.from(matcher.attempts, ({ start, startMs, run, match }) => {
      return [start, startMs, runs.of(run), match && saveThread(match)]
    }),
    following: matcher.runs.filter((run) => run.isLive).map((run) => runs.of(run)!),
    runs: runs.saveAll(({ position, threads, accepted, mergedInto }) => {
      return [position, threads.map(saveThread), accepted && saveThread(accepted), runs.of(mergedInto)]
    }),
    ropes: ropes.saveAll(({ left, right, item }) => [ropes.of(left), ropes.of(right), item]),
  }
}

export function restoreMatcher(snapshot: Snapshot, pattern: CompiledPattern): Matcher {
  const { key, firstPosition, next, credit, matchCount, covered, isStarved } = snapshot
  const matcher = Object.assign(new Matcher(pattern, key, firstPosition), {
    next,
    credit,
    matchCount,
    covered,
    isStarved,
  })
  for (const [row, timeMs] of snapshot.rows) matcher.rows.push(row, timeMs)

  const ropes = snapshot.ropes.map(([, , item]) => new Rope(undefined, undefined, item))
  for (const [place, [left, right]] of snapshot.ropes.entries()) {
    Object.assign(ropes[place]!, { left: at(ropes, left), right: at(ropes, right) })
  }
  const restoreThread = ([id, saved, origin, end, timeMs]: SavedThread): Thread => {
    const cells = saved.map((cell, place) => (pattern.registers[place]!.summary.isList ? at(ropes, cell) : cell))
    return { state: pattern.automaton.state(id), cells, origin, end, timeMs }
  }
  const runs = snapshot.runs.map(([position, threads, accepted]) => {
    return new Run(position, threads.map(restoreThread), accepted && restoreThread(accepted))
  })
  for (const [place, [, , , mergedInto]] of snapshot.runs.entries()) {
    if (mergedInto !== undefined) runs[place]!.handOver(runs[mergedInto]!)
  }
  matcher.runs = snapshot.following.map((place) => runs[place]!)

  for (const [start, startMs, run, match] of snapshot.attempts) {
    const attempt = new Attempt(start, startMs, at(runs, run))
    attempt.match = match && restoreThread(match)
    attempt.run?.current().add(attempt)
    matcher.attempts.append(attempt)
  }
  return matcher
}

const at = <Thing>(things: readonly Thing[], place: unknown): Thing | undefined =>
  typeof place === 'number' ? things[place] : undefined
