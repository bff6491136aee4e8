// Files share their workers, so a fixture loads only once and cannot add hooks. It calls `later` or `afterFile`.
import { afterAll, afterEach, vi } from 'vitest'
import { ofFile, ofTest } from './cleanups.js'

afterEach(() => ofTest.run().finally(() => void vi.restoreAllMocks().unstubAllEnvs().unstubAllGlobals()))
afterAll(() => ofFile.run())
