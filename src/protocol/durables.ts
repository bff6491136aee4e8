import * as z from 'zod'
import { nameSchema, typeSchema } from './names.js'
import { gapSchema } from './position.js'

const id = z.int().nonnegative()

export function durableClaim(name: string): string {
  return `durable subscription "${name}"`
}

export const durableSpecSchema = z.object({
  name: nameSchema,
  /** A group's members share its events. Otherwise a new reader takes over from the last. */
  shared: z.boolean(),
  types: z.array(typeSchema).min(1),
  filter: z.string(),
  since: z.number().optional(),
  key: z.string().optional(),
  ackTimeoutMs: z.number().positive().optional(),
  maxTries: z.int().positive().optional(),
  deadLetter: typeSchema.optional(),
})
export type DurableSpec = z.infer<typeof durableSpecSchema>

export const joinSchema = z.object({
  spec: durableSpecSchema,
  member: z.string().max(64),
  prefetch: z.int().positive().optional(),
  /** The member is back after a broken connection. It makes nothing anew, and takes nothing over. */
  again: z.boolean(),
  forwards: id.default(0),
})
export type Join = z.infer<typeof joinSchema>

/** From the durable subscription's broker to a member. Ids hold for one circuit. */
export const hostMessageSchema = z.discriminatedUnion('kind', [
  /** `run` changes when the subscription is moved, after which events come again on purpose. */
  z.object({ kind: z.literal('joined'), host: z.string(), run: id }),
  z.object({ kind: z.literal('events'), log: z.string(), ids: z.array(id), tries: z.array(id).optional() }),
  z.object({ kind: z.literal('gap'), id, gap: gapSchema }),
  /** The member's reports up to this one are on disk. */
  z.object({ kind: z.literal('stored'), report: id }),
  /** All that the member had not handed to its application has been taken back. */
  z.object({ kind: z.literal('recalled'), asked: z.boolean() }),
])
export type HostMessage = z.infer<typeof hostMessageSchema>

export const reportSchema = z.object({
  report: id,
  acked: z.array(id),
  /** Acknowledged events that came on an earlier circuit, each by its log, position and stamp. */
  earlier: z.array(z.tuple([z.string(), id, id])),
  /** With the application, and not yet acknowledged. */
  handed: z.array(id),
  retried: z.array(z.tuple([id, z.number().nonnegative().nullable()])),
  recall: z.boolean(),
})
export type Report = z.infer<typeof reportSchema>

export const durableInfoSchema = z.object({
  name: z.string(),
  /** The broker that keeps it. */
  host: z.string(),
  state: z.enum(['running', 'paused', 'unreachable']),
  reason: z.string().optional(),
  types: z.array(z.string()),
  filter: z.string(),
  /** Whether it is a group. */
  shared: z.boolean(),
  key: z.string().optional(),
  members: z.number(),
  /** Matching events that have not been acknowledged, whether they have been delivered or not. */
  lag: z.number(),
  /** False where a backlog was too long to count through, or a broker that may hold some is out of reach. */
  lagExact: z.boolean(),
  /** Delivered, and not yet acknowledged. */
  unacknowledged: z.number(),
})
export type DurableInfo = z.infer<typeof durableInfoSchema>
