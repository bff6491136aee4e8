import * as z from 'zod'
import { cursorSchema, gapSchema, placeSchema } from './position.js'

const selectorSchema = z.object({ types: z.array(z.string()), filter: z.string(), key: z.string() })

export const offeringLogsSchema = z.array(z.object({ name: z.string(), reachable: z.boolean() }))

/** With `shared`, other logs hold these types too, and so may hold older events of the same keys. */
export const snapshotRequestSchema = selectorSchema.extend({
  shared: z.boolean(),
  /** Set by the broker: the events that the caller may read. The others count as absent. */
  scope: z.string().optional(),
  /** Asks for retained copies, and only those whose keys start with this. */
  retainedPrefix: z.string().optional(),
})
export type SnapshotRequest = z.infer<typeof snapshotRequestSchema>

/** Comes with a block of the keys' latest events, where they match. Each message from the caller asks for the next. */
export const snapshotPageSchema = z.object({
  /** The keys whose latest event does not match or is a delete, with its stamp. Listed only if `shared`. */
  hidden: z.array(z.tuple([z.string(), z.number()])),
  /** On the last page: how far the snapshot goes, and the batches in it that were damaged. */
  end: z.object({ place: placeSchema, gaps: z.array(gapSchema) }).optional(),
})
export type SnapshotPage = z.infer<typeof snapshotPageSchema>

export const thinnedRequestSchema = selectorSchema.extend({
  slow: z.enum(['latest', 'drop']),
  keep: z.int().positive(),
  since: z.number().optional(),
  cursor: cursorSchema.optional(),
})
export type ThinnedRequest = z.infer<typeof thinnedRequestSchema>

/** The client answers `hello` with `start`, and a `round` with `more` when its reader has taken it. */
export const thinnedCallSchema = z.discriminatedUnion('kind', [
  /** `ageMs` is the subscription's age when `hello` came, if it has been live before. */
  z.object({ kind: z.literal('start'), ageMs: z.number().optional() }),
  z.object({ kind: z.literal('more') }),
])
export type ThinnedCall = z.infer<typeof thinnedCallSchema>

export const thinnedAnswerSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('hello') }),
  z.object({ kind: z.literal('events'), log: z.string() }),
  /** Closes the events sent since the last one. They count only once it has come. */
  z.object({ kind: z.literal('round'), cursor: cursorSchema, gaps: z.array(gapSchema), dropped: z.int() }),
])
export type ThinnedAnswer = z.infer<typeof thinnedAnswerSchema>
