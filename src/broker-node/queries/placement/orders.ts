import * as z from 'zod'
import { foundGapSchema, placeSchema } from '../../../protocol/position.js'
import { principalSchema } from '../../../protocol/principal.js'
import { horizonSchema, queryCounts, tableSchema } from '../../../protocol/queries.js'

/** For each type, a filter for the events that are a part's. It takes all of a type that is not listed. */
const sharesSchema = z.array(z.tuple([z.string(), z.string()]))
export type Shares = z.infer<typeof sharesSchema>

export const statementSchema = z.object({
  name: z.string(),
  sql: z.string(),
  tables: z.array(z.tuple([z.string(), tableSchema])),
  inputs: z.array(z.string()),
  queries: z.array(z.string()),
  owners: z.array(principalSchema).readonly(),
  startedAt: z.number(),
  since: z.number().optional(),
})

/** Asks a broker whether it could run a part. The hubs on the way to a leaf check its grant by this. */
export const fitnessSchema = z.object({
  statement: statementSchema,
  /** State is to be moved to it, or from it. */
  moves: z.enum(['in', 'out']).optional(),
  needsDisk: z.boolean().optional(),
})
export type Fitness = z.infer<typeof fitnessSchema>

/** Which part an order is for. Versions only rise, so an order that comes late, or twice, does nothing. */
export const addressSchema = z.object({ name: z.string(), id: z.string(), version: z.int() })
export type Address = z.infer<typeof addressSchema>

const roleSchema = addressSchema.extend({
  keeper: z.string(),
  /** Names the state. It changes with each move. */
  generation: z.int(),
  /** Counts the times that the query was resumed, which ends a pause that the part made itself. */
  resumes: z.int(),
  shares: sharesSchema,
  /** It reads only its own broker's log. */
  isLocal: z.boolean(),
})

/** What a part stores of its place in the whole. */
export type PartRole = z.infer<typeof roleSchema> & { readonly isFrozen?: boolean }

/** All that a part is to be. */
export const orderSchema = fitnessSchema.extend({
  role: roleSchema,
  /** How long ago the statement started, which holds even where clocks differ. */
  ageMs: z.number(),
  pausedFor: z.string().optional(),
  /** A broker that has no such part begins from now, or catches up from the statement's start, or says that it is lost. */
  ifAbsent: z.enum(['begin', 'catch up', 'report']),
})
export type Order = z.infer<typeof orderSchema>

const standingSchema = z.object({
  bookmarks: z.array(
    z.object({
      log: z.string(),
      results: z.string().optional(),
      lagging: horizonSchema.shape.lagging,
      place: placeSchema.optional(),
      stamp: z.number(),
      isSpent: z.boolean().optional(),
      isMixed: z.boolean().optional(),
      ahead: z.array(z.object({ filter: z.string(), place: placeSchema })).optional(),
    }),
  ),
  horizon: horizonSchema,
  ...queryCounts,
})

/** Where a frozen part stopped, or where a new one is to start. */
export const cutSchema = z.object({
  standing: standingSchema,
  queries: z.array(z.string()),
  skipped: z.array(foundGapSchema),
  shares: sharesSchema,
})
export type Cut = z.infer<typeof cutSchema>

/** Bytes of one saved record, in base64. A large record is sent in several, in order. */
const chunkSchema = z.object({ name: z.string(), offset: z.int(), bytes: z.string(), isLast: z.boolean() })
export type Chunk = z.infer<typeof chunkSchema>

export const freezeSchema = addressSchema.extend({ stamp: z.number() })

export const takeSchema = fitnessSchema.extend({
  address: addressSchema,
  /** Among how many parts the state is divided, unless it goes whole from one part to one. */
  among: z.int().optional(),
  firstSerial: z.int(),
  isFirst: z.boolean(),
})
export type Take = z.infer<typeof takeSchema>

/** Some of a part's state: the chunks for each new part. */
export const pieceSchema = z.object({ chunks: z.array(z.array(chunkSchema)), isLast: z.boolean() })
export type Piece = z.infer<typeof pieceSchema>

export const giveSchema = fitnessSchema.extend({
  address: addressSchema,
  chunks: z.array(chunkSchema),
  /** Comes last, when all the state has. */
  cut: cutSchema.optional(),
})
export type Give = z.infer<typeof giveSchema>
