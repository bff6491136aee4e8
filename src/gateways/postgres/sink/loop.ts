import type pg from 'pg'
import * as z from 'zod'
import type { BrokerNode } from '../../../broker-node/broker-node.js'
import { resultTypesOf } from '../../../broker-node/queries/naming.js'
import { listQueries } from '../../../broker-node/queries/services.js'
import { call } from '../../../protocol/circuits.js'
import {
  type CaptureInfo,
  captureInfoSchema,
  type SinkInfo,
  type SinkSpec,
  sinkInfoSchema,
} from '../../../protocol/connectors.js'
import { CovercastError } from '../../../protocol/errors.js'
import { checkedTypes, takesType } from '../../../protocol/names.js'
import type { QueryInfo } from '../../../protocol/queries.js'
import { databaseOf } from '../../../storage/postgres/url.js'
import { nameParts, quoted } from '../table-name.js'

/** The table's names, if it is published: with its schema, and without where that finds it too. */
const PUBLISHED_QUERY = `
  SELECT ARRAY[nspname, relname]::text[] AS parts, pg_table_is_visible(c.oid) AS "isVisible",
    ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()) AS slots
  FROM pg_class c JOIN pg_namespace s ON s.oid = relnamespace
  WHERE c.oid = to_regclass($1) AND c.oid IN (SELECT prrelid FROM pg_publication_rel)`

/** Something that publishes events in answer to others. */
interface Step {
  label: string
  reads: readonly string[]
  publishes: readonly string[]
}

/** Throws if what the sink reads comes of a capture of its own table: each row would come back to be written again. */
export async function refuseLoop(client: pg.Client, node: BrokerNode, spec: SinkSpec): Promise<void> {
  const { name, table, types } = spec
  const [found] = (await client.query(PUBLISHED_QUERY, [quoted(...nameParts(table))])).rows
  if (!found) return
  const spellings = [quoted(...found.parts), found.isVisible && quoted(found.parts[1])]
  const captures = await listed(node, 'captures.list', captureInfoSchema)
  const ofTable = captures.filter(({ slot }) => found.slots.includes(slot))
  if (ofTable.length === 0) return
  const [queries, sinks] = await Promise.all([listQueries(node.router), listed(node, 'sinks.list', sinkInfoSchema)])
  const others = sinks.filter((sink) => sink.name !== name)
  const steps = [...querySteps(queries), ...others.flatMap((sink) => sinkSteps(sink, captures))]
  for (const capture of ofTable) {
    const changes = typesOf(capture, (each) => spellings.includes(quoted(...nameParts(each))))
    const path = pathTo(checkedTypes(types), changes, steps)
    if (!path) continue
    const through = path.length > 0 ? `, by way of ${path.join(', then ')},` : ''
    throw new CovercastError(
      'bad_table',
      `The capture "${capture.name}" publishes each change to ${table}, which${through} this sink would write there again, without end. Give it another table.`,
    )
  }
}

async function listed<Info>(node: BrokerNode, service: string, schema: z.ZodType<Info>): Promise<Info[]> {
  return (await call(node.router.services.open, { service, to: node.name }, z.array(schema))).value
}

const typesOf = ({ tables = [], types = [] }: CaptureInfo, isWanted: (table: string) => boolean): string[] =>
  types.filter((_, at) => isWanted(tables[at]!))

/** A table that a stream's rows are only looked up in gives no result when it changes. */
function querySteps(queries: QueryInfo[]): Step[] {
  const tables = new Set(queries.filter(({ kind }) => kind === 'table').map(({ name }) => name))
  return queries.map(({ name, inputs }) => {
    const streams = inputs.filter((type) => !tables.has(type))
    return {
      label: `the query "${name}"`,
      reads: streams.length > 0 ? streams : inputs,
      publishes: resultTypesOf(name),
    }
  })
}

/** Another's database is known only by its URL, and its table by the name given. */
function sinkSteps({ name, url, table, types }: SinkInfo, captures: CaptureInfo[]): Step[] {
  const database = url && databaseOf(url)
  if (!database) return []
  const fullName = (text: string): string => quoted(...['public', ...nameParts(text)].slice(-2))
  return captures
    .filter((capture) => capture.url && databaseOf(capture.url) === database)
    .map((capture) => ({
      label: `the sink "${name}" and the capture "${capture.name}"`,
      reads: types!,
      publishes: typesOf(capture, (each) => fullName(each) === fullName(table!)),
    }))
}

/** The steps by which events of the `first` types lead to some that are `wanted`, if they do. */
function pathTo(wanted: readonly string[], first: string[], steps: Step[]): string[] | undefined {
  const paths = new Map(first.map((type): [string, string[]] => [type, []]))
  for (const [type, path] of paths) {
    const isAmong = (types: readonly string[]): boolean => types.some((each) => takesType(each, type))
    if (isAmong(wanted)) return path
    for (const { label, publishes } of steps.filter(({ reads }) => isAmong(reads))) {
      for (const next of publishes) if (!paths.has(next)) paths.set(next, [...path, label])
    }
  }
}
