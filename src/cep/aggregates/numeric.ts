import { type Aggregate, share } from './aggregate.js'

const finite = (value: number): number | null => (Number.isFinite(value) ? value : null)

export const count: Aggregate<number> = {
  constantSize: true,
  create: () => 0,
  add: (state) => state + 1,
  merge: (older, newer) => older + newer,
  copy: share,
  result: share,
}

/** `lost` is what rounding has cost `sum` so far (Neumaier), so that 1e16 + 1 - 1e16 is 1. */
interface Total {
  count: number
  sum: number
  lost: number
}

function accumulate(total: Total, value: number): Total {
  const sum = total.sum + value
  total.lost += Math.abs(total.sum) >= Math.abs(value) ? total.sum - sum + value : value - sum + total.sum
  total.sum = sum
  return total
}

export const sum: Aggregate<Total, number> = {
  constantSize: true,
  create: () => ({ count: 0, sum: 0, lost: 0 }),
  add(total, value) {
    total.count++
    return accumulate(total, value)
  },
  merge(older, newer) {
    older.count += newer.count
    older.lost += newer.lost
    return accumulate(older, newer.sum)
  },
  copy: ({ count, sum, lost }) => ({ count, sum, lost }),
  result: (total) => (total.count === 0 ? null : finite(total.sum + total.lost)),
}

export const average: Aggregate<Total, number> = {
  ...sum,
  result: (total) => finite((total.sum + total.lost) / total.count),
}

/** `mean` is measured from `origin`, the first value, so that values such as 1e12 + 0.1 keep their small digits. */
interface Moments {
  count: number
  origin: number
  mean: number
  squares: number
}

/** Chan's formula, of which Welford's is the case of one new value. */
function combine(moments: Moments, count: number, origin: number, mean: number, squares: number): Moments {
  if (count === 0) return moments
  if (moments.count === 0) moments.origin = origin
  const step = origin - moments.origin + (mean - moments.mean)
  const weight = count / (moments.count + count)
  moments.squares += squares + step * step * weight * moments.count
  moments.mean += step * weight
  moments.count += count
  return moments
}

export function spread(of: 'sample' | 'population', as: 'variance' | 'deviation'): Aggregate<Moments, number> {
  const lostDegrees = of === 'sample' ? 1 : 0
  return {
    constantSize: true,
    create: () => ({ count: 0, origin: 0, mean: 0, squares: 0 }),
    add: (moments, value) => combine(moments, 1, value, 0, 0),
    merge: (older, newer) => combine(older, newer.count, newer.origin, newer.mean, newer.squares),
    copy: ({ count, origin, mean, squares }) => ({ count, origin, mean, squares }),
    result({ count, squares }) {
      if (count <= lostDegrees) return null
      const variance = squares / (count - lostDegrees)
      return finite(as === 'variance' ? variance : Math.sqrt(variance))
    },
  }
}

/** These values would turn an earlier average `a` into `a * decay + weighted`. In that form, stretches can be merged. */
interface Smoothing {
  first: number | null
  decay: number
  weighted: number
}

/** Starts at the first value, and moves `alpha` of the way to each later one. */
export function movingAverage(alpha: number): Aggregate<Smoothing, number> {
  const follow = (state: Smoothing, first: number | null, decay: number, weighted: number) => {
    state.first ??= first
    state.decay *= decay
    state.weighted = state.weighted * decay + weighted
    return state
  }
  return {
    constantSize: true,
    ordered: true,
    create: () => ({ first: null, decay: 1, weighted: 0 }),
    add: (state, value) => follow(state, value, 1 - alpha, alpha * value),
    merge: (older, newer) => follow(older, newer.first, newer.decay, newer.weighted),
    copy: (state) => ({ ...state }),
    result: ({ first, decay, weighted }) => (first === null ? null : finite(first * decay + weighted)),
  }
}
