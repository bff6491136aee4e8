const MAX_BUCKETS = 2048
const EXACT_BITS = 52
/** With 6 bits of fraction, the middle of a bucket is within 2^-7 = 0.8% of all that it holds. */
const COARSEST_BITS = 6

/**
 * A sketch for percentiles. A bucket is a number cut to `bits` binary places of fraction. It starts exact, and drops
 * a place whenever it has too many buckets, so values that lie close together, like prices, keep most of their digits.
 * Counts are whole numbers, so a part can be taken out again exactly.
 */
export interface Histogram {
  bits: number
  total: number
  /** Ascending. */
  buckets: number[]
  counts: number[]
}

export const emptyHistogram = (): Histogram => ({ bits: EXACT_BITS, total: 0, buckets: [], counts: [] })

export function copyHistogram({ bits, total, buckets, counts }: Histogram): Histogram {
  return { bits, total, buckets: buckets.slice(), counts: counts.slice() }
}

/** A negative `count` takes values out. */
export function tally(histogram: Histogram, value: number, count: number): Histogram {
  const { buckets, counts } = histogram
  const bucket = truncate(value, histogram.bits)
  const at = placeOf(buckets, bucket)
  histogram.total += count
  if (buckets[at] !== bucket) {
    buckets.splice(at, 0, bucket)
    counts.splice(at, 0, count)
  } else if (counts[at] === -count) {
    buckets.splice(at, 1)
    counts.splice(at, 1)
  } else counts[at]! += count
  while (histogram.buckets.length > MAX_BUCKETS && histogram.bits > COARSEST_BITS) {
    coarsen(histogram, histogram.bits - 1)
  }
  return histogram
}

/** Adds (`sign` 1) or takes out (`sign` -1) all that `part` holds. */
export function tallyAll(histogram: Histogram, part: Histogram, sign: 1 | -1): Histogram {
  if (part.bits < histogram.bits) coarsen(histogram, part.bits)
  for (let i = 0; i < part.buckets.length; i++) tally(histogram, part.buckets[i]!, sign * part.counts[i]!)
  return histogram
}

/** The least value that `fraction` of all values are at or below, as SQL's `percentile_disc`. */
export function percentileOf({ bits, total, buckets, counts }: Histogram, fraction: number): number | null {
  if (total === 0) return null
  // 0.07 * 100 is 7.000000000000001, which must not round up to 8.
  let remaining = Math.ceil(fraction * total * (1 - Number.EPSILON)) - counts[0]!
  let at = 0
  while (remaining > 0) remaining -= counts[++at]!
  const bucket = buckets[at]!
  return bits === EXACT_BITS ? bucket : bucket + truncate(bucket, 0) / 2 ** (bits + 1)
}

function coarsen(histogram: Histogram, bits: number): void {
  const buckets: number[] = []
  const counts: number[] = []
  histogram.buckets.forEach((fine, i) => {
    const bucket = truncate(fine, bits)
    if (buckets.at(-1) === bucket) counts[counts.length - 1]! += histogram.counts[i]!
    else counts[buckets.push(bucket) - 1] = histogram.counts[i]!
  })
  Object.assign(histogram, { bits, buckets, counts })
}

function placeOf(buckets: number[], bucket: number): number {
  let low = 0
  for (let high = buckets.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (buckets[middle]! < bucket) low = middle + 1
    else high = middle
  }
  return low
}

const double = new DataView(new ArrayBuffer(8))

/** Rounds towards zero. A double's fraction is the last 20 bits of its first word and all of its second. */
function truncate(value: number, bits: number): number {
  double.setFloat64(0, value)
  if (bits > 20) double.setInt32(4, double.getInt32(4) & (-1 << (EXACT_BITS - bits)))
  else {
    double.setInt32(0, double.getInt32(0) & (-1 << (20 - bits)))
    double.setInt32(4, 0)
  }
  return double.getFloat64(0)
}
