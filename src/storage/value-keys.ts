import { createHash } from 'node:crypto'

/** An index takes only short keys. Past this many characters a key ends in a hash, and the rest of it goes before its value. */
const HEAD_LENGTH = 400

/** In UTF-16, which keeps every string apart, and after a mark, since LMDB takes no empty key. */
export function headOf(key: string): Buffer {
  return Buffer.from(`/${key.slice(0, HEAD_LENGTH)}`, 'utf16le')
}

export function storedKey(key: string): Buffer {
  if (key.length <= HEAD_LENGTH) return headOf(key)
  return Buffer.concat([headOf(key), createHash('sha256').update(key, 'utf16le').digest()])
}

export function storedValue(key: string, value: Buffer): Buffer {
  if (key.length <= HEAD_LENGTH) return value
  const tail = Buffer.from(`\0\0${key.slice(HEAD_LENGTH)}`, 'utf16le')
  tail.writeUInt32BE(tail.length)
  return Buffer.concat([tail, value])
}

export function entryOf(key: Buffer, value: Buffer): [string, Buffer] {
  const headEnd = 2 + 2 * HEAD_LENGTH
  const head = key.toString('utf16le', 2, headEnd)
  if (key.length <= headEnd) return [head, value]
  const tailEnd = value.readUInt32BE()
  return [head + value.toString('utf16le', 4, tailEnd), value.subarray(tailEnd)]
}
