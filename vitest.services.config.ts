import { defineConfig } from 'vitest/config'
import { common } from './test/runner/settings.js'

/** The tests that start PostgreSQL servers. */
export default defineConfig({ test: { ...common, include: ['test/services/**/*.test.ts'] } })
