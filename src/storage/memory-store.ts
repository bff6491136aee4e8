import { CovercastError } from '../protocol/errors.js'
import { BatchTables } from './batch-tables.js'
import { PackedTable } from './packed-table.js'
import type { BatchHeader, Commit, Range, Store } from './store.js'

/** A store that lasts as long as the process. A commit takes effect within the call. */
export class MemoryStore implements Store {
  readonly durable: boolean = false
  private readonly bytes = new PackedTable()
  private readonly index = new PackedTable()
  private readonly tables = new BatchTables(this.bytes, this.index)
  // Values are kept as text, since a small Buffer would hold on to the whole pool that it was cut from.
  private readonly values = new Map<string, string>()

  async commit(commit: Commit): Promise<void> {
    this.tables.apply(commit)
    for (const [key, value] of commit.changes ?? []) {
      if (value) this.values.set(key, value.toString('latin1'))
      else this.values.delete(key)
    }
  }

  async read(after: number, types: ReadonlySet<number> | undefined, limitBytes: number): Promise<Range> {
    return this.tables.read(after, types, limitBytes)
  }

  async headers(type: number, after: number, limit: number): Promise<BatchHeader[]> {
    return this.tables.headers(type, after, limit)
  }

  async chunkBefore(stamp: number): Promise<number> {
    return this.tables.chunkBefore(stamp)
  }

  async get(key: string): Promise<Buffer | undefined> {
    const value = this.values.get(key)
    return value === undefined ? undefined : Buffer.from(value, 'latin1')
  }

  async *scan(prefix: string): AsyncIterable<[string, Buffer]> {
    const found: [string, string][] = []
    for (const entry of this.values) if (entry[0].startsWith(prefix)) found.push(entry)
    for (const [key, value] of found) yield [key, Buffer.from(value, 'latin1')]
  }

  /** Puts all that this store holds into an empty one, and returns that. */
  copyTo<Copy extends MemoryStore>(copy: Copy): Copy {
    this.bytes.copyTo(copy.bytes)
    this.index.copyTo(copy.index)
    for (const [key, value] of this.values) copy.values.set(key, value)
    return copy
  }

  async backup(_folder: string): Promise<void> {
    throw new CovercastError('backup_failed', 'This broker runs in memory and has no data folder to back up')
  }

  async close(): Promise<void> {}
}
