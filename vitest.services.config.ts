import { defineConfig } from 'vitest/config'
import plain from './vitest.config.js'

/** The tests that start PostgreSQL servers. */
export default defineConfig({
  test: { ...plain.test, include: ['test/services/**/*.test.ts'], exclude: [] },
})
