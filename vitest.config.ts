import { defineConfig } from 'vitest/config'
import { common } from './test/settings.js'

/** These folders' fixtures add hooks as they load, so each of their files loads its own modules. */
const WITH_HOOKS = 'test/{cli,console,docs,gateways,operations,security}/**/*.test.ts'

export default defineConfig({
  test: {
    projects: [
      { test: { ...common, name: 'apart', include: [WITH_HOOKS] } },
      {
        test: {
          ...common,
          name: 'together',
          include: ['test/**/*.test.ts'],
          exclude: [WITH_HOOKS, 'test/services/**'],
          isolate: false,
        },
      },
    ],
  },
})
