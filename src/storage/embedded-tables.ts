import type { Database } from 'lmdb'
import type { Table } from './batch-tables.js'
import type { Change } from './store.js'
import { entryOf, headOf, storedKey, storedValue } from './value-keys.js'

type BinaryDatabase = Database<Buffer, Buffer>

const NUMBER_BYTES = 6

function pairKey(major: number, minor: number): Buffer {
  const key = Buffer.allocUnsafe(2 * NUMBER_BYTES)
  key.writeUIntBE(major, 0, NUMBER_BYTES)
  key.writeUIntBE(minor, NUMBER_BYTES, NUMBER_BYTES)
  return key
}

export function embeddedTable(database: BinaryDatabase): Table {
  return {
    get: (major, minor) => database.getBinary(pairKey(major, minor)),
    put: (major, minor, value) => void database.put(pairKey(major, minor), value),
    remove: (major, minor) => void database.remove(pairKey(major, minor)),
    keys: (major, minor) =>
      database
        .getKeys({ start: pairKey(major, minor) })
        .map((key) => [key.readUIntBE(0, NUMBER_BYTES), key.readUIntBE(NUMBER_BYTES, NUMBER_BYTES)]),
  }
}

const SCAN_PAGE_BYTES = 256 * 1024

/** Values under keys of any length. */
export class EmbeddedValues {
  private readonly database: BinaryDatabase

  constructor(database: BinaryDatabase) {
    this.database = database
  }

  apply(changes: readonly Change[]): void {
    for (const [key, value] of changes) {
      if (value) void this.database.put(storedKey(key), storedValue(key, value))
      else void this.database.remove(storedKey(key))
    }
  }

  get(key: string): Buffer | undefined {
    const stored = storedKey(key)
    const value = this.database.getBinary(stored)
    return value && entryOf(stored, value)[1]
  }

  /** A page at a time: while a read stays open, LMDB can reuse no space. */
  *scan(prefix: string): Generator<[string, Buffer]> {
    const head = headOf(prefix)
    let start: Buffer | undefined = head
    while (start) {
      const range: Iterable<{ key: Buffer; value: Buffer }> = this.database.getRange({ start })
      const page: [string, Buffer][] = []
      let pageBytes = 0
      start = undefined
      for (const { key, value } of range) {
        if (!head.equals(key.subarray(0, head.length))) break
        if (pageBytes > SCAN_PAGE_BYTES) {
          start = Buffer.from(key)
          break
        }
        page.push(entryOf(key, value))
        pageBytes += key.length + value.length
      }
      yield* page.filter(([key]) => key.startsWith(prefix))
    }
  }
}
