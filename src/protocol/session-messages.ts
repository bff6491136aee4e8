import * as z from 'zod'
import { circuitMessageSchemas, failureSchema } from './circuits.js'
import { cursorSchema, gapSchema, placeSchema } from './position.js'

const id = z.int().nonnegative()

/** How far the broker may run ahead of a subscription's reader. */
export const SUBSCRIPTION_WINDOW_BYTES = 8 * 1024 * 1024

/** What a delivery counts against the window. Both ends reckon it the same way. */
export function deliveryCost(events: number, recordBytes: number): number {
  return 256 + events * 48 + recordBytes
}

const subscribeSchema = z.object({
  id,
  types: z.array(z.string()),
  filter: z.string(),
  since: z.number().optional(),
  cursor: cursorSchema.optional(),
  /** Its age when the broker's hello came. An age as of sending would be too small by the time that it was read. */
  ageMs: z.number().optional(),
  /** What the client still holds unread from an earlier connection. */
  heldBytes: z.number().nonnegative().optional(),
})
export type SubscribeRequest = z.infer<typeof subscribeSchema>

export const clientMessageSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('publish'), producer: z.string().max(64), batch: id }),
  z.object({ kind: z.literal('subscribe'), requests: z.array(subscribeSchema) }),
  z.object({ kind: z.literal('unsubscribe'), ids: z.array(id) }),
  z.object({ kind: z.literal('credit'), id, bytes: id }),
  ...circuitMessageSchemas,
])
export type ClientMessage = z.infer<typeof clientMessageSchema>

export const brokerMessageSchema = z.discriminatedUnion('kind', [
  /** The broker is stopping. Of the batches sent on this connection, it stores none that it has not answered. */
  z.object({ kind: z.literal('drained') }),
  z.object({
    kind: z.literal('published'),
    batch: id,
    refused: z.array(z.tuple([id, z.string()])).optional(),
    failure: failureSchema.optional(),
  }),
  z.object({ kind: z.literal('subscribed'), ids: z.array(id), failure: failureSchema.optional() }),
  z.object({ kind: z.literal('unsubscribed'), ids: z.array(id) }),
  /** The frame's selections are the subscriptions' events, in the order of `ids`. */
  z.object({
    kind: z.literal('events'),
    log: z.string(),
    place: placeSchema,
    gaps: z.array(gapSchema).optional(),
    /** There may be one for each event, and they are only looked up, so they are not checked one by one. */
    ids: z.custom<number[]>(Array.isArray),
  }),
  /** All subscriptions have got this far in the log, but those `behind`. With no place, the log is retired. */
  z.object({
    kind: z.literal('progress'),
    logs: z.array(z.object({ log: z.string(), place: placeSchema.optional(), behind: z.array(id) })),
    /** What was last said of these logs no longer holds. */
    outdated: z.array(z.string()).optional(),
  }),
  ...circuitMessageSchemas,
])
export type BrokerMessage = z.infer<typeof brokerMessageSchema>

/** How many requests a client may ask about at once, to learn whether anyone listens for them. */
export const REQUESTS_PER_CHECK = 1000
