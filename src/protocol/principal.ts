import * as z from 'zod'
import { typeSchema } from './names.js'

/** Events of `type` for which `filter` is true. `*` stands for every type but the brokers' own, and `$sys.*` for those. */
const ruleSchema = z.object({ type: typeSchema, filter: z.string().default('') })
export type Rule = z.infer<typeof ruleSchema>

const rightsSchema = z.object({
  publish: z.array(ruleSchema).max(1000).default([]),
  subscribe: z.array(ruleSchema).max(1000).default([]),
  /** May make queries and tables, and manage its own. */
  queries: z.boolean().default(false),
  /** May do everything. */
  admin: z.boolean().default(false),
})

/** What one grant may use at one broker. */
const quotaSchema = z.object({
  connections: z.int().positive().default(10_000),
  subscriptions: z.int().positive().default(1_000_000),
  eventsPerSecond: z.number().positive().default(5_000_000),
  queryStateBytes: z
    .number()
    .positive()
    .default(4 * 1024 ** 3),
})

/** The holder of a grant that has been verified. Where a broker belongs to no network there is none, and all is allowed. */
export const principalSchema = z.object({
  /** The grant's id, which a renewal keeps. It is what is revoked, and what owns queries and durable subscriptions. */
  id: z.string(),
  /** For a broker or a leaf, the name under which it must run. */
  name: z.string(),
  kind: z.enum(['broker', 'leaf', 'client', 'device']),
  rights: rightsSchema,
  quota: quotaSchema,
  expiresAt: z.number(),
})
export type Principal = z.infer<typeof principalSchema>

export function isUnrestricted({ kind, rights }: Principal): boolean {
  return kind === 'broker' || rights.admin
}

/**
 * The holders on whose behalf a request is made: a client, and each leaf that it came up through. All must allow it.
 * It is empty where there are no grants, and for what a peer asks of its own accord.
 */
export type Askers = readonly Principal[]
