import * as z from 'zod'
import { circuitMessageSchemas } from './circuits.js'
import { nameSchema, typeSchema } from './names.js'
import { placeSchema, readingSchema, spanSchema, startSchema } from './position.js'

const count = z.int().nonnegative()
/** Above a name with what is put around it. */
const CLAIM_LIMIT = 500

/** What a peer floods through the mesh about itself. */
const recordSchema = z.object({ name: nameSchema, version: count, links: z.array(nameSchema) })
export type MeshRecord = z.infer<typeof recordSchema>

/** What is known of one broker and its log. `types` and `claims` add to those told before, unless the entry is `fresh`. */
const entrySchema = z.object({
  name: nameSchema,
  logId: z.string().max(100),
  attachment: z.number(),
  hops: count,
  reachable: z.boolean(),
  fresh: z.boolean().optional(),
  types: z.array(typeSchema),
  /** The names of queries and durable subscriptions that live there, each with when it was made, or null once gone. */
  claims: z.array(z.tuple([z.string().max(CLAIM_LIMIT), z.number().nullable()])).optional(),
})
export type EntryUpdate = z.infer<typeof entrySchema>

/** A change in what the sender wants of one type. It is `filled` once the filters are complete. */
const changeSchema = z.object({
  type: typeSchema,
  add: z.array(z.string()).optional(),
  remove: z.array(z.string()).optional(),
  filled: z.boolean().optional(),
  dropped: z.boolean().optional(),
})
export type InterestChange = z.infer<typeof changeSchema>

export const SOUGHT_LIMIT = 10_000

/** What neighbours say to each other over a channel. */
export const messageSchema = z.discriminatedUnion('kind', [
  /** Opens every generation of a channel. `held` is the version of the receiver's interest that the sender still has. */
  z.object({ kind: z.literal('greeting'), entries: z.array(entrySchema), held: z.string().optional() }),
  z.object({ kind: z.literal('directory'), entries: z.array(entrySchema), removed: z.array(z.string()) }),
  /** The first entries of a greeting or a directory message that is too long for one frame. */
  z.object({ kind: z.literal('entries'), entries: z.array(entrySchema) }),
  z.object({ kind: z.literal('forget'), name: z.string() }),
  /** A leaf asks to be told of these logs, which its cursors name, whatever types they now offer. It replaces the last list. */
  z.object({ kind: z.literal('seek'), logs: z.array(nameSchema).max(SOUGHT_LIMIT) }),
  /** A long delta takes several messages, additions first. Only the last has a version. */
  z.object({
    kind: z.literal('interest'),
    changes: z.array(changeSchema),
    snapshotOf: z.string().optional(),
    version: count.optional(),
  }),
  /** From here on these logs' feeds are complete for `version`. With `listed`, so is the directory. */
  z.object({ kind: z.literal('confirm'), version: count, logs: z.array(z.string()), listed: z.boolean() }),
  z.object({ kind: z.literal('follow'), log: nameSchema, id: count, start: startSchema }),
  z.object({ kind: z.literal('following'), log: z.string(), id: count }),
  z.object({ kind: z.literal('unfollow'), log: z.string() }),
  z.object({ kind: z.literal('events'), log: z.string(), span: spanSchema }),
  ...circuitMessageSchemas,
])
export type Message = z.infer<typeof messageSchema>
export type MessageOf<Kind> = Extract<Message, { kind: Kind }>

const routeFields = { from: z.string(), hops: count }

/** What crosses one link. Relays leave `message` unread. */
export const linkHeaderSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('records'), records: z.array(recordSchema) }),
  z.object({
    kind: z.literal('routed'),
    ...routeFields,
    /** Each recipient's name, channel generation and message number. */
    to: z.array(z.tuple([z.string(), count, count])).max(10_000),
    message: z.unknown(),
  }),
  z.object({
    kind: z.literal('signal'),
    ...routeFields,
    to: z.string(),
    generation: count,
    received: count.optional(),
    sent: count.optional(),
  }),
])
export type LinkHeader = z.infer<typeof linkHeaderSchema>

/** A read of a log. With no `selector` it is for all that the asking neighbour has announced. */
export const readSchema = z.object({
  log: z.string(),
  start: startSchema,
  limitBytes: count,
  selector: z.object({ types: z.array(typeSchema), filter: z.string() }).optional(),
})
export type Read = z.infer<typeof readSchema>

export const progressRequestSchema = z.object({ log: z.string(), types: z.array(z.string()) })

/**
 * Every event past `place` will be stamped at or after `watermark`. `held` has, for each type that is a query's results,
 * how far that query has got.
 */
export const progressSchema = z.object({
  place: placeSchema,
  watermark: z.number(),
  held: z.array(z.tuple([z.string(), z.unknown()])),
  reading: readingSchema,
})
export type Progress = z.infer<typeof progressSchema>
