import { didYouMean, errorAt, type Source } from '../filters/source.js'
import { nameSchema } from '../protocol/names.js'
import { parseSize } from '../protocol/size.js'
import { isTimeZone, parseDuration, readTime } from '../protocol/time.js'
import type { OptionSetting } from './sql/ast.js'

/** What `CREATE QUERY … WITH (…)` sets. */
export interface QueryOptions {
  /** How long a key waits for rows that are out of order. If unset: one second, or none for a row timed by its arrival. */
  readonly latenessMs?: number
  /** How long a key that several logs feed waits for one that is cut off. */
  readonly maxWaitMs: number
  /** How far a row's time may be ahead of its arrival. */
  readonly maxAheadMs: number
  /** How long a key with nothing pending is remembered, so that a late row is known as late and a window can be revised. */
  readonly rememberMs: number
  /** If unset, a live query has `DEFAULT_MAX_STATE_BYTES` and `run` has no limit. */
  readonly maxStateBytes?: number
  readonly timeZone: string
  readonly clock: 'arrival' | 'data'
  /** Where in history a new query starts: 'start', 'now', a duration or a time. */
  readonly since?: string
  /** The broker that is to run it, or `AT_SOURCES`. */
  readonly at?: string
  /** Over how many brokers its keys are spread. */
  readonly parallelism?: number
}

/** A copy runs at each origin of the input. */
export const AT_SOURCES = 'sources'
const PARALLELISM_LIMIT = 128

export const DEFAULT_LATENESS_MS = 1000
export const DEFAULT_MAX_STATE_BYTES = 256_000_000

const DEFAULTS: QueryOptions = {
  maxWaitMs: 60_000,
  maxAheadMs: 3_600_000,
  rememberMs: 86_400_000,
  timeZone: 'UTC',
  clock: 'arrival',
}

interface Option {
  readonly field: keyof QueryOptions
  readonly expected: string
  readonly read: (text: string) => unknown
}

const duration = (field: keyof QueryOptions): Option => ({
  field,
  expected: "a duration, such as '5s' or '10m'",
  read: (text) => (text === '0' ? 0 : parseDuration(text)),
})

const readSize = (text: string): number | null => parseSize(text) || null

const readParallelism = (text: string): number | null =>
  /^[1-9]\d*$/.test(text) && Number(text) <= PARALLELISM_LIMIT ? Number(text) : null

const textIf = (isValid: (text: string) => boolean) => (text: string) => (isValid(text) ? text : null)

const OPTIONS = new Map<string, Option>([
  ['lateness', duration('latenessMs')],
  ['max_wait', duration('maxWaitMs')],
  ['max_ahead', duration('maxAheadMs')],
  ['remember', duration('rememberMs')],
  ['max_state', { field: 'maxStateBytes', expected: "a size, such as '64MB'", read: readSize }],
  ['time_zone', { field: 'timeZone', expected: "a time zone, such as 'Europe/Paris'", read: textIf(isTimeZone) }],
  [
    'at',
    {
      field: 'at',
      expected: "a broker's name, or 'sources'",
      read: textIf((text) => nameSchema.safeParse(text).success),
    },
  ],
  [
    'parallelism',
    { field: 'parallelism', expected: `a whole number from 1 to ${PARALLELISM_LIMIT}`, read: readParallelism },
  ],
  ['clock', { field: 'clock', expected: "'arrival' or 'data'", read: textIf((text) => /^(arrival|data)$/.test(text)) }],
  [
    'since',
    {
      field: 'since',
      expected: "'start', 'now', a duration such as '1h', or an ISO 8601 time",
      read: textIf((text) => text === 'start' || text === 'now' || (parseDuration(text) ?? readTime(text)) !== null),
    },
  ],
])

export function readOptions(settings: readonly OptionSetting[], source: Source): QueryOptions {
  const set = new Map<string, unknown>()
  for (const { name, value } of settings) {
    const refuse = (reason: string) => errorAt(source, name.start, reason)
    const option = OPTIONS.get(name.text)
    if (!option) {
      const names = [...OPTIONS.keys()]
      throw refuse(
        `there is no option "${name.text}"${didYouMean(name.text, names) || `; there are ${names.join(', ')}`}`,
      )
    }
    if (set.has(option.field)) throw refuse(`${name.text} is set twice`)
    const setting = option.read(value)
    if (setting === null) throw refuse(`${name.text} must be ${option.expected}, not '${value}'`)
    set.set(option.field, setting)
  }
  // A spread would give each query's options a hidden class of their own, which a crowd of queries is slow to read.
  return Object.assign({}, DEFAULTS, Object.fromEntries(set))
}
