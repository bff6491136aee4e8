import type { Aggregate } from './aggregate.js'
import { distinctCount, type Tallies, tally } from './collecting.js'

/** Exact. It counts each distinct number, so readings that repeat cost nothing more. */
function overRanks(result: (atRank: (rank: number) => number, count: number) => number): Aggregate<Tallies, number> {
  return {
    ...distinctCount,
    add: (tallies, value) => tally(tallies, value, 1),
    result(tallies) {
      if (tallies.size === 0) return null
      const values = Float64Array.from(tallies.keys() as Iterable<number>).sort()
      let count = 0
      const ends = values.map((value) => (count += tallies.get(value)!))
      return result((rank) => values[ends.findIndex((end) => end > rank)]!, count)
    },
  }
}

/** Between the two nearest values, in proportion. */
export const continuousPercentile = (fraction: number) =>
  overRanks((atRank, count) => {
    const rank = fraction * (count - 1)
    const [below, above] = [atRank(Math.floor(rank)), atRank(Math.ceil(rank))]
    const share = rank % 1
    return below === above ? below : below * (1 - share) + above * share
  })

/** The least value that so large a share of the values are at or below. */
export const discretePercentile = (fraction: number) =>
  overRanks((atRank, count) => atRank(Math.max(0, Math.ceil(fraction * count) - 1)))
