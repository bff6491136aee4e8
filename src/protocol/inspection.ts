import * as z from 'zod'
import { queryInfoSchema } from './queries.js'
import { statusSchema } from './status.js'

/** What one broker says of itself. `atMs` is on its own steady clock, for working out rates. */
export const brokerReportSchema = statusSchema
  .pick({ subscriptions: true, announced: true, position: true, links: true })
  .extend({ atMs: z.number(), clients: z.number(), queries: z.number() })
export type BrokerReport = z.infer<typeof brokerReportSchema>

export const overlaySchema = z.object({
  /** The broker that was asked. */
  name: z.string(),
  /** One that is out of reach, or slow to answer, has no report. */
  brokers: z.array(z.object({ name: z.string(), reachable: z.boolean(), report: brokerReportSchema.optional() })),
  /** How many more brokers there are. */
  omitted: z.number(),
})
export type Overlay = z.infer<typeof overlaySchema>

export const demandsSchema = z.object({
  types: z.array(z.object({ type: z.string(), filters: z.number(), announced: z.number() })),
  omitted: z.number(),
})
export type Demands = z.infer<typeof demandsSchema>

/** The announced filters of a type; or those that `under` hides; or those whose text has `containing` in it. */
export const forestRequestSchema = z.object({
  type: z.string(),
  under: z.string().optional(),
  containing: z.string().optional(),
  limit: z.int().min(1).max(1000),
})
export type ForestRequest = z.infer<typeof forestRequestSchema>

export const forestPageSchema = z.object({
  /** `holders` is how many have asked for that very text. A merged filter has none. */
  filters: z.array(z.object({ text: z.string(), holders: z.number(), hidesOthers: z.boolean() })),
  more: z.boolean(),
})
export type ForestPage = z.infer<typeof forestPageSchema>

export const recentRequestSchema = z.object({
  types: z.array(z.string()),
  filter: z.string(),
  limit: z.int().min(1).max(1000),
})
export type RecentRequest = z.infer<typeof recentRequestSchema>

const recentEventSchema = z.object({
  type: z.string(),
  json: z.string(),
  subject: z.string().optional(),
  id: z.string(),
  timeMs: z.number(),
  source: z.string(),
  position: z.number(),
})
export type RecentEvent = z.infer<typeof recentEventSchema>
export const recentEventsSchema = z.array(recentEventSchema)

const problemSchema = z.object({ offset: z.number(), reason: z.string() })

/** With no `windowMs`, the SQL is only planned. */
export const trialRequestSchema = z.object({ sql: z.string(), windowMs: z.number().positive().optional() })
export type TrialRequest = z.infer<typeof trialRequestSchema>

const trialRunSchema = z.object({
  rowsIn: z.number(),
  rowsOut: z.number(),
  rowsRejected: z.number(),
  /** The last results, as JSON. */
  results: z.array(z.string()),
  /** The last rejected rows. */
  rejected: z.array(z.object({ reason: z.string(), json: z.string() })),
  /** Why the results may differ from a live query's, and fields that no event has. */
  notes: z.array(z.string()),
})
export type TrialRun = z.infer<typeof trialRunSchema>

export const trialSchema = z.object({
  /** A fault at a place in the SQL, in which case there is nothing else. */
  problem: problemSchema.optional(),
  plan: z.string().optional(),
  run: trialRunSchema.optional(),
})
export type Trial = z.infer<typeof trialSchema>

const openAlertSchema = z.object({
  key: z.array(z.string()),
  /** Absent while it is only pending. */
  raised: z.object({ id: z.string(), at: z.string() }).optional(),
  /** The event time at which it will be raised or cleared, if its condition goes on holding. */
  changesAt: z.string().optional(),
})
export type OpenAlert = z.infer<typeof openAlertSchema>

/** The alerts of each query that has an ALERT clause, or is out of reach and so may have. One that is paused has none in memory. */
export const alertsSchema = z.array(
  queryInfoSchema
    .pick({ name: true, host: true, state: true })
    .extend({ raised: z.number(), pending: z.number(), alerts: z.array(openAlertSchema) }),
)
export type Alerts = z.infer<typeof alertsSchema>
