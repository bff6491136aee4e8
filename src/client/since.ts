import { CovercastError } from '../protocol/errors.js'
import { parseDuration, readTime } from '../protocol/time.js'

/** `'start'` for all that is retained, a duration such as `'1h'`, or a time. */
export type Since = string | number | Date

/** The arrival stamp from which to read. 0 is the start. */
export function stampOf(since: Since, brokerNowMs: number): number {
  if (since === 'start') return 0
  const agoMs = typeof since === 'string' ? parseDuration(since) : null
  const stamp = agoMs !== null ? brokerNowMs - agoMs : readTime(since)
  if (stamp === null) {
    throw new CovercastError(
      'bad_request',
      `Cannot read since ${JSON.stringify(String(since))}: give "start", a duration such as "1h", or an ISO 8601 time.`,
    )
  }
  return Math.max(0, stamp)
}
