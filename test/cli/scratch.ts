import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterFile } from '../runner/cleanups.js'

export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'covercast-test-'))
  afterFile(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

export function saved(name, content) {
  const path = join(newFolder(), name)
  writeFileSync(path, content)
  return path
}

export const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')
