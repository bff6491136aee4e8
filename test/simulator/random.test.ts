import { expect, test } from 'vitest'
import { runTrial } from './trial.js'

const SEEDS = 200

// To replay one: npm run simulate -- --seed NUMBER
test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))('seed %i keeps every promise', (seed) =>
  expect(runTrial(seed)).resolves.toBeUndefined(),
)

test('a seed runs the same way each time', async () => {
  const transcripts = [[], []] as string[][]
  for (const lines of transcripts) await runTrial(7, (line) => lines.push(line))
  expect(transcripts[0]!.length).toBeGreaterThan(20)
  expect(transcripts[1]).toEqual(transcripts[0])
})
