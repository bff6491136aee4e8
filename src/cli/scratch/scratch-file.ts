import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

let folder: string | undefined
let files = 0

/** A path for a private temporary file, which is removed when the command ends. */
export function scratchFile(): string {
  if (!folder) {
    folder = mkdtempSync(join(tmpdir(), 'covercast-'))
    process.on('exit', () => rmSync(folder!, { recursive: true, force: true }))
  }
  return join(folder, String(files++))
}
