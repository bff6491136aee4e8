import { expect, test } from 'vitest'
import { surviveTakeover } from './takeovers.js'

test.concurrent.each([
  ['the active broker is killed', 'kill'],
  ['the active broker is frozen, and thawed after the takeover', 'freeze'],
  ["the database's primary is killed, and its synchronous replica promoted", 'database'],
] as const)(
  'nothing is lost or repeated, and results are unchanged, when %s',
  async (_story, outage) => {
    await expect(surviveTakeover(outage)).resolves.toBeGreaterThan(0)
  },
  120_000,
)
