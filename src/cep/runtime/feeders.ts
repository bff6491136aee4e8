/** The logs from which a row stems, or a key's rows have. While one of them lags, it holds that key. */
export type Feeders = ReadonlySet<string>

/** No log's name has a control character. */
const RELAY = '\n'

/** A log that only passes on what others fed, as that of a query whose results are read. It holds a key but does not share it. */
export const relayFeeder = (name: string): string => RELAY + name

/** Stands for all the logs of a query whose keys can move between brokers. Any of them may bring a key's next row. */
export const ANY_PART = relayFeeder('')

const isRelay = (feeder: string): boolean => feeder.startsWith(RELAY)

/** One of another query's feeders, as the readers of its `results` know it. */
export const feederOf = (results: string, feeder: string): string =>
  `${isRelay(feeder) ? RELAY : ''}${results}${RELAY}${feeder}`

/** The broker behind a feeder; empty for the one that stands for all who share a key. */
export const brokerOf = (feeder: string): string => feeder.slice(feeder.lastIndexOf(RELAY) + 1)

export const NO_FEEDERS: Feeders = new Set()

const unions = new WeakMap<Feeders, WeakMap<Feeders, Feeders>>()

/** Keys with the same history share one set, which would otherwise be a fifth of a small key's memory. */
export function unionOf(feeders: Feeders, more: Feeders): Feeders {
  if (!unions.has(more)) unions.set(more, new WeakMap())
  const known = unions.get(more)!
  if (!known.has(feeders)) {
    const all = new Set([...feeders, ...more])
    known.set(feeders, all.size === feeders.size ? feeders : all)
  }
  return known.get(feeders)!
}

/** A key that one log feeds alone waits for it for ever; one that is shared waits `max_wait`. */
export function isShared(feeders: Feeders): boolean {
  let origins = 0
  for (const feeder of feeders) if (!isRelay(feeder) && ++origins > 1) return true
  return false
}
