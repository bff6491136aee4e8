import { randomUUID } from 'node:crypto'
import { openSync, unlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** Opens a private temporary file, to append to and read. It has no name, so it goes however the command ends. */
export function scratchFile(): number {
  const path = join(tmpdir(), `covercast-${randomUUID()}`)
  const file = openSync(path, 'ax+', 0o600)
  unlinkSync(path)
  return file
}
