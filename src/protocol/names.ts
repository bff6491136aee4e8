import * as z from 'zod'
import { CovercastError } from './errors.js'
import { checked } from './frame.js'

/** In a subscription, every type but the brokers' own. */
export const ANY_TYPE = '*'

/** Replies to requests. Clients may publish this reserved type. */
export const REPLY_TYPE = '$reply'

/** Copies of MQTT's retained messages. Filters see the original's type as `$type`, so its rights hold for the copy. */
export const RETAINED_TYPE = '$retained'

/** The brokers' own events are of type `$sys.<kind>`. */
const SYSTEM_KINDS = [
  'act',
  'capture',
  'durable',
  'gap',
  'grant',
  'link',
  'log',
  'mqtt',
  'query',
  'refused',
  'sink',
  'store',
  'webhook',
] as const
export type SystemKind = (typeof SYSTEM_KINDS)[number]
const ANY_SYSTEM_TYPE = '$sys.*'

/** How many types one broker may publish. */
export const TYPES_LIMIT = 50_000

/** Types that start with `$` are the brokers' own, and `*` leaves them out. */
export function isReservedType(type: string): boolean {
  return type.startsWith('$')
}

/** Whether a subscription to `wanted` takes events of `type`. */
export function takesType(wanted: string, type: string): boolean {
  return wanted === type || (wanted === ANY_TYPE && !isReservedType(type))
}

export const typeSchema = z
  .string('a type must be text')
  .min(1, 'a type cannot be empty')
  .max(255, 'a type can have at most 255 characters')
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'a type cannot hold control characters')

/** The name of a broker or of a durable subscription. */
export const nameSchema = z
  .string('a name must be text')
  .regex(/^[^\p{Cc}\p{Cs}]{1,100}$/u, 'a name has 1 to 100 characters, and no control characters')

/** That of a webhook, a capture or a sink. It leaves room for the names that are made from it. */
export const jobNameSchema = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,90}$/u, 'a name has 1 to 90 characters, and no control characters')

export const typesSchema = z.union([typeSchema.transform((type) => [type]), z.array(typeSchema).min(1)])

/** The name of a broker that another has started on one of its host's cores. */
export const workerName = (broker: string, core: number): string => `${broker}/${core}`

export const coreOf = (worker: string): string => worker.slice(worker.lastIndexOf('/') + 1)

export const isWorkerOf = (name: string, broker: string): boolean =>
  name === `${broker}/${coreOf(name)}` && /^\d+$/.test(coreOf(name))

const TYPES_PER_SUBSCRIPTION = 10_000

/** The distinct types of a subscription. */
export function checkedTypes(types: readonly string[]): string[] {
  const fail = (reason: string): Error => new CovercastError('bad_type', `Cannot subscribe: ${reason}.`)
  if (types.length === 0) throw fail('name a type, or "*" for all')
  if (types.length > TYPES_PER_SUBSCRIPTION) throw fail(`at most ${TYPES_PER_SUBSCRIPTION} types can be named at once`)
  for (const type of types) checked(type, typeSchema, fail)
  if (types.includes(ANY_SYSTEM_TYPE)) {
    return checkedTypes([
      ...types.filter((type) => type !== ANY_SYSTEM_TYPE),
      ...SYSTEM_KINDS.map((kind) => `$sys.${kind}`),
    ])
  }
  return types.length === 1 ? [types[0]!] : [...new Set(types)]
}
