import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll } from 'vitest'

const root = mkdtempSync(join(tmpdir(), 'covercast-test-'))
afterAll(() => rmSync(root, { recursive: true, force: true }))

export const newFolder = () => mkdtempSync(join(root, 'case-'))

export function saved(name, content) {
  const path = join(newFolder(), name)
  writeFileSync(path, content)
  return path
}

export const jsonLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')
