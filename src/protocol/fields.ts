import * as z from 'zod'

export const fieldsSchema = z.object({
  eventsSeen: z.number(),
  fields: z.array(
    z.object({
      /** As a filter writes it. `[0]` stands for every element of an array. */
      path: z.string(),
      /** For each kind of value, how many of the events had one there. */
      kinds: z.record(z.string(), z.number()),
    }),
  ),
  /** There were more paths than are listed. */
  truncated: z.boolean(),
})
export type Fields = z.infer<typeof fieldsSchema>
