import { open as openFile } from 'node:fs/promises'
import { open, type RootDatabase } from 'lmdb'

export const DATA_FILE = 'log.mdb'
export const FILE_MODE = 0o600
export const FOLDER_MODE = 0o700

export function openDatabaseFile(path: string): RootDatabase<Buffer, Buffer> {
  const options = {
    path,
    noSubdir: true,
    permissionsMode: FILE_MODE,
    // With these on, readers see a commit before it is on disk, and a failed one ends the process.
    overlappingSync: false,
    eventTurnBatching: false,
  }
  return open(options)
}

/** A new file survives a power cut only once its folder is on disk too. Windows needs, and allows, no such step. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return
  const handle = await openFile(folder, 'r')
  await handle.sync().finally(() => handle.close())
}
