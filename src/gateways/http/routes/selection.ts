import * as z from 'zod'

export const typesParams = z.object({
  type: z
    .string()
    .describe('A type, several between commas, or * for all')
    .transform((list) => list.split(',')),
})

export const nameParams = z.object({ name: z.string() })

export const filter = z.string().default('').describe('An SQL condition on the data')

/** `?envelope` is as good as `?envelope=true`. */
export const flag = z.stringbool({ truthy: ['true', '1', ''], falsy: ['false', '0'] }).optional()
