import type { QueryConfig } from 'pg'
import type { Batch, Commit } from '../store.js'
import { storedKey, storedValue } from '../value-keys.js'

const BYTEA_OID = 17

/** A commit takes effect only if the log has this writer, and has had one commit fewer than `number`. */
export interface Fence {
  log: number
  writer: string
  number: number
}

const FENCED = 'EXISTS (SELECT FROM fence)'

// Rows to delete are looked up one by one, since a join could be planned as a walk of the whole log.
const COMMIT = `WITH fence AS (
    UPDATE covercast.logs SET commits = $3 WHERE id = $1 AND writer = $2 AND commits = $3::bigint - 1 RETURNING id
  ), trimmed AS (
    DELETE FROM covercast.batches WHERE ${FENCED} AND ctid = ANY(ARRAY(
      SELECT (SELECT ctid FROM covercast.batches WHERE log = $1 AND type = gone.type AND chunk = gone.chunk)
      FROM unnest($4::int[], $5::bigint[]) gone (type, chunk)))
  ), added AS (
    INSERT INTO covercast.batches
    SELECT $1, * FROM unnest($6::int[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::int[], $12::int[], $13::bytea[])
    WHERE ${FENCED}
    ON CONFLICT (log, type, chunk) DO UPDATE SET stamp = excluded.stamp, first = excluded.first, last = excluded.last,
      count = excluded.count, record_bytes = excluded.record_bytes, bytes = excluded.bytes
  ), removed AS (
    DELETE FROM covercast.entries WHERE ${FENCED} AND ctid = ANY(ARRAY(
      SELECT (SELECT ctid FROM covercast.entries WHERE log = $1 AND key = gone.key) FROM unnest($14::bytea[]) gone (key)))
  ), put AS (
    INSERT INTO covercast.entries SELECT $1, * FROM unnest($15::bytea[], $16::bytea[]) WHERE ${FENCED}
    ON CONFLICT (log, key) DO UPDATE SET value = excluded.value
  ) SELECT FROM fence`

const HEADER_COLUMNS = ['type', 'chunk', 'stamp', 'first', 'last', 'count', 'recordBytes'] as const

/** The whole commit as one statement, which gives a row if it passed the fence. */
export function commitQuery({ log, writer, number }: Fence, commit: Commit): QueryConfig {
  // One statement can change a row only once, so only the last word on each is sent.
  const batches = new Map<string, Batch>(commit.batches?.map((batch) => [`${batch.type} ${batch.chunk}`, batch]))
  const added = [...batches.values()]
  const trims = commit.trims?.filter(({ type, chunk }) => !batches.has(`${type} ${chunk}`)) ?? []
  const removed: Buffer[] = []
  const keys: Buffer[] = []
  const values: Buffer[] = []
  for (const [key, value] of new Map(commit.changes)) {
    ;(value ? keys : removed).push(storedKey(key))
    if (value) values.push(storedValue(key, value))
  }
  const columns = [
    numbers(trims, 'type'),
    numbers(trims, 'chunk'),
    ...HEADER_COLUMNS.map((column) => numbers(added, column)),
    ...[added.map(({ bytes }) => bytes), removed, keys, values].map(byteaArray),
  ]
  return { name: 'commit', text: COMMIT, values: [log, writer, number, ...columns] }
}

function numbers<Column extends string>(rows: readonly Record<Column, number>[], column: Column): string {
  return `{${rows.map((row) => row[column]).join()}}`
}

/** PostgreSQL's binary form of an array. `pg` would send the elements as hexadecimal text, at twice the size. */
function byteaArray(elements: readonly Buffer[]): Buffer {
  const [dimensions, hasNulls, firstIndex] = [1, 0, 1]
  const header = [dimensions, hasNulls, BYTEA_OID, elements.length, firstIndex]
  const array = Buffer.allocUnsafe(elements.reduce((sum, { length }) => sum + 4 + length, 4 * header.length))
  let offset = 0
  for (const word of header) offset = array.writeInt32BE(word, offset)
  for (const element of elements) {
    offset = array.writeInt32BE(element.length, offset)
    offset += element.copy(array, offset)
  }
  return array
}
