import { resolve } from 'node:path'

/** What every run of vitest has. */
export const common = {
  maxWorkers: '100%',
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // A developer's own contexts must not steer the tests' commands.
  env: { COVERCAST_HOME: resolve('node_modules/.cache/covercast-home') },
}
