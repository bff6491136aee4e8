import { createHash } from 'node:crypto'
import type { Database } from 'lmdb'
import type { Table } from './batch-tables.js'
import type { Change } from './store.js'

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

/** LMDB's keys are short. Past this many characters a key ends in a hash, and the rest of it goes before its value. */
const HEAD_LENGTH = 400
const SCAN_PAGE_BYTES = 1024 * 1024

/** In UTF-16, which keeps every string apart, and after a mark, since LMDB takes no empty key. */
function headOf(key: string): Buffer {
  return Buffer.from(`/${key.slice(0, HEAD_LENGTH)}`, 'utf16le')
}

function storedKey(key: string): Buffer {
  if (key.length <= HEAD_LENGTH) return headOf(key)
  return Buffer.concat([headOf(key), createHash('sha256').update(key, 'utf16le').digest()])
}

function storedValue(key: string, value: Buffer): Buffer {
  if (key.length <= HEAD_LENGTH) return value
  const tail = Buffer.from(`\0\0${key.slice(HEAD_LENGTH)}`, 'utf16le')
  tail.writeUInt32BE(tail.length)
  return Buffer.concat([tail, value])
}

function entryOf(key: Buffer, value: Buffer): [string, Buffer] {
  const headEnd = 2 + 2 * HEAD_LENGTH
  const head = key.toString('utf16le', 2, headEnd)
  if (key.length <= headEnd) return [head, value]
  const tailEnd = value.readUInt32BE()
  return [head + value.toString('utf16le', 4, tailEnd), value.subarray(tailEnd)]
}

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
