import * as z from 'zod'
import { AT_SOURCES, DEFAULT_MAX_STATE_BYTES } from '../../../cep/options.js'
import { slotsOf, slotText, splitOf } from '../../../cep/plan/split.js'
import { printLiteral } from '../../../filters/printer.js'
import { takesType } from '../../../protocol/names.js'
import type { Principal, Rule } from '../../../protocol/principal.js'
import { rejectedType } from '../../../protocol/queries.js'
import type { Compiled } from '../compile.js'
import type { Definition } from '../stored.js'
import { type Fitness, type Order, type Shares, statementSchema } from './orders.js'

/** A statement with all that its keeper needs to know of its plan. */
const placedSchema = statementSchema.extend({
  /** Rises when the statement is replaced, and its state is of no more use. */
  revision: z.int(),
  at: z.string().optional(),
  parallelism: z.int(),
  maxStateBytes: z.number(),
  /** For each type that can be divided, the expression for an event's slot. */
  slots: z.array(z.tuple([z.string(), z.string()])),
  wholeTables: z.array(z.string()),
})
export type Placed = z.infer<typeof placedSchema>

/** What the broker that has a placed query's name, its keeper, stores. Only it decides anything, so nothing has to be agreed. */
export const placementSchema = z.object({
  /** Tells it from other queries that have had the name. */
  id: z.string(),
  claimedAt: z.number(),
  version: z.int(),
  generation: z.int(),
  resumes: z.int(),
  /** The two differ from a replacement until the move that brings it about. */
  wanted: placedSchema,
  running: placedSchema,
  /** The brokers with a part, in the order of their slots. */
  holders: z.array(z.string()),
  /** The holders that are yet to get their first part. */
  unborn: z.array(z.string()),
  /** The holders whose state is gone. */
  lost: z.array(z.string()),
  /** Other brokers that may have something to discard. */
  strays: z.array(z.string()),
  paused: z.object({ reason: z.string(), onRequest: z.boolean().optional() }).optional(),
  isMoving: z.boolean().optional(),
  /** It is kept only until its strays have been reached. */
  isRemoved: z.boolean().optional(),
  /** It has been given to this broker, which may not have heard yet. */
  heir: z.string().optional(),
})
export type Placement = z.infer<typeof placementSchema>

export const PLACEMENTS = 'queries/placement/'

type Begun = Pick<Definition, 'queries' | 'owners' | 'startedAt' | 'since'>

export function placed({ name, plan, tables, inputs }: Compiled, begun: Begun, revision: number): Placed {
  const { at, parallelism = 1, maxStateBytes = DEFAULT_MAX_STATE_BYTES } = plan.options
  const { queries, owners, startedAt, since } = begun
  const split = splitOf(plan)
  const isSplit = typeof split !== 'string'
  return {
    ...{ name, tables, inputs, queries, owners, startedAt, since, revision, at, parallelism, maxStateBytes },
    sql: plan.statement.sql,
    slots: isSplit ? [...split.keys].map(([type, key]) => [type, slotText(key)]) : [],
    wholeTables: isSplit ? [...split.wholeTables] : [],
  }
}

export function newPlacement(statement: Placed, keeper: string, claimedAt: number, holders: string[]): Placement {
  return {
    id: `${keeper} ${claimedAt}`,
    ...{ claimedAt, version: 1, generation: 0, resumes: 0, wanted: statement, running: statement },
    ...{ holders, unborn: holders, lost: [], strays: [] },
  }
}

export const runsAtSources = ({ at }: Pick<Placed, 'at'>): boolean => at === AT_SOURCES

export const streamsOf = ({ inputs, tables }: Placed): string[] =>
  inputs.filter((type) => !tables.some(([table]) => table === type))

export const liveHolders = ({ holders, lost }: Placement): string[] => holders.filter((name) => !lost.includes(name))

/** What a broker is told of a statement. Of its owners' rights, that is only what concerns it. */
export function disclosed(statement: Placed): Fitness['statement'] {
  const { name, inputs, owners } = statement
  const concerns = ({ type }: Rule) =>
    type.endsWith('*') || [...inputs, name, rejectedType(name)].some((each) => takesType(type, each))
  const trimmed = ({ rights, ...owner }: Principal): Principal => ({
    ...owner,
    rights: { ...rights, publish: rights.publish.filter(concerns), subscribe: rights.subscribe.filter(concerns) },
  })
  return statementSchema.parse({ ...statement, owners: owners.map(trimmed) })
}

export function roleOf(placement: Placement, holder: string, keeper: string): Order['role'] {
  const { id, version, generation, resumes, running } = placement
  const shares = sharesOf(placement, holder)
  return { name: running.name, id, version, generation, resumes, keeper, shares, isLocal: runsAtSources(running) }
}

function sharesOf({ running, holders }: Placement, holder: string): Shares {
  if (runsAtSources(running)) return streamsOf(running).map((type) => [type, `$source = ${printLiteral(holder)}`])
  if (holders.length === 1) return []
  const [first, last] = slotsOf(holders.indexOf(holder), holders.length)
  return running.slots.map(([type, slot]) => [type, `${slot} BETWEEN ${first} AND ${last}`])
}
