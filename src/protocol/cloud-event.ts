import * as z from 'zod'

const LIMIT_CHARACTERS = 4096

/** The attributes of a CloudEvent that an event has no field of its own for. Its `source` is the scope of its id. */
export const cloudEventSchema = z
  .object({ source: z.string('it needs a source').min(1, 'it needs a source'), type: z.string('it needs a type') })
  .catchall(z.union([z.string(), z.number(), z.boolean()], 'an attribute is text, a number or a boolean'))
  .refine(
    (attributes) => JSON.stringify(attributes).length <= LIMIT_CHARACTERS,
    `its attributes can have at most ${LIMIT_CHARACTERS} characters`,
  )
export type CloudEventAttributes = z.infer<typeof cloudEventSchema>
