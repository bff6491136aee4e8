import { appendFileSync, readSync } from 'node:fs'
import type { Shelve } from '../../cep/runtime/whole-sort.js'
import { scratchFile } from './scratch-file.js'

/** A temporary file for the rows that a sort cannot hold. It is made when it is first needed. */
export function fileShelf(): Shelve {
  let file: number | undefined
  let sizeBytes = 0
  return (bytes) => {
    file ??= scratchFile()
    appendFileSync(file, bytes)
    const { length } = bytes
    sizeBytes += length
    return fetcher(file, sizeBytes - length, length)
  }
}

const fetcher = (file: number, position: number, length: number) => () => {
  const bytes = Buffer.allocUnsafe(length)
  return bytes.subarray(0, readSync(file, bytes, 0, length, position))
}
