import type { Horizon } from '../../protocol/record.js'

/** Stands for the feeders of any key that several logs share. */
export const SHARED = ''

/** Every result carries its horizon, so in a wide outage only so many logs are named. */
const NAMED_LIMIT = 64
/** Each change to a horizon makes its readers look at all the keys that they hold. */
const SHARED_STEP_MS = 250

export function horizonOf(now: number, lagging: ReadonlyMap<string, number>, maxWaitMs: number): Horizon {
  if (lagging.size === 0) return { stamp: now }
  const named: [string, number][] = []
  let least = now
  for (const entry of lagging) {
    least = Math.min(least, entry[1])
    if (named.length < NAMED_LIMIT) named.push(entry)
  }
  const waited = Math.floor((now - maxWaitMs) / SHARED_STEP_MS) * SHARED_STEP_MS
  return { stamp: now, lagging: [[SHARED, Math.max(least, waited)], ...named] }
}

export const sharedStampOf = ({ stamp, lagging }: Horizon): number => lagging?.[0]?.[1] ?? stamp
