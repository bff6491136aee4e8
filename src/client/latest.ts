import * as z from 'zod'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import { type BrokerConnection, closedError } from './broker-connection.js'
import type { Event } from './event.js'
import type { Wanted } from './live-subscription.js'
import type { LiveSubscriptions } from './live-subscriptions.js'
import { takeSnapshot } from './snapshot.js'
import type { Inbox, ReadOptions } from './subscription.js'
import { ThinnedSubscription } from './thinned-subscription.js'

const optionsSchema = z.object({
  /** Starts with the latest event of each key, marked `snapshot`, and goes on live. */
  snapshot: z.boolean().optional(),
  /**
   * What a reader that falls behind gets: every event, from the log (the default); only the latest of each key; or only
   * the last `keep`, of which the first says how many were `dropped`.
   */
  slow: z.enum(['all', 'latest', 'drop']).default('all'),
  /** A field, or `$subject`, which is the default. */
  key: z.string().default('$subject'),
  keep: z.int().positive().default(1000),
})
export type LatestOptions = z.input<typeof optionsSchema>

/** Subscribes a reader that cares for how things stand, more than for every event. */
export async function subscribeToLatest(
  connection: BrokerConnection,
  live: LiveSubscriptions,
  wanted: Wanted,
  options: LatestOptions & ReadOptions,
): Promise<Inbox<Event>> {
  const { slow, key, keep } = checked(options, optionsSchema)
  if (options.snapshot && wanted.since !== undefined) {
    throw new CovercastError('bad_request', 'A subscription starts from a snapshot or since a time, not both.')
  }
  const { types, filter } = wanted
  const snapshot = options.snapshot ? await takeSnapshot(connection, { types, filter, key }, options) : undefined
  if (connection.closed) throw closedError()
  if (connection.refusal) throw connection.refusal
  options.signal?.throwIfAborted()
  // A log that is not in the snapshot's cursor is read from its start once it is found, so no key is left without a value.
  const onward = snapshot ? { ...wanted, cursor: snapshot.cursor, since: 0 } : wanted
  const subscription =
    slow === 'all'
      ? live.add(onward, options)
      : new ThinnedSubscription(connection, { ...onward, slow, key, keep }, options)
  if (snapshot) subscription.eventsOf = snapshot.eventsOf
  for (const delivery of snapshot?.deliveries ?? []) subscription.push(delivery)
  await subscription.starting?.promise
  return subscription
}
