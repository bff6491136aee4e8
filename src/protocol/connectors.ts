import * as z from 'zod'
import { nameClaimed } from './claimed-name.js'
import { jobNameSchema, typeSchema, typesSchema } from './names.js'

/** A capture brings a database's changes in, and a sink writes events out to one. */
export type ConnectorKind = 'capture' | 'sink'

export const connectorClaim = (kind: ConnectorKind, name: string): string => `${kind} ${JSON.stringify(name)}`

export const claimedConnector = (kind: ConnectorKind, claim: string): string | undefined =>
  nameClaimed(claim, `${kind} `)

const url = z
  .string('give the database, as postgres://user@host/database')
  .max(8192)
  .regex(/^postgres(ql)?:\/\//i, 'give a URL that starts with postgres://')
const sqlName = z.string().regex(/^[^\0\p{Cs}]{1,255}$/u, 'a name in the database has 1 to 255 characters, and no NUL')
const sqlNames = z.union(
  [sqlName.transform((name) => [name]), z.array(sqlName).min(1).max(1000)],
  'give a name, or a list of them',
)

export const captureSpecSchema = z
  .strictObject({
    name: jobNameSchema,
    url,
    /** As SQL spells them: `orders`, `sales.orders` or `"Order Lines"`. */
    tables: sqlNames,
    /** The type of the events, where there is one table. By default the table's name. */
    type: typeSchema.optional(),
    /** Adds a field of this name, which holds `snapshot`, `insert`, `update` or `delete`. */
    opField: z.string().min(1).max(255).optional(),
    /** One that the tables' owner has made. By default the capture makes its own, and drops it when it is removed. */
    publication: z
      .string()
      .regex(/^[a-z_][a-z\d_]{0,62}$/, 'give a name made of small letters, digits and _')
      .optional(),
  })
  .refine(({ type, tables }) => type === undefined || tables.length === 1, 'a type can be given for one table only')
export type CaptureOptions = z.input<typeof captureSpecSchema>
export type CaptureSpec = z.output<typeof captureSpecSchema>

export const sinkSpecSchema = z.strictObject({
  name: jobNameSchema,
  url,
  /** As SQL spells it. It is made if it is absent. */
  table: sqlName,
  types: typesSchema,
  filter: z.string().default(''),
  /** Where a new one starts: `'start'`, a duration ago or a time. By default now, or the start for a table's rows. */
  since: z.string().optional(),
  /** Keeps one row for each value of these columns. By default a table's own key, and otherwise none. */
  key: sqlNames.optional(),
  /** Columns that are filled by expressions, such as `{ at: '$time', rssi: 'rxInfo[0].rssi' }`. */
  columns: z.record(sqlName, z.string().min(1)).default({}),
  /** What becomes of a field that has no column. By default it is added to a table that a sink has made. */
  newFields: z.enum(['add', 'ignore']).optional(),
  /** By default the sink's name and `.dead`. */
  deadLetter: typeSchema.optional(),
})
export type SinkOptions = z.input<typeof sinkSpecSchema>
export type SinkSpec = z.output<typeof sinkSpecSchema>

/** While its broker is out of reach, only the name, host and state are known. Counts are since that broker started. */
const connectorInfoSchema = z.object({
  name: z.string(),
  host: z.string(),
  state: z.enum(['starting', 'snapshot', 'running', 'failing', 'unreachable']),
  /** With any password left out. */
  url: z.string().optional(),
  /** Why it is failing. */
  error: z.string().optional(),
  /** The last thing that it reported and carried on from, such as a gap. */
  warning: z.string().optional(),
})
export type ConnectorInfo = z.infer<typeof connectorInfoSchema>

export const captureInfoSchema = connectorInfoSchema.extend({
  tables: z.array(z.string()).optional(),
  types: z.array(z.string()).optional(),
  slot: z.string().optional(),
  published: z.number().optional(),
  /** How much of the database's log it had yet to pass, when it last looked. */
  lagBytes: z.number().optional(),
})
export type CaptureInfo = z.infer<typeof captureInfoSchema>

export const sinkInfoSchema = connectorInfoSchema.extend({
  table: z.string().optional(),
  types: z.array(z.string()).optional(),
  filter: z.string().optional(),
  key: z.array(z.string()).optional(),
  deadLetter: z.string().optional(),
  written: z.number().optional(),
  refused: z.number().optional(),
  /** Matching events that are not written yet. Unknown until the database has told the sink where it stands. */
  lag: z.number().optional(),
  lagExact: z.boolean().optional(),
})
export type SinkInfo = z.infer<typeof sinkInfoSchema>

export const removalSchema = z.object({ name: z.string(), force: z.boolean().default(false) })
