import { type Value, valueKey } from '../../filters/values.js'
import { hashText } from '../sketches/hash.js'
import { copyHistogram, emptyHistogram, type Histogram, percentileOf, tally, tallyAll } from '../sketches/histogram.js'
import { addHash, copyHyperLogLog, estimateDistinct, type HyperLogLog, unite } from '../sketches/hyperloglog.js'
import type { Aggregate } from './aggregate.js'
import { distinctCount } from './collecting.js'

export const approximateDistinct: Aggregate<HyperLogLog, Value> = {
  create: () => [],
  add: (sketch, value) => addHash(sketch, hashText(valueKey(value))),
  merge: unite,
  copy: copyHyperLogLog,
  result: estimateDistinct,
  rowByRow: distinctCount,
}

export const approximatePercentile = (fraction: number): Aggregate<Histogram, number> => ({
  create: emptyHistogram,
  add: (histogram, value) => tally(histogram, value, 1),
  merge: (older, newer) => tallyAll(older, newer, 1),
  subtract: (histogram, oldest) => tallyAll(histogram, oldest, -1),
  copy: copyHistogram,
  result: (histogram) => percentileOf(histogram, fraction),
})
