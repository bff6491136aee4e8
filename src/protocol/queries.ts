import * as z from 'zod'
import { nameClaimed } from './claimed-name.js'

const kind = z.enum(['query', 'table'])

/** A table's key columns, or null where its rows lack some of them. */
export const tableSchema = z.object({ keyColumns: z.array(z.string()).nullable() })
export type TableShape = z.infer<typeof tableSchema>

export const queryCounts = {
  rowsIn: z.number(),
  rowsOut: z.number(),
  rowsRejected: z.number(),
  stateKeys: z.number(),
  stateBytes: z.number(),
}

const partInfoSchema = z.object({
  broker: z.string(),
  /** It is `absent` where it has not been started, or is lost. */
  state: z.enum(['running', 'paused', 'moving', 'unreachable', 'absent']),
  reason: z.string().optional(),
  /** The first and last of its key slots. A copy at a source has none. */
  slots: z.tuple([z.int(), z.int()]).optional(),
  ...queryCounts,
})
export type PartInfo = z.infer<typeof partInfoSchema>

export const queryInfoSchema = z.object({
  name: z.string(),
  kind,
  /** The broker that runs it, or if it has several parts, its keeper. */
  host: z.string(),
  /** For a query that is placed or split: the broker that has its name, and those that run it. */
  keeper: z.string().optional(),
  parts: z.array(partInfoSchema).optional(),
  /** Set where a broker tells of just its own part, to the id of the whole. */
  partOf: z.string().optional(),
  /** The grants under which it was applied. */
  owners: z.array(z.object({ id: z.string(), name: z.string() })),
  state: z.enum(['running', 'paused', 'unreachable']),
  /** Why it is paused, or why a running one is stuck. */
  reason: z.string().optional(),
  /** The types that it reads. */
  inputs: z.array(z.string()),
  table: tableSchema.optional(),
  ...queryCounts,
  /** The logs that hold its time back, and how old the last is that it has read of each. */
  waitingFor: z.array(z.object({ broker: z.string(), up: z.boolean(), behindMs: z.number() })),
})
export type QueryInfo = z.infer<typeof queryInfoSchema>

/** For each input, the paths that a query expects its events to have. */
const readsSchema = z.array(z.tuple([z.string(), z.array(z.string())]))
export type QueryReads = z.infer<typeof readsSchema>

export const queryDetailsSchema = queryInfoSchema.extend({ sql: z.string(), plan: z.string(), reads: readsSchema })
export type QueryDetails = z.infer<typeof queryDetailsSchema>

export const appliedSchema = z.object({
  name: z.string(),
  kind,
  host: z.string(),
  /** For a query that is placed or split: the brokers that run it, and why that is not yet as asked. */
  brokers: z.array(z.string()).optional(),
  note: z.string().optional(),
  /** An update changes only options, and keeps the state. A replacement starts with none. */
  action: z.enum(['created', 'unchanged', 'updated', 'replaced']),
  /** What a replacement discards. */
  resets: z.string().optional(),
  inputs: z.array(z.string()),
  table: tableSchema.optional(),
  reads: readsSchema,
  /** Given by a dry run. */
  plan: z.string().optional(),
})
export type Applied = z.infer<typeof appliedSchema>

export const applyRequestSchema = z.object({ sql: z.string(), dryRun: z.boolean().optional() })
export const queryNameSchema = z.object({ name: z.string() })

/** One statement for the broker that is to run it, with the queries and tables among the names that it may read. */
export const putRequestSchema = z.object({
  sql: z.string(),
  tables: z.array(z.tuple([z.string(), tableSchema])),
  queries: z.array(z.string()),
  dryRun: z.boolean(),
})
export type PutRequest = z.infer<typeof putRequestSchema>

export const drainRequestSchema = z.object({ name: z.string(), isOn: z.boolean() })

const remainingSchema = z.array(z.object({ name: z.string(), reason: z.string().optional() }))

/** The queries that are yet to leave a broker that is being drained, and those that cannot. */
export const drainageSchema = z.object({ moving: remainingSchema, staying: remainingSchema })
export type Drainage = z.infer<typeof drainageSchema>

export const horizonSchema = z.object({
  stamp: z.number(),
  lagging: z.array(z.tuple([z.string(), z.number()])).optional(),
  /** Unless an administrator owns the query: whose it is, and whether other grants publish its type at its broker. */
  owner: z.object({ grant: z.string(), sharesType: z.boolean() }).optional(),
})

const CLAIM_PREFIX = 'query '
const PART_PREFIX = 'part '

/** Queries and tables share one space of names. */
export const queryClaim = (name: string): string => CLAIM_PREFIX + JSON.stringify(name)

/** Held by each broker that runs a part of the query. */
export const partClaim = (name: string): string => PART_PREFIX + JSON.stringify(name)

export const claimedQuery = (claim: string): string | undefined => nameClaimed(claim, CLAIM_PREFIX)
export const claimedPart = (claim: string): string | undefined => nameClaimed(claim, PART_PREFIX)

export const rejectedType = (name: string): string => `${name}.rejected`
