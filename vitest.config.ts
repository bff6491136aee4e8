import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { BaseSequencer, type TestSpecification } from 'vitest/node'
import { common } from './test/runner/settings.js'

/**
 * The longest files start first. The docs start many processes, so beside them go tests that have no real deadlines.
 * The files that are not named fill the end, since they are short.
 */
const ORDER = [
  /test\/simulator\/random/,
  /test\/docs\//,
  /test\/(?:cep|filters|routing)\//,
  /test\/(?:faults\/processes|transport|console)/,
  /test\/(?:cli|gateways)\//,
  /./,
]

class InOrder extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) => ORDER.findIndex((pattern) => pattern.test(moduleId))
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b))
  }
}

export default defineConfig({
  test: {
    ...common,
    include: ['test/**/*.test.ts'],
    exclude: ['test/services/**'],
    // One more than the cores, since many tests wait on a heartbeat or a timeout.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: InOrder },
  },
})
