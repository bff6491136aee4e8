import type { Latencies } from '../../broker-node/meters.js'

export interface Sample {
  readonly value: number
  readonly labels?: Record<string, string | number>
  /** Added to the family's name, as a histogram's series are. */
  readonly suffix?: string
}

/** A metric as it stands at one scrape. Its name lacks the common prefix. */
export interface Family {
  readonly type: 'counter' | 'gauge' | 'histogram'
  readonly name: string
  readonly help: string
  readonly samples: Sample[]
}

const familyOf =
  (type: Family['type']) =>
  (name: string, help: string, samples: number | Sample[]): Family => ({
    type,
    name,
    help,
    samples: typeof samples === 'number' ? [{ value: samples }] : samples,
  })

export const counter = familyOf('counter')
export const gauge = familyOf('gauge')

export function histogram(name: string, help: string, { buckets, sumMs }: Latencies): Family {
  let count = 0
  const samples = buckets.map(({ boundMs, events }): Sample => {
    count += events
    return { suffix: '_bucket', labels: { le: Number.isFinite(boundMs) ? boundMs / 1000 : '+Inf' }, value: count }
  })
  samples.push({ suffix: '_sum', value: sumMs / 1000 }, { suffix: '_count', value: count })
  return { type: 'histogram', name, help, samples }
}

/** A sample for each entry, with the key as its label. */
export function by(label: string, values: Iterable<readonly [string, number]>, others = {}): Sample[] {
  return [...values].map(([key, value]) => ({ labels: { ...others, [label]: key }, value }))
}

export const sumOf = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((sum, item) => sum + of(item), 0)

export const mostOf = <Item>(items: readonly Item[], of: (item: Item) => number): number =>
  items.reduce((most, item) => Math.max(most, of(item)), 0)
