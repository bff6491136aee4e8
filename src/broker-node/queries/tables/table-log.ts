import { resultData } from '../../../cep/results.js'
import { DELETED, resultRow } from '../../../cep/row.js'
import { Block } from '../../../protocol/block.js'
import { parseJson, stringifyJson } from '../../../protocol/json.js'
import type { Gap, Place } from '../../../protocol/position.js'
import { recordOf } from '../../../protocol/record.js'
import type { Log } from '../../../storage/log.js'

const PAGE_BYTES = 512 * 1024

/** Some of a table's changes. A table's rows are not stored apart: each is its key's last change in the log. */
export interface Changes {
  readonly block: Block
  /** Where in the block each key's last change is, or undefined if that is a deletion. */
  readonly latest: ReadonlyMap<string, number | undefined>
  readonly loss: Gap | undefined
  readonly to: Place
  readonly more: boolean
}

/** Compaction may remove a change for a later one while this is read, so the rows are whole only once there is no `more`. */
export async function readChanges(log: Log, name: string, after: Place | undefined): Promise<Changes> {
  const { block, epoch, to, more = false, gaps } = await log.read(after ?? { stamp: 0 }, [name], PAGE_BYTES)
  const latest = new Map<string, number | undefined>()
  for (let at = 0; at < block.count; at++) {
    const { subject: key, deleted } = block.attributes(at) ?? {}
    if (key !== undefined) latest.set(key, deleted ? undefined : at)
  }
  // Retention spares a table, so what it took was from before the name was a table's.
  const loss = gaps?.find(({ reason }) => reason !== 'retention')
  return { block, latest, loss, to: { epoch, position: to }, more }
}

/**
 * Readies the log for a query that starts afresh under `name`, or for there being none: readers of a table that had
 * the name are told that its rows are gone. Doing it twice does no harm, so a crash may come at any point.
 */
export async function resetTable(log: Log, name: string, isTable: boolean): Promise<void> {
  if (!isTable && !log.keepsLatest(name)) return
  let deletions: string[] = []
  let sizeBytes = 0
  const flush = () =>
    log.append(
      Block.of(
        deletions.map(() => name),
        deletions,
      ),
    )
  for (const [subject, json] of await standingRows(log, name)) {
    const deletion = stringifyJson(resultData(resultRow(parseJson(json), 0, DELETED)))
    deletions.push(recordOf(deletion, { subject, deleted: true }))
    sizeBytes += deletion.length
    if (sizeBytes < PAGE_BYTES) continue
    await flush()
    deletions = []
    sizeBytes = 0
  }
  await flush()
  await log.keepLatest(name, isTable)
}

async function standingRows(log: Log, name: string): Promise<Map<string, string>> {
  const rows = new Map<string, string>()
  for (let after: Place | undefined; ; ) {
    const { block, latest, to, more } = await readChanges(log, name, after)
    for (const [subject, at] of latest) {
      if (at === undefined) rows.delete(subject)
      else rows.set(subject, block.json(at))
    }
    if (!more) return rows
    after = to
  }
}
