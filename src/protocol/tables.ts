import * as z from 'zod'
import { placeSchema } from './position.js'

/** Asks for the next stretch of a table's changes: from the beginning, or from `after`. */
export const tableReadSchema = z.object({
  name: z.string(),
  filter: z.string(),
  after: placeSchema.optional(),
  /** Set by the broker: the rows that the caller may read. */
  scope: z.string().optional(),
})
export type TableRead = z.infer<typeof tableReadSchema>

/** It comes with a block of the changes that give a row which passes the filter. */
export const tablePageSchema = z.object({
  host: z.string(),
  to: placeSchema,
  more: z.boolean(),
  /** The keys of rows that earlier pages may have given, and that are now deleted or fail the filter. */
  gone: z.array(z.string()),
})
export type TablePage = z.infer<typeof tablePageSchema>
