import * as z from 'zod'
import {
  type DurableInfo,
  type DurableSpec,
  durableClaim,
  durableInfoSchema,
  durableSpecSchema,
} from '../protocol/durables.js'
import { CovercastError } from '../protocol/errors.js'
import { checked } from '../protocol/frame.js'
import { parseDuration } from '../protocol/time.js'
import type { BrokerConnection } from './broker-connection.js'
import type { MemberOptions } from './durable-subscription.js'
import type { Wanted } from './live-subscription.js'
import { type Since, stampOf } from './since.js'

export interface DurableSettings extends MemberOptions {
  /** A field or expression. Events with the same value go to one member at a time, in order. */
  key?: string
  /** An event not acknowledged in this time is delivered again. It is `'30s'` for a group, and otherwise never. */
  ackTimeout?: string | number
  /** After this many failed tries an event becomes a dead letter. By default it is tried for ever. */
  maxTries?: number
  /** The type of the dead letters. By default the subscription's name and `.dead`. */
  deadLetter?: string
}

export type DurableOptions = { durable: string } | { group: string }

/** The network's durable subscriptions and groups, wherever they are kept. */
export interface Durables {
  list(): Promise<DurableInfo[]>
  /** Moves it to a time, back or on. Its members stay. */
  seek(name: string, since: Since | 'now'): Promise<void>
  /** `host` picks one copy of a name that was made twice during a partition. */
  remove(name: string, options?: { host?: string }): Promise<void>
}

export function durablesOver(connection: BrokerConnection): Durables {
  return {
    list: async () => (await connection.call({ service: 'durables.list' }, z.array(durableInfoSchema))).value,
    async seek(name, since) {
      const args = { name, since: since === 'now' ? undefined : stampOf(since, connection.brokerNowMs) }
      await connection.call({ service: 'durables.seek', claim: durableClaim(name), args }, z.unknown())
    },
    async remove(name, { host } = {}) {
      await connection.call(
        { service: 'durables.remove', claim: durableClaim(name), to: host, args: { name } },
        z.unknown(),
      )
    },
  }
}

/** Undefined if the options ask for no durable subscription. */
export function specOf(
  wanted: Wanted,
  options: DurableSettings & { durable?: string; group?: string },
): DurableSpec | undefined {
  const { durable, group, key, ackTimeout, maxTries, deadLetter, ack, prefetch } = options
  const fail = (reason: string): Error => new CovercastError('bad_request', `Cannot subscribe: ${reason}`)
  if (durable !== undefined && group !== undefined) throw fail('give durable or group, not both')
  if (durable === undefined && group === undefined) {
    const [needless] = Object.entries({ ackTimeout, maxTries, deadLetter, ack, prefetch }).filter(
      ([, value]) => value !== undefined,
    )
    if (needless) throw fail(`${needless[0]} needs a durable or a group`)
    return undefined
  }
  const ackTimeoutMs = typeof ackTimeout === 'string' ? parseDuration(ackTimeout) : ackTimeout
  if (ackTimeoutMs === null) throw fail('ackTimeout is a duration, such as "30s"')
  if (deadLetter !== undefined && maxTries === undefined) throw fail('deadLetter needs maxTries')
  const spec = {
    ...wanted,
    name: durable ?? group,
    shared: group !== undefined,
    key,
    ackTimeoutMs,
    maxTries,
    deadLetter,
  }
  return checked(spec, durableSpecSchema, fail)
}
