import { randomUUID } from 'node:crypto'
import { resolve } from 'node:path'
import { escapeLiteral } from 'pg'
import { CovercastError, messageOf } from '../../protocol/errors.js'
import { backUp } from '../backup.js'
import { openEmbeddedStore } from '../embedded-store.js'
import type { Batch, Change, Commit, StoredBatch, StoreReader } from '../store.js'
import { commitQuery } from './commit.js'
import { disconnect } from './connect.js'
import { LEASE_EXPIRED } from './lease.js'
import { refuseSharedSessions } from './pooling.js'
import { PostgresReader } from './reader.js'
import { createLog, ensureSchema } from './schema.js'
import { openSession } from './session.js'

const STEP_BYTES = 4 * 1024 * 1024

/** Copies a log, as of one commit, to a folder that then opens as a data folder. */
export function backUpLog(url: string, log: number, folder: string): Promise<void> {
  return backUp(resolve(folder), async (into) => {
    const client = await openSession(url, 'covercast backup')
    try {
      await client.query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY')
      const copy = await openEmbeddedStore(into)
      const reader = new PostgresReader(log, async (query) => (await client.query(query)).rows)
      await copyAll(reader, (commit) => copy.commit(commit)).finally(() => copy.close())
    } finally {
      disconnect(client)
    }
  })
}

/** Makes `source` the log of the broker `name`, in one transaction. A log that is in use is never replaced. */
export async function restoreLog(source: StoreReader, url: string, name: string, replace: boolean): Promise<void> {
  await refuseSharedSessions(url)
  const client = await openSession(url, 'covercast restore')
  const writer = randomUUID()
  try {
    await ensureSchema(client)
    await client.query(createLog(escapeLiteral(name)))
    await client.query('BEGIN')
    const { rows } = await client.query(
      `SELECT id, commits > 0 AS used, ${LEASE_EXPIRED} AS free
      FROM covercast.logs JOIN covercast.leases ON log = id WHERE name = $1 FOR UPDATE OF leases`,
      [name],
    )
    const { id: log, used, free } = rows[0]
    if (!free) throw new CovercastError('conflict', `The broker "${name}" is running. Stop it and its standbys first.`)
    if (used && !replace)
      throw new CovercastError('conflict', `The database has a log for "${name}" already. --replace deletes it.`)
    await client.query(`UPDATE covercast.leases SET holder = NULL WHERE log = ${log};
      UPDATE covercast.logs SET writer = '${writer}', commits = 0 WHERE id = ${log};
      DELETE FROM covercast.batches WHERE log = ${log}; DELETE FROM covercast.entries WHERE log = ${log}`)
    let number = 0
    await copyAll(source, (commit) => client.query(commitQuery({ log, writer, number: ++number }, commit)))
    await client.query('COMMIT')
  } catch (cause) {
    if (cause instanceof CovercastError) throw cause
    throw new CovercastError('store_failed', `Cannot copy the log to the database: ${messageOf(cause)}`, { cause })
  } finally {
    disconnect(client)
  }
}

async function copyAll(source: StoreReader, write: (commit: Commit) => Promise<unknown>): Promise<void> {
  for (let after = 0; after < Number.POSITIVE_INFINITY; ) {
    const { batches, to } = await source.read(after, undefined, STEP_BYTES)
    await write({ batches: await withHeaders(source, batches, after) })
    after = to
  }
  let changes: Change[] = []
  let sizeBytes = 0
  for await (const [key, value] of source.scan('')) {
    changes.push([key, value])
    sizeBytes += key.length + value.length
    if (sizeBytes < STEP_BYTES) continue
    await write({ changes })
    ;[changes, sizeBytes] = [[], 0]
  }
  await write({ changes })
}

async function withHeaders(source: StoreReader, batches: StoredBatch[], after: number): Promise<Batch[]> {
  const byType = new Map<number, Buffer[]>(batches.map(({ type }) => [type, []]))
  for (const { type, bytes } of batches) byType.get(type)!.push(bytes)
  const whole: Batch[] = []
  for (const [type, contents] of byType) {
    const headers = await source.headers(type, after, contents.length)
    for (const [at, header] of headers.entries()) whole.push({ ...header, bytes: contents[at]! })
  }
  return whole
}
