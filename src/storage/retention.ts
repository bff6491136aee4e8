import * as z from 'zod'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { ANY_TYPE, REPLY_TYPE, RETAINED_TYPE, typeSchema } from '../protocol/names.js'
import { parseSize } from '../protocol/size.js'
import { parseDuration } from '../protocol/time.js'
import { type KeyReader, keyReader } from './event-key.js'

const UNLIMITED = 'unlimited'
const COUNT = `expected a whole number above zero, or "${UNLIMITED}"`

function limitOf(text: string, parse: (text: string) => number | null): number {
  return text === UNLIMITED ? Number.POSITIVE_INFINITY : (parse(text) ?? 0)
}

function limitSchema(parse: (text: string) => number | null, example: string) {
  const expected = `expected ${example}, or "${UNLIMITED}"`
  return z.string(expected).refine((text) => limitOf(text, parse) > 0, expected)
}

const size = limitSchema(parseSize, 'a size above zero with its unit, such as "500MB"')
const limits = {
  maxAge: limitSchema(parseDuration, 'a duration above zero with its unit, such as "12h"').optional(),
  maxSize: size.optional(),
  maxEvents: z.union([z.int().positive(COUNT), z.literal(UNLIMITED)], COUNT).optional(),
}
const key = z.string().superRefine((text, context) => {
  try {
    keyReader(text)
  } catch (error) {
    context.addIssue(messageOf(error))
  }
})

/** The limits at the top apply to each type that does not set its own. */
export const retentionSchema = z.strictObject({
  ...limits,
  maxTotalSize: size.optional(),
  types: z
    .record(typeSchema, z.strictObject({ ...limits, compactBy: key.optional() }))
    .refine((types) => !(ANY_TYPE in types), 'limits for every type go at the top, beside "types"')
    .optional(),
})
export type RetentionOptions = z.infer<typeof retentionSchema>
type TypeOptions = NonNullable<RetentionOptions['types']>[string]

const BUILT_IN = { [REPLY_TYPE]: { maxAge: '1h' }, [RETAINED_TYPE]: { compactBy: '$subject' } }

/** How much of one type is kept. */
export interface Policy {
  ageMs: number
  sizeBytes: number
  events: number
  /** Set if only the latest event of each key need be kept. */
  keyOf?: KeyReader
}

function policyOf({ maxAge, maxSize, maxEvents, compactBy }: TypeOptions): Policy {
  return {
    ageMs: limitOf(maxAge ?? UNLIMITED, parseDuration),
    sizeBytes: limitOf(maxSize ?? UNLIMITED, parseSize),
    events: typeof maxEvents === 'number' ? maxEvents : Number.POSITIVE_INFINITY,
    keyOf: compactBy === undefined ? undefined : keyReader(compactBy),
  }
}

export class Retention {
  readonly totalBytes: number
  /** Types that hold a table's rows. Its query bounds their number, and no limit here applies. */
  readonly tables = new Set<string>()
  private readonly table = policyOf({ compactBy: '$subject' })
  private readonly general: Policy
  private readonly byType = new Map<string, Policy>()

  constructor(options: RetentionOptions | undefined, durable: boolean) {
    const parsed = retentionSchema.safeParse(options ?? {})
    if (!parsed.success) {
      throw new CovercastError('invalid_options', `Invalid retention:\n${z.prettifyError(parsed.error)}`)
    }
    const { maxTotalSize = durable ? '20GB' : '500MB', types = {}, maxAge = '30d', ...rest } = parsed.data
    this.totalBytes = limitOf(maxTotalSize, parseSize)
    this.general = policyOf({ ...rest, maxAge })
    for (const [type, own] of Object.entries({ ...BUILT_IN, ...types }) as [string, TypeOptions][]) {
      // A key that has not changed for a long time still has its value, so a compacted type inherits no limit.
      this.byType.set(type, policyOf(own.compactBy === undefined ? { ...rest, maxAge, ...own } : own))
    }
  }

  of(type: string): Policy {
    return this.tables.has(type) ? this.table : (this.byType.get(type) ?? this.general)
  }
}
