import * as z from 'zod'

const linkStatusSchema = z.object({
  /** The other broker's name, or its address if it has never answered. */
  name: z.string(),
  /** What the other broker is to this one. */
  role: z.enum(['peer', 'leaf', 'hub']),
  up: z.boolean(),
  eventsIn: z.number(),
  eventsOut: z.number(),
  bytesIn: z.number(),
  bytesOut: z.number(),
  /** The part of `bytesOut` that is not events. */
  controlBytesOut: z.number(),
  /** How many events, matching or not, are still to be read back from logs for brokers beyond this link. */
  backlog: z.number(),
  /** Why the last attempt to dial it failed. */
  error: z.string().optional(),
})
export type LinkStatus = z.infer<typeof linkStatusSchema>

const storeStatusSchema = z.object({
  /** How the database copies commits. It is `waiting` while it holds them up for want of a synchronous replica. */
  replication: z.enum(['synchronous', 'asynchronous', 'none', 'waiting']),
  /** The addresses of the brokers that stand by to take over. */
  standbys: z.array(z.string()),
})
export type StoreStatus = z.infer<typeof storeStatusSchema>

export const statusSchema = z.object({
  name: z.string(),
  /** The names of the brokers in reach, this one's too. */
  brokers: z.array(z.string()),
  /** Brokers that were known and are now out of reach. */
  unreachable: z.array(z.string()),
  /** How many subscriptions this broker holds. */
  subscriptions: z.number(),
  /** How many filters it asks of its peers or its hub. */
  announced: z.number(),
  /** The position of the last event in its log. */
  position: z.number(),
  links: z.array(linkStatusSchema),
  /** Only where the log is in PostgreSQL. */
  store: storeStatusSchema.optional(),
})
export type Status = z.infer<typeof statusSchema>
