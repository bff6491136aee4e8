import type { Mirror } from './mirror.js'
import { type RowFormat, subjectOfCopy, UNCHANGED, type Values } from './row-format.js'
import type { RowChange } from './stream.js'

/** A table or partition, as the stream last described it. */
export interface Source {
  table: number
  format: RowFormat
}

/** Publishes one change. It returns a promise only where it has to read the mirror, which most changes need not. */
export function applyChange(change: RowChange, source: Source, mirror: Mirror): Promise<void> | undefined {
  const { old, values, oid, operation } = change
  const { table, format } = source
  if (format.keyAt.length === 0) return applyWithoutKey(change, source, mirror)
  if (old || values!.includes(UNCHANGED)) return applyToKept(change, source, mirror)
  const row = format.rowOf(values!)
  mirror.publish(table, oid, row.identity, row, operation)
}

/** A row whose key changes is deleted under the old one, and inserted under the new. */
async function applyToKept(change: RowChange, { table, format }: Source, mirror: Mirror): Promise<void> {
  const { old, oid } = change
  const values = completed(change)
  const oldKey = format.keyOf(old ?? values!)
  const before = (await mirror.get(table, oldKey))?.fields
  const row = values && format.rowOf(values, before)
  const isMoved = row?.identity !== oldKey
  if (isMoved) mirror.delete(table, oldKey, before ?? format.rowOf(old!).fields)
  if (row) mirror.publish(table, oid, row.identity, row, isMoved ? 'insert' : 'update')
}

/** Such a row is known only by its values, so an update deletes it and inserts another. */
async function applyWithoutKey(change: RowChange, { table, format }: Source, mirror: Mirror): Promise<void> {
  const values = completed(change)
  const old = change.old && format.rowOf(change.old)
  const row = values && format.rowOf(values)
  const copies = old ? await copiesOf(old.identity, table, mirror) : 0
  if (old && copies > 0) mirror.delete(table, subjectOfCopy(old.identity, copies), old.fields)
  if (!row) return
  const subject = subjectOfCopy(row.identity, (await copiesOf(row.identity, table, mirror)) + 1)
  mirror.publish(table, change.oid, subject, row, 'insert')
}

/** The new values, with those that are unchanged taken from the old row, as far as that was sent. */
function completed({ values, old }: RowChange): Values | undefined {
  return values?.map((value, at) => (value === UNCHANGED ? (old?.[at] ?? UNCHANGED) : value))
}

/** Copies are numbered with no holes, so the last is found by doubling and then halving. */
async function copiesOf(identity: string, table: number, mirror: Mirror): Promise<number> {
  const has = (copy: number) => mirror.get(table, subjectOfCopy(identity, copy))
  let present = 0
  let absent = 1
  while (await has(absent)) [present, absent] = [absent, 2 * absent]
  while (absent - present > 1) {
    const middle = Math.floor((present + absent) / 2)
    if (await has(middle)) present = middle
    else absent = middle
  }
  return present
}
