import type { DurableSpec } from '../protocol/durables.js'
import { CovercastError } from '../protocol/errors.js'
import { type Bookmark, parseCursor } from './cursor-text.js'
import { type DurableSettings, specOf } from './durables.js'
import type { LatestOptions } from './latest.js'
import type { Wanted } from './live-subscription.js'
import type { Since } from './since.js'
import type { ReadOptions } from './subscription.js'

const FILTER_LIMIT = 1_000_000

export interface SubscribeOptions extends ReadOptions, LatestOptions, DurableSettings {
  /** The name of a subscription that outlives the client and the broker. A new reader takes it over. */
  durable?: string
  /** The name of a durable subscription whose events are shared among its readers. */
  group?: string
  /** Replays from then, out of every broker's log, and runs on into live. */
  since?: Since
  /** Goes on from what another subscription's `cursor()` gave. It overrides `since`. */
  cursor?: string
}

export type PlainOptions = Omit<SubscribeOptions, keyof (LatestOptions & DurableSettings) | 'durable' | 'group'> &
  ReadOptions &
  Partial<Record<'snapshot' | 'slow' | 'durable' | 'group', undefined>>

export function checkFilterText(filter: unknown): void {
  if (typeof filter !== 'string' || filter.length > FILTER_LIMIT) {
    throw new CovercastError(
      'bad_request',
      `A filter is text of at most ${FILTER_LIMIT} characters. Options come after it: subscribe(type, '', options).`,
    )
  }
}

/** Durable, of the latest values, or from a cursor. Options that ask for two of these are refused. */
export function wayOfReading(
  wanted: Wanted,
  options: SubscribeOptions,
): { spec?: DurableSpec; wantsLatest: boolean; bookmark?: Bookmark } {
  const spec = specOf(wanted, options)
  const wantsLatest = options.snapshot || (options.slow ?? 'all') !== 'all'
  if (spec && wantsLatest) {
    throw new CovercastError('bad_request', 'A durable or a group gets every event, so it takes no snapshot or slow.')
  }
  const bookmark = options.cursor === undefined ? undefined : parseCursor(options.cursor)
  if (bookmark && (spec || wantsLatest)) {
    throw new CovercastError('bad_request', 'A cursor cannot go with durable, group, snapshot or slow.')
  }
  return { spec, wantsLatest, bookmark }
}
