import type { BrokerNode } from '../../../broker-node/broker-node.js'
import { Block } from '../../../protocol/block.js'
import { recordOf } from '../../../protocol/record.js'
import type { Change } from '../../../storage/store.js'
import { FIELD_SEPARATOR, type Row } from './row-format.js'

const COMMIT_BYTES = 1024 * 1024
/** What a row takes in memory beside its text. */
const ROW_BYTES = 100
const SEPARATOR_BYTE = FIELD_SEPARATOR.charCodeAt(0)
const COMMA_BYTE = ','.charCodeAt(0)

export type Operation = 'snapshot' | 'insert' | 'update' | 'delete'

/** A row as it was last published. */
export interface Kept {
  /** The table or partition that holds it. */
  oid: number
  /** That of the last snapshot that found it. */
  mark: string
  fields: string
}

export interface MirrorOptions {
  node: BrokerNode
  prefix: string
  /** The type of each table's events. A table is known here by its place in this list. */
  types: readonly string[]
  opField: string | undefined
  /** Throws if nothing more may be stored. */
  check(): void
  stored(events: number): void
  omitted(table: number, subject: string, columns: string[]): void
}

/**
 * Publishes rows, and keeps the last of each in the broker's store, in the same commit. The database does not say
 * what a deleted row held, which rows a TRUNCATE took, or what an unchanged large value is: the mirror does. And a
 * snapshot that is compared with it publishes only what differs, so it can be taken again and repeat nothing.
 */
export class Mirror {
  /** Gives what to store with each commit, and what to do once that is stored. */
  checkpoint: (() => [Change, () => void]) | undefined
  private types: string[] = []
  private records: string[] = []
  private changes = new Map<string, string | undefined>()
  private sizeBytes = 0
  private changesInFlight = new Map<string, string | undefined>()
  private inFlight: Promise<void> = Promise.resolve()
  private readonly prefixes: string[]
  private readonly opLabel: string | undefined

  constructor(private readonly options: MirrorOptions) {
    this.prefixes = options.types.map((_, table) => `${options.prefix}${table}/`)
    this.opLabel = options.opField === undefined ? undefined : JSON.stringify(options.opField)
  }

  get isFull(): boolean {
    return this.sizeBytes >= COMMIT_BYTES
  }

  get hasChanges(): boolean {
    return this.changes.size > 0
  }

  async get(table: number, subject: string): Promise<Kept | undefined> {
    const key = this.prefixes[table] + subject
    const unstored = this.changes.has(key) ? this.changes : this.changesInFlight.has(key) && this.changesInFlight
    const value = unstored ? unstored.get(key) : await this.options.node.store.get(key)
    return value === undefined ? undefined : keptIn(value)
  }

  async isEmpty(table: number): Promise<boolean> {
    await this.flush()
    for await (const _ of this.options.node.store.scan(this.prefixes[table]!)) return false
    return true
  }

  publish(table: number, oid: number, subject: string, { fields, omitted }: Row, operation: Operation): void {
    this.keep(table, subject, { oid, mark: '', fields })
    this.add(table, recordOf(this.jsonOf(fields, operation), { subject }))
    if (omitted) this.options.omitted(table, subject, omitted)
  }

  /** Stores a row, and publishes nothing. */
  keep(table: number, subject: string, { oid, mark, fields }: Kept): void {
    const value = `${oid} ${mark} ${fields}`
    this.changes.set(this.prefixes[table] + subject, value)
    this.sizeBytes += value.length + ROW_BYTES
  }

  /** A deletion is the row as it last was, as it is for a table of Covercast's own. */
  delete(table: number, subject: string, fields: string): void {
    const record = recordOf(this.jsonOf(`${fields},"_deleted":true`, 'delete'), { subject, deleted: true })
    this.changes.set(this.prefixes[table] + subject, undefined)
    this.sizeBytes += record.length + ROW_BYTES
    this.add(table, record)
  }

  /** Deletes the rows that `isGone` picks. If that is cut short, doing it again deletes the rest. */
  async sweep(table: number, isGone: (kept: Kept) => boolean): Promise<void> {
    const prefix = this.prefixes[table]!
    await this.flush()
    for await (const [key, value] of this.options.node.store.scan(prefix)) {
      const kept = keptIn(value)
      if (isGone(kept)) this.delete(table, key.slice(prefix.length), kept.fields)
      if (this.isFull) await this.commit()
    }
  }

  /** Starts a commit once the one before is stored, so that nothing is stored after a part that failed. */
  async commit(...more: Change[]): Promise<void> {
    await this.inFlight
    const { node, check, stored } = this.options
    check()
    const [checkpoint, reached] = this.checkpoint?.() ?? []
    const block = this.records.length > 0 ? withCommas(Block.of(this.types, this.records)) : Block.empty
    const changes = encoded(this.changes).concat(checkpoint ? [checkpoint] : [], more)
    this.changesInFlight = this.changes
    this.changes = new Map()
    this.types = []
    this.records = []
    this.sizeBytes = 0
    this.inFlight = node.log.append(block, changes).then(() => {
      reached?.()
      stored(block.count)
    })
    // The next commit throws it.
    this.inFlight.catch(() => {})
  }

  /** Resolves once everything is stored. */
  async flush(...more: Change[]): Promise<void> {
    if (this.hasChanges || more.length > 0) await this.commit(...more)
    await this.inFlight
  }

  private jsonOf(fields: string, operation: Operation): string {
    return this.opLabel ? `{${fields},${this.opLabel}:"${operation}"}` : `{${fields}}`
  }

  private add(table: number, record: string): void {
    this.types.push(this.options.types[table]!)
    this.records.push(record)
  }
}

/** Doing this to a batch's bytes is far cheaper than joining each row's fields a second time. */
function withCommas(block: Block): Block {
  const { payload } = block
  for (let at = 0; at < payload.length; at++) if (payload[at] === SEPARATOR_BYTE) payload[at] = COMMA_BYTE
  return block
}

/** All in one buffer, which costs much less than one for each row. */
function encoded(changes: ReadonlyMap<string, string | undefined>): Change[] {
  const text = [...changes.values()].join('')
  const bytes = Buffer.from(text)
  let end = 0
  return [...changes].map(([key, value]) => {
    if (value === undefined) return [key, undefined]
    const start = end
    end += bytes.length === text.length ? value.length : Buffer.byteLength(value)
    return [key, bytes.subarray(start, end)]
  })
}

function keptIn(value: Buffer | string): Kept {
  const text = value.toString()
  const [oid, mark] = text.split(' ', 2) as [string, string]
  return { oid: Number(oid), mark, fields: text.slice(oid.length + mark.length + 2) }
}
