import type pg from 'pg'
import { z } from 'zod'
import type { BrokerNode } from '../../../broker-node/broker-node.js'
import { call } from '../../../protocol/circuits.js'
import { captureInfoSchema, type SinkSpec } from '../../../protocol/connectors.js'
import { CovercastError } from '../../../protocol/errors.js'
import { checkedTypes, takesType } from '../../../protocol/names.js'
import { nameParts, quoted } from '../table-name.js'

/** The table's names, if it is published: with its schema, and without where that finds it too. */
const PUBLISHED_QUERY = `
  SELECT ARRAY[nspname, relname]::text[] AS parts, pg_table_is_visible(c.oid) AS "isVisible",
    ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()) AS slots
  FROM pg_class c JOIN pg_namespace s ON s.oid = relnamespace
  WHERE c.oid = to_regclass($1) AND c.oid IN (SELECT prrelid FROM pg_publication_rel)`

/** Throws if the sink reads a capture of its own table: each row that it wrote would come back to be written again. */
export async function refuseLoop(client: pg.Client, node: BrokerNode, { table, types }: SinkSpec): Promise<void> {
  const [found] = (await client.query(PUBLISHED_QUERY, [quoted(...nameParts(table))])).rows
  if (!found) return
  const spellings = [quoted(...found.parts), found.isVisible && quoted(found.parts[1])]
  const isRead = (type: string): boolean => checkedTypes(types).some((wanted) => takesType(wanted, type))
  const listing = { service: 'captures.list', to: node.name }
  const { value: captures } = await call(node.router.services.open, listing, z.array(captureInfoSchema))
  const feeding = captures.find(
    (capture) =>
      found.slots.includes(capture.slot) &&
      capture.tables!.some((name, at) => spellings.includes(quoted(...nameParts(name))) && isRead(capture.types![at]!)),
  )
  if (!feeding) return
  throw new CovercastError(
    'bad_table',
    `The capture "${feeding.name}" publishes each change to ${table}, which this sink would write there again, without end. Give it another table.`,
  )
}
