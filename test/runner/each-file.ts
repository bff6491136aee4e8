// Files share their workers, so a fixture loads only once and cannot add hooks. It calls `later` or `afterFile`.
import { afterAll, afterEach, vi } from 'vitest'
import { ofFile, ofTest } from './cleanups.js'

afterEach(async () => {
  await ofTest.run()
  vi.restoreAllMocks()
  vi.unstubAllEnvs()
  vi.unstubAllGlobals()
})
afterAll(() => ofFile.run())
