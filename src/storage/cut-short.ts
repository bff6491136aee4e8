import { execFile } from 'node:child_process'
import { statSync } from 'node:fs'
import { createRequire } from 'node:module'
import { promisify } from 'node:util'
import type { RootDatabase } from 'lmdb'

/** Reads every page in use, and has the list of free ones read by a write that is then undone. */
const READ_THROUGH = `
  const { open, ABORT } = require(process.argv[1])
  const root = open({ path: process.argv[2], noSubdir: true, overlappingSync: false })
  for (const name of [...root.getKeys()]) {
    for (const _ of root.openDB(name, { encoding: 'binary', keyEncoding: 'binary' }).getRange());
  }
  root.transactionSync(() => (root.putSync('trial', 0), ABORT))`

/**
 * Whether the file has lost pages that it needs, as an interrupted copy does. Touching one would kill this process.
 * A sound file may also end early, where its last pages are free, so a short one is tried in a process of its own.
 */
export async function isCutShort(root: RootDatabase<Buffer, Buffer>, path: string): Promise<boolean> {
  const { pageSize, lastPageNumber } = root.getStats() as { pageSize: number; lastPageNumber: number }
  if (statSync(path).size >= (lastPageNumber + 1) * pageSize) return false
  const lmdb = createRequire(import.meta.url).resolve('lmdb')
  try {
    await promisify(execFile)(process.execPath, ['--input-type=commonjs', '-e', READ_THROUGH, lmdb, path])
    return false
  } catch (error) {
    if (typeof (error as { code?: unknown }).code === 'string') throw error
    return true
  }
}
