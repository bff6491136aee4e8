import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { constants, hostname } from 'node:os'
import { join } from 'node:path'
import { CovercastError } from '../protocol/errors.js'
import { FILE_MODE, openDatabaseFile } from './database-file.js'

/**
 * Takes the folder for this process, and returns a function that lets it go.
 *
 * Node has no file locks, but LMDB lists the readers of a file and asks the system which of them are alive. So the
 * holder is whoever is reading an empty database, and a process that is killed holds nothing.
 */
export async function lockFolder(folder: string, holder: string): Promise<() => Promise<void>> {
  const holderPath = join(folder, 'holder.txt')
  const database = openDatabaseFile(join(folder, 'holder.mdb'))
  let reading: { done(): void } | undefined
  const release = async (): Promise<void> => {
    reading?.done()
    await database.close()
  }
  try {
    reading = database.useReadTransaction()
  } catch (error) {
    // A reader in another container has this same process id.
    if ((error as { code?: number }).code !== constants.errno.EAGAIN) throw error
  }
  // Each reader is a line of process id, thread and transaction.
  if (!reading || database.readerList().match(/^ *\d+ \w+ \d+$/gm)!.length > 1) {
    await release()
    const other = readFileSync(holderPath, { encoding: 'utf8', flag: 'a+' }).trim() || 'another broker'
    throw new CovercastError(
      'folder_in_use',
      `The data folder ${folder} is in use by ${other}. Stop that one, or choose another folder with --data`,
    )
  }
  // Written over in place, so that a broker can start on a full disk.
  const description = `${holder} (process ${process.pid} on ${hostname()})`
  writeFileSync(holderPath, `${description.padEnd(400)}\n`, {
    flag: existsSync(holderPath) ? 'r+' : 'w',
    mode: FILE_MODE,
  })
  return release
}
