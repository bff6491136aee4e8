import { resolve } from 'node:path'

/** The flag with which Node loads TypeScript. */
export const WITH_TYPESCRIPT = `--import=${new URL('typescript.js', import.meta.url)}`

/** What every run of vitest has. */
export const common = {
  maxWorkers: '100%',
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // Node loads the modules, once in each worker. Under Vite's runner each call between them goes through a getter.
  experimental: { viteModuleRunner: false, nodeLoader: false },
  isolate: false,
  // Tests make much garbage, and move on to other code before deep inlining has paid for its compiling.
  execArgv: [WITH_TYPESCRIPT, '--max-semi-space-size=64', '--max-inlined-bytecode-size-cumulative=100'],
  setupFiles: ['test/runner/each-file.ts'],
  env: {
    // A developer's own contexts must not steer the tests' commands.
    COVERCAST_HOME: resolve('node_modules/.cache/covercast-home'),
    // Nor are their certificates needed, which every process would read as it starts.
    NODE_EXTRA_CA_CERTS: '',
  },
}
