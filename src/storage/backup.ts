import { mkdir, open, readdir, rename, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { CovercastError, messageOf } from '../protocol/errors.js'
import { DATA_FILE, FILE_MODE, FOLDER_MODE, syncFolder } from './database-file.js'

/**
 * `copy` writes the data file into the folder that it is given. The file gets its place only once it is whole and on
 * disk, so half of one is never taken for a data folder.
 */
export async function backUp(folder: string, copy: (into: string) => Promise<void>): Promise<void> {
  const unfinished = join(folder, 'unfinished')
  try {
    await mkdir(folder, { recursive: true, mode: FOLDER_MODE })
    if ((await readdir(folder)).length > 0) throw new Error('it is not empty; name a new or empty folder')
    // LMDB makes the copy readable by all, so it is made inside a folder that is not.
    await mkdir(unfinished, { mode: FOLDER_MODE })
    try {
      await copy(unfinished)
      await seal(join(unfinished, DATA_FILE))
      await rename(join(unfinished, DATA_FILE), join(folder, DATA_FILE))
    } finally {
      await rm(unfinished, { recursive: true })
    }
    await syncFolder(folder)
  } catch (cause) {
    throw new CovercastError('backup_failed', `Cannot back up to ${folder}: ${messageOf(cause)}`, { cause })
  }
}

async function seal(path: string): Promise<void> {
  const file = await open(path, 'r+')
  await file
    .chmod(FILE_MODE)
    .then(() => file.sync())
    .finally(() => file.close())
}
