import type { QueryConfig, QueryResultRow } from 'pg'
import { KEY_COST_BYTES, MERGED_TYPES } from '../batch-tables.js'
import type { BatchHeader, Range, StoredBatch, StoreReader } from '../store.js'
import { entryOf, headOf, storedKey } from '../value-keys.js'

const SCAN_PAGE_ROWS = 2000
const SCAN_PAGE_BYTES = 4 * 1024 * 1024
/** Sorts after the rest of any stored key. */
const LAST_TAIL = Buffer.alloc(1024, 0xff)

export type Ask = (query: QueryConfig) => Promise<QueryResultRow[]>

/** `walk(bound)` lists batches in order of chunk. The row with no type says where the limit was reached, if it was. */
function readText(walk: (bound: string) => string, wanted: string): string {
  return `WITH cut AS MATERIALIZED (
      SELECT chunk FROM (
        SELECT chunk, sum(${KEY_COST_BYTES} + CASE WHEN ${wanted} THEN octet_length(bytes) ELSE 0 END)
          OVER (ORDER BY chunk ROWS UNBOUNDED PRECEDING) AS cost
        FROM (${walk('')}) walked
      ) costed WHERE cost >= $3 LIMIT 1
    )
    SELECT type, chunk, bytes FROM (${walk(`<= coalesce((SELECT chunk FROM cut), ${Number.MAX_SAFE_INTEGER})`)}) walked
    WHERE ${wanted} UNION ALL SELECT NULL, chunk, NULL FROM cut`
}

function walkBy(chunk: string, condition: string, bound: string): string {
  return `(SELECT type, ${chunk} AS chunk, bytes FROM covercast.batches
    WHERE log = $1 AND ${condition} AND ${chunk} > $2::bigint ${bound && `AND ${chunk} ${bound}`} ORDER BY ${chunk})`
}

const READ_WALKING = readText((bound) => walkBy('chunk + 0', 'true', bound), '($4::int[] IS NULL OR type = ANY($4))')

const readMerging = (types: readonly number[]): string =>
  readText((bound) => types.map((_, at) => walkBy('chunk', `type = $${4 + at}`, bound)).join(' UNION ALL '), 'true')

const HEADERS = `SELECT chunk, stamp, first, last, count, record_bytes FROM covercast.batches
  WHERE log = $1 AND type = $2 AND chunk > $3 ORDER BY chunk LIMIT $4`

/** Stamps rise with chunks, so a binary search spares every commit an index. */
const CHUNK_BEFORE = `WITH RECURSIVE search (found, not_before) AS (
    SELECT 0::bigint, ${2 ** 47}::bigint
    UNION ALL
    SELECT CASE WHEN stamp < $2 THEN chunk ELSE found END,
      CASE WHEN stamp < $2 THEN not_before ELSE (found + not_before) / 2 END
    FROM search LEFT JOIN LATERAL (
      SELECT chunk, stamp FROM covercast.batches
      WHERE log = $1 AND chunk + 0 >= (found + not_before) / 2 ORDER BY chunk + 0 LIMIT 1
    ) next ON true WHERE found + 1 < not_before
  ) SELECT max(found) AS chunk FROM search`

const GET = 'SELECT key, value FROM covercast.entries WHERE log = $1 AND key = $2'

const SCAN = `SELECT key, value FROM (
    SELECT key, value, sum(octet_length(value)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - octet_length(value) AS before
    FROM covercast.entries WHERE log = $1 AND key >= $2 AND key < $3 ORDER BY key LIMIT ${SCAN_PAGE_ROWS}
  ) page WHERE before < ${SCAN_PAGE_BYTES}`

/** Reads one log's rows. Each statement is a round trip, and is prepared once for a connection. */
export class PostgresReader implements StoreReader {
  private readonly log: number
  private readonly ask: Ask

  constructor(log: number, ask: Ask) {
    this.log = log
    this.ask = ask
  }

  async read(after: number, types: ReadonlySet<number> | undefined, limitBytes: number): Promise<Range> {
    const range = { batches: [] as StoredBatch[], to: Number.POSITIVE_INFINITY }
    if (types?.size === 0) return range
    const listed = types && [...types]
    const limit = Math.min(Math.ceil(limitBytes), Number.MAX_SAFE_INTEGER)
    const rows = await (listed && listed.length <= MERGED_TYPES
      ? this.rows(`read ${listed.length}`, readMerging(listed), after, limit, ...listed)
      : this.rows('read', READ_WALKING, after, limit, listed))
    for (const { type, chunk, bytes } of rows) {
      if (type === null) range.to = Number(chunk)
      else range.batches.push({ type, chunk: Number(chunk), bytes })
    }
    range.batches.sort((a, b) => a.chunk - b.chunk || a.type - b.type)
    return range
  }

  async headers(type: number, after: number, limit: number): Promise<BatchHeader[]> {
    return (await this.rows('headers', HEADERS, type, after, limit)).map((row) => ({
      type,
      chunk: Number(row.chunk),
      stamp: Number(row.stamp),
      first: Number(row.first),
      last: Number(row.last),
      count: row.count,
      recordBytes: row.record_bytes,
    }))
  }

  async chunkBefore(stamp: number): Promise<number> {
    const whole = Math.min(Math.max(Math.ceil(stamp), 0), Number.MAX_SAFE_INTEGER)
    return Number((await this.rows('chunk before', CHUNK_BEFORE, whole))[0]!.chunk)
  }

  async get(key: string): Promise<Buffer | undefined> {
    const [row] = await this.rows('get', GET, storedKey(key))
    return row && entryOf(row.key, row.value)[1]
  }

  async *scan(prefix: string): AsyncIterable<[string, Buffer]> {
    const end = Buffer.concat([headOf(prefix), LAST_TAIL])
    for (let start = headOf(prefix); ; ) {
      const rows = await this.rows('scan', SCAN, start, end)
      if (rows.length === 0) return
      yield* rows.map(({ key, value }) => entryOf(key, value)).filter(([key]) => key.startsWith(prefix))
      start = Buffer.concat([rows.at(-1)!.key, Buffer.of(0)])
    }
  }

  private rows(name: string, text: string, ...values: unknown[]): Promise<QueryResultRow[]> {
    return this.ask({ name, text, values: [this.log, ...values] })
  }
}
