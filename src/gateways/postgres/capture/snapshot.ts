import { randomBytes } from 'node:crypto'
import type pg from 'pg'
import { CovercastError } from '../../../protocol/errors.js'
import { Backlog } from '../backlog.js'
import { quotedList } from '../table-name.js'
import { describeTables, type Leaf, type Table } from './catalog.js'
import type { Mirror } from './mirror.js'
import {
  FIELD_SEPARATOR,
  OVERSIZE,
  type Row,
  RowFormat,
  subjectOfCopy,
  VALUE_LIMIT_BYTES,
  type Values,
} from './row-format.js'
import { lsnOf } from './session.js'
import type { Spellers } from './spelling.js'

const TAB = 9
/** Rows in a small batch die young, which spares the collector, and few lookups wait for the store at once. */
const BATCH_BYTES = 64 * 1024
const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', '\\': '\\' }

/** The tables as of one place in the database's log. */
export class Snapshot {
  /** Makes a slot at that place, or else one that ends with the connection. It waits for transactions that are under way. */
  static async take(client: pg.Client, names: readonly string[], slot: string | undefined): Promise<Snapshot> {
    const making = slot ?? `covercast_snapshot_${randomBytes(6).toString('hex')} TEMPORARY`
    await client.query('BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ')
    const { rows } = await client.query(`CREATE_REPLICATION_SLOT ${making} LOGICAL pgoutput USE_SNAPSHOT`)
    await client.query(`LOCK ${(await describeTables(client, names)).map(({ name }) => name)} IN ACCESS SHARE MODE`)
    const tables = await describeTables(client, names)
    if (tables.some(({ leaves }) => leaves.some(({ isRewritten }) => isRewritten)))
      throw new CovercastError('conflict', 'A table was rewritten just as its snapshot began.')
    return new Snapshot(client, lsnOf(rows[0].consistent_point), tables)
  }

  private constructor(
    private readonly client: pg.Client,
    readonly lsn: bigint,
    readonly tables: Table[],
  ) {}

  /**
   * Publishes what it takes to make the mirror of a table agree with the snapshot, for the leaves that `isStale` picks.
   * Deletions come first, since a reader may know a row by another key than the database does.
   */
  async reconcile(table: number, isStale: (oid: number) => boolean, mirror: Mirror, spellers: Spellers): Promise<void> {
    const { key, leaves } = this.tables[table]!
    const rows = () =>
      this.rowsOf(
        leaves.filter(({ oid }) => isStale(oid)),
        key,
        spellers,
      )
    const keptFor = (batch: Found[]) => Promise.all(batch.map(({ subject }) => mirror.get(table, subject)))
    const isFirst = await mirror.isEmpty(table)
    if (!isFirst) {
      const mark = randomBytes(6).toString('base64')
      for await (const batch of rows()) {
        for (const [at, kept] of (await keptFor(batch)).entries())
          if (kept) mirror.keep(table, batch[at]!.subject, { ...kept, oid: batch[at]!.oid, mark })
        if (mirror.isFull) await mirror.commit()
      }
      await mirror.sweep(table, (kept) => isStale(kept.oid) && kept.mark !== mark)
    }
    for await (const batch of rows()) {
      const kept = isFirst ? [] : await keptFor(batch)
      for (const [at, { oid, subject, row }] of batch.entries()) {
        if (!kept[at] || valued(kept[at].fields) !== valued(row.fields))
          mirror.publish(table, oid, subject, row, 'snapshot')
      }
      if (mirror.isFull) await mirror.commit()
    }
  }

  private async *rowsOf(leaves: Leaf[], key: string[], spellers: Spellers): AsyncGenerator<Found[]> {
    for (const { oid, name, columns } of leaves) {
      const format = await RowFormat.of(columns, key, spellers)
      const list = quotedList(columns.map(({ name }) => name))
      const copyNumber = key.length > 0 ? '' : `, row_number() OVER (PARTITION BY ROW(${list})::text COLLATE "C")`
      for await (const batch of copyOut(this.client, `SELECT ${list}${copyNumber} FROM ONLY ${name}`)) {
        yield batch.map((values) => {
          const copy = copyNumber && values.pop()
          const row = format.rowOf(values)
          return { oid, row, subject: copy ? subjectOfCopy(row.identity, copy) : row.identity }
        })
      }
    }
  }
}

/** A missing field is NULL to every reader, so an empty new column is no reason to publish a table again. */
const valued = (fields: string): string =>
  fields
    .split(FIELD_SEPARATOR)
    .filter((field) => !field.endsWith('":null'))
    .join()

interface Found {
  oid: number
  subject: string
  row: Row
}

/** COPY sends a row at a time, as bytes, and no faster than they are taken. */
async function* copyOut(client: pg.Client, select: string): AsyncGenerator<Values[]> {
  const backlog = new Backlog<Values>(BATCH_BYTES)
  const take = ({ chunk }: { chunk: Buffer }): void => backlog.push(valuesIn(chunk), chunk.length)
  backlog.flow = client.connection.stream
  client.connection.on('copyData', take)
  backlog.endWith(client.query(`COPY (${select}) TO STDOUT`))
  yield* backlog.batches()
  client.connection.off('copyData', take)
}

function valuesIn(line: Buffer): Values {
  const end = line.length - 1
  if (end <= VALUE_LIMIT_BYTES) {
    const text = line.toString('utf8', 0, end)
    return text.includes('\\') ? text.split('\t').map(unescaped) : text.split('\t')
  }
  const values: Values = []
  for (let start = 0; start <= end; ) {
    const tab = line.indexOf(TAB, start)
    const stop = tab < 0 ? end : tab
    values.push(stop - start > VALUE_LIMIT_BYTES ? OVERSIZE : unescaped(line.toString('utf8', start, stop)))
    start = stop + 1
  }
  return values
}

function unescaped(text: string): string | null {
  if (text === '\\N') return null
  return text.includes('\\') ? text.replace(/\\(.)/g, (_, letter) => ESCAPES[letter]!) : text
}
