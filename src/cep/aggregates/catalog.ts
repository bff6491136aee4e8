import type { Value } from '../../filters/values.js'
import type { UserAggregate } from '../functions.js'
import type { Aggregate } from './aggregate.js'
import { approximateDistinct, approximatePercentile } from './approximate.js'
import { extreme, extremeBy, first, last } from './choosing.js'
import { collecting, joining } from './collecting.js'
import { average, count, movingAverage, spread, sum } from './numeric.js'
import { continuousPercentile, discretePercentile } from './percentile.js'

export interface Definition {
  /**
   * What the aggregate is given. 'number' and 'value' skip rows that have none; 'any' keeps NULLs, unless IGNORE NULLS
   * is written; 'truth' is a condition, and skips rows where it is NULL; 'true' skips those where it is false too;
   * 'pair' is two arguments, and skips rows where the second is NULL.
   */
  readonly takes: 'number' | 'value' | 'any' | 'truth' | 'true' | 'pair'
  /** It is made from a constant, where the last argument is one: a number from 0 to 1, or text. */
  readonly aggregate: Aggregate | ((fraction: number) => Aggregate) | { withText(text: string): Aggregate }
}

const sampleVariance: Definition = { takes: 'number', aggregate: spread('sample', 'variance') }
const sampleDeviation: Definition = { takes: 'number', aggregate: spread('sample', 'deviation') }

export const builtInAggregates: ReadonlyMap<string, Definition> = new Map<string, Definition>([
  ['count', { takes: 'value', aggregate: count }],
  ['count_if', { takes: 'true', aggregate: count }],
  ['bool_or', { takes: 'truth', aggregate: extreme(1) }],
  ['bool_and', { takes: 'truth', aggregate: extreme(-1) }],
  ['any_value', { takes: 'value', aggregate: first }],
  ['sum', { takes: 'number', aggregate: sum }],
  ['avg', { takes: 'number', aggregate: average }],
  ['min', { takes: 'value', aggregate: extreme(-1) }],
  ['max', { takes: 'value', aggregate: extreme(1) }],
  ['min_by', { takes: 'pair', aggregate: extremeBy(-1) }],
  ['max_by', { takes: 'pair', aggregate: extremeBy(1) }],
  ['first', { takes: 'value', aggregate: first }],
  ['last', { takes: 'value', aggregate: last }],
  ['first_value', { takes: 'any', aggregate: first }],
  ['last_value', { takes: 'any', aggregate: last }],
  ['variance', sampleVariance],
  ['var_samp', sampleVariance],
  ['var_pop', { takes: 'number', aggregate: spread('population', 'variance') }],
  ['stddev', sampleDeviation],
  ['stddev_samp', sampleDeviation],
  ['stddev_pop', { takes: 'number', aggregate: spread('population', 'deviation') }],
  ['ema', { takes: 'number', aggregate: movingAverage }],
  ['array_agg', { takes: 'any', aggregate: collecting<Value>((values) => (values.length > 0 ? values : null)) }],
  ['string_agg', { takes: 'value', aggregate: { withText: joining } }],
  ['listagg', { takes: 'value', aggregate: { withText: joining } }],
  ['median', { takes: 'number', aggregate: continuousPercentile(0.5) }],
  ['percentile_cont', { takes: 'number', aggregate: continuousPercentile }],
  ['percentile_disc', { takes: 'number', aggregate: discretePercentile }],
  ['approx_distinct', { takes: 'value', aggregate: approximateDistinct }],
  ['approx_count_distinct', { takes: 'value', aggregate: approximateDistinct }],
  ['approx_percentile', { takes: 'number', aggregate: approximatePercentile }],
])

export function isAggregate(name: string, users?: ReadonlyMap<string, UserAggregate>): boolean {
  return builtInAggregates.has(name) || users?.has(name) === true
}
