import pg from 'pg'
import { CovercastError } from '../../../protocol/errors.js'
import { isStoreTable } from '../../../storage/postgres/schema.js'
import { nameParts, quoted } from '../table-name.js'
import type { Column } from './row-format.js'

/** What holds rows: a plain table, or a partition. */
export interface Leaf {
  oid: number
  /** Quoted, and with its schema. */
  name: string
  columns: Column[]
  /** Changes when the rows may have changed with no word of it in the stream. */
  shape: string
  /** Its rows have been moved since this transaction's snapshot, which therefore cannot see them. */
  isRewritten: boolean
}

export interface Table {
  name: string
  /** Empty where it has none. */
  key: string[]
  leaves: Leaf[]
}

interface Relation extends Omit<Leaf, 'shape'> {
  isRoot: boolean
  kind: string
  identity: 'd' | 'n' | 'f' | 'i'
  isLogged: boolean
  isReadable: boolean
  hasGenerated: boolean
  serverVersion: number
  key: string[]
  /** The transactions that last altered each column. */
  versions: string
}

/** It takes no lock, and no parameter, which a replication connection could not. Generated columns are not replicated. */
const relationsQuery = (name: string): string => `
  WITH RECURSIVE tree(oid, "isRoot") AS (
    SELECT to_regclass(${pg.escapeLiteral(name)})::oid, true
    UNION ALL SELECT inhrelid, false FROM tree JOIN pg_inherits ON inhparent = tree.oid
      JOIN pg_class child ON child.oid = inhrelid AND child.relispartition)
  SELECT c.oid, "isRoot", format('%I.%I', nspname, relname) AS name, relkind AS kind, relreplident AS identity,
    relpersistence = 'p' AS "isLogged", has_table_privilege(c.oid, 'SELECT') AS "isReadable",
    relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid) AS "isRewritten", a.columns, a.versions,
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped) AS "hasGenerated",
    current_setting('server_version_num')::int / 10000 AS "serverVersion",
    (SELECT coalesce(json_agg(attname ORDER BY n), '[]')
      FROM pg_index, unnest(indkey) WITH ORDINALITY k(attnum, n), pg_attribute a
      WHERE indrelid = c.oid AND indimmediate AND indisvalid AND n <= indnkeyatts AND attrelid = c.oid
        AND a.attnum = k.attnum AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END) AS key
  FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace s ON s.oid = relnamespace, LATERAL (
    SELECT coalesce(json_agg(json_build_object('name', attname, 'typeOid', atttypid::int8) ORDER BY attnum), '[]') AS columns,
      md5(string_agg(xmin::text, ' ' ORDER BY attnum)) AS versions
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') a
  ORDER BY c.oid`

/** Thrown for a table whose own updates the database would refuse if it were published. */
export class NoIdentityError extends CovercastError {
  constructor(name: string, fix: string) {
    super('bad_table', `The table ${name} has no replica identity, so it could not be updated while captured. ${fix}`)
  }
}

/** Throws, with the way out, at a table that cannot be captured. */
export async function describeTables(client: pg.Client, names: readonly string[]): Promise<Table[]> {
  const tables: Table[] = []
  for (const name of names) {
    const asked = quoted(...nameParts(name))
    const { rows } = await client.query<Relation>(relationsQuery(asked))
    const root = rows.find(({ isRoot }) => isRoot)
    if (!root) throw fault(`There is no table ${asked}. As in SQL, a name with capitals goes in double quotes.`)
    tables.push(
      tableOf(
        root,
        rows.filter(({ kind }) => kind !== 'p'),
      ),
    )
  }
  const leaves = tables.flatMap(({ leaves }) => leaves)
  if (new Set(leaves.map(({ oid }) => oid)).size < leaves.length)
    throw fault('A table is named twice, or together with one of its partitions.')
  return tables
}

function tableOf(root: Relation, leaves: Relation[]): Table {
  const { name, key } = root
  if (isStoreTable(name)) throw fault(`${name} is part of a broker's store, and cannot be captured.`)
  // A partition that is added later inherits the key, but not REPLICA IDENTITY FULL.
  if (root.kind === 'p' && key.length === 0) throw new NoIdentityError(name, 'Give it a primary key.')
  for (const leaf of leaves) checkLeaf(leaf, key)
  return { name, key, leaves: leaves.map((leaf) => ({ ...leaf, shape: JSON.stringify([leaf.versions, key]) })) }
}

function checkLeaf(leaf: Relation, rootKey: string[]): void {
  const { name, kind, identity, isLogged, isReadable, key, columns } = leaf
  if (kind !== 'r') throw fault(`${name} is not a table. Only tables can be captured.`)
  if (!isLogged) throw fault(`The table ${name} is not in the database's log. Run: ALTER TABLE ${name} SET LOGGED`)
  if (identity === 'n') throw new NoIdentityError(name, `Run: ALTER TABLE ${name} REPLICA IDENTITY DEFAULT`)
  if (identity !== 'f' && key.length === 0) {
    const fix = `Give it a primary key that is not deferrable, or run: ALTER TABLE ${name} REPLICA IDENTITY FULL`
    throw new NoIdentityError(name, fix)
  }
  if (identity === 'f' && leaf.hasGenerated && leaf.serverVersion >= 18) {
    const fix = `With a primary key, run: ALTER TABLE ${name} REPLICA IDENTITY DEFAULT`
    throw new NoIdentityError(name, `From PostgreSQL 18, FULL does not count where a column is generated. ${fix}`)
  }
  if (identity !== 'f' && !isSameSet(key, rootKey))
    throw fault(`${name} is not identified by its table's key. Run: ALTER TABLE ${name} REPLICA IDENTITY DEFAULT`)
  if (!key.every((column) => columns.some(({ name }) => name === column)))
    throw new NoIdentityError(name, 'Its key has a generated column, which PostgreSQL does not replicate.')
  if (!isReadable)
    throw fault(`The table ${name} may not be read. As its owner, run: GRANT SELECT ON ${name} TO <role>`)
}

export const isSameSet = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((name) => b.includes(name))

const fault = (message: string): CovercastError => new CovercastError('bad_table', message)
