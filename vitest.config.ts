import { resolve } from 'node:path'
import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/services/**'],
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // A developer's own contexts must not steer the tests' commands.
    env: { COVERCAST_HOME: resolve('node_modules/.cache/covercast-home') },
  },
})
