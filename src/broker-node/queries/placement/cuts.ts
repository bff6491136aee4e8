import { logIdOf, type Place } from '../../../protocol/position.js'
import type { Horizon } from '../../../protocol/record.js'
import { type Bookmark, newStanding } from '../stored.js'
import type { Cut } from './orders.js'
import { shareOf } from './shares.js'

interface Succession {
  /** What the old parts read. */
  readonly inputs: readonly string[]
  /** The inputs that the new parts know to be results. */
  readonly queries: readonly string[]
  /** The tables that the new parts read again from the beginning. */
  readonly reread: readonly string[]
  readonly keepsState: boolean
}

/**
 * Where new parts start. The old ones may have stopped at different places in a log, so the new go back to the
 * earliest, and pass over the events that each old part had read beyond it.
 */
export function mergedCut(cuts: readonly Cut[], { inputs, queries, reread, keepsState }: Succession): Cut {
  const results = [...new Set([...queries, ...(keepsState ? cuts.flatMap((cut) => cut.queries) : [])])]
  const bookmarks = [undefined, ...results.filter((type) => !reread.includes(type))].flatMap((type) => {
    const marks = cuts.map((cut) => bookmarksFor(cut, type, inputs))
    const filters = cuts.map(({ shares }) => shareOf(type === undefined ? inputs : [type], shares))
    const known = cuts.flatMap(({ standing }) => standing.bookmarks.filter((mark) => mark.results === type))
    const markedIn = (log: string) => marks.map((each) => each.get(log))
    return [...new Set(known.map(({ log }) => log))].map((log) => earliest(log, type, markedIn(log), filters))
  })
  const standing = { ...newStanding(), bookmarks }
  if (keepsState && cuts.length > 0) standing.horizon = leastOf(cuts.map((cut) => cut.standing.horizon))
  const skipped = new Map(cuts.flatMap((cut) => cut.skipped.map((gap) => [JSON.stringify(gap), gap])))
  return { standing, queries: results, skipped: [...skipped.values()], shares: [] }
}

/** The same, for the one part that carries on the old ones' counts. */
export function withCounts(cut: Cut, cuts: readonly Cut[]): Cut {
  const standing = { ...cut.standing }
  for (const count of ['rowsIn', 'rowsOut', 'rowsRejected'] as const) {
    standing[count] = cuts.reduce((sum, each) => sum + each.standing[count], 0)
  }
  return { ...cut, standing }
}

/** A part that had not yet heard that an input is a query's results read it with the published events. */
function bookmarksFor(cut: Cut, type: string | undefined, inputs: readonly string[]): Map<string, Bookmark> {
  const results = type !== undefined && inputs.includes(type) && !cut.queries.includes(type) ? undefined : type
  return new Map(cut.standing.bookmarks.filter((mark) => mark.results === results).map((mark) => [mark.log, mark]))
}

function earliest(
  log: string,
  results: string | undefined,
  marks: readonly (Bookmark | undefined)[],
  filters: readonly string[],
): Bookmark {
  const first = marks.reduce((least, mark) => (isBefore(mark, least) ? mark : least))
  const read = marks.flatMap((mark, at) => [
    ...(mark?.place ? [{ filter: filters[at]!, place: mark.place }] : []),
    ...(mark?.ahead ?? []),
  ])
  const distinct = new Map(read.map((each) => [JSON.stringify(each), each]))
  const ahead = [...distinct.values()].filter(({ place }) => !hasReached(first?.place, place))
  const stamp = Math.min(...marks.map((mark) => mark?.stamp ?? 0))
  return {
    log,
    results,
    place: first?.place,
    lagging: first?.lagging,
    stamp,
    ahead,
    isSpent: marks.every((mark) => mark?.isSpent),
    isMixed: marks.some((mark) => mark?.isMixed) || undefined,
  }
}

function isBefore(a: Bookmark | undefined, b: Bookmark | undefined): boolean {
  if (!a?.place || !b?.place) return !a?.place
  return logIdOf(a.place.epoch) === logIdOf(b.place.epoch) ? a.place.position < b.place.position : a.stamp < b.stamp
}

export const hasReached = (place: Place | undefined, mark: Place): boolean =>
  place !== undefined && logIdOf(place.epoch) === logIdOf(mark.epoch) && place.position >= mark.position

function leastOf(horizons: readonly Horizon[]): Horizon {
  const lagging = new Map<string, number>()
  for (const [feeder, stamp] of horizons.flatMap((horizon) => horizon.lagging ?? [])) {
    lagging.set(feeder, Math.min(stamp, lagging.get(feeder) ?? Infinity))
  }
  const stamp = Math.min(...horizons.map((horizon) => horizon.stamp))
  return lagging.size > 0 ? { stamp, lagging: [...lagging] } : { stamp }
}
