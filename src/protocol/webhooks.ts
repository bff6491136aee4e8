import * as z from 'zod'
import { jobNameSchema, typeSchema, typesSchema } from './names.js'
import { parseDuration } from './time.js'

const DURABLE_PREFIX = 'webhook:'

/** The name of the durable subscription that feeds a webhook. */
export const webhookDurable = (name: string): string => DURABLE_PREFIX + name

export const webhookOf = (durable: string): string | undefined =>
  durable.startsWith(DURABLE_PREFIX) ? durable.slice(DURABLE_PREFIX.length) : undefined

const duration = z
  .union([z.number(), z.string().transform(parseDuration)])
  .pipe(z.number('give a duration, such as "5s"').min(1).max(600_000, 'it can be 10 minutes at most'))

export const webhookSpecSchema = z.strictObject({
  name: jobNameSchema,
  url: z.url({ protocol: /^https?$/, error: 'give a URL that starts with http:// or https://' }).max(8192),
  types: typesSchema,
  filter: z.string().default(''),
  /** Where a new one starts: `'start'`, a duration ago or a time. By default now. */
  since: z.string().optional(),
  /** Signs each request. By default a new one is made. */
  secret: z
    .string()
    .regex(/^whsec_[A-Za-z\d+/]{32,86}={0,2}$/, 'a secret is "whsec_" and then 24 to 64 bytes in base64')
    .optional(),
  /** Wraps the data with its type, subject, id, time, source and position. */
  envelope: z.boolean().default(false),
  /** How many requests may be under way at once. */
  concurrency: z.int().min(1).max(1000).default(1),
  timeout: duration.default(15_000),
  /** The wait after the first failure. It doubles after each further one. */
  backoff: duration.default(1000),
  /** By default 30. One for `*` would be sent its own dead letters, so it has none, and tries for ever. */
  maxTries: z.int().positive().optional(),
  /** By default the webhook's name and `.dead`. */
  deadLetter: typeSchema.optional(),
})
export type WebhookOptions = z.input<typeof webhookSpecSchema>
export type WebhookSpec = z.output<typeof webhookSpecSchema>

/** The counts are since its broker started. */
export const webhookStateSchema = z.object({
  name: z.string(),
  /** With any password left out. */
  url: z.string(),
  deadLetter: z.string().optional(),
  delivered: z.number(),
  failedTries: z.number(),
  /** Why the last try failed, unless one has succeeded since. */
  error: z.string().optional(),
})
export type WebhookState = z.infer<typeof webhookStateSchema>
