import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const folder = fileURLToPath(new URL('../../shared/', import.meta.url))

/** Answer keys and real data live beside the checkout. Tests that need them use `skipIf(!hasShared)`. */
export const hasShared = existsSync(folder)
if (!hasShared) console.warn('Skipping the tests on answer keys and real data: ../shared is absent.')

export const sharedPath = (name) => folder + name

export const sharedCases = (name) =>
  hasShared
    ? readFileSync(sharedPath(`conformance/${name}.jsonl`), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : []
