import * as z from 'zod'

const readerSchema = z.object({
  kind: z.enum(['subscription', 'durable', 'query']),
  /** That of the query or the durable subscription. */
  name: z.string().optional(),
  /** The name on the grant that it was made under. */
  owner: z.string().optional(),
  /** As the broker applies it: for a query what was pushed down, and narrowed to its owner's rights. */
  filter: z.string(),
})
export type TracedReader = z.infer<typeof readerSchema>

export const tracedBrokerSchema = z.object({
  name: z.string(),
  /** The brokers that the event would pass, from its origin to this one. */
  path: z.array(z.string()),
  /** False where the broker wants the type, but not this event. */
  reached: z.boolean(),
  /** How many readers there would get it. `matches` lists the first of them. */
  matchCount: z.number(),
  matches: z.array(readerSchema),
  /** How many read the type there and would not get it. `misses` lists the first, with the conditions that fail. */
  missCount: z.number(),
  misses: z.array(readerSchema.extend({ reasons: z.array(z.string()) })),
  /** Why nothing is known of this broker's readers, or of what lies beyond it. */
  untraced: z.string().optional(),
})
export type TracedBroker = z.infer<typeof tracedBrokerSchema>

export const traceSchema = z.object({
  /** The origin first, and then each broker that wants the type. */
  brokers: z.array(tracedBrokerSchema),
  /** Queries that read the type, and will not see the event until they resume. */
  paused: z.array(z.object({ name: z.string(), host: z.string(), reason: z.string() })),
  /** Brokers that could not be asked. What they want waits for them in the origin's log. */
  unreachable: z.array(z.string()),
})
export type Trace = z.infer<typeof traceSchema>

export const traceRequestSchema = z.object({ type: z.string(), record: z.string() })
export type TraceRequest = z.infer<typeof traceRequestSchema>
