import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { runTrial } from './trial.js'

const SEEDS = 200

// Through its command, whose compiled code runs more than twice as fast.
test(`${SEEDS} seeds keep every promise`, { timeout: 300_000 }, async () => {
  const command = ['run', '--silent', 'simulate', '--', '--count', `${SEEDS}`]
  const simulator = spawn('npm', command, { stdio: ['ignore', 'pipe', 'inherit'] })
  const [report, [status]] = await Promise.all([text(simulator.stdout), once(simulator, 'close')])
  expect({ report, status }).toEqual({ report: `0 of ${SEEDS} seeds failed.\n`, status: 0 })
})

test('a seed runs the same way each time', async () => {
  const transcripts = [[], []] as string[][]
  for (const lines of transcripts) await runTrial(7, (line) => lines.push(line))
  expect(transcripts[0]!.length).toBeGreaterThan(20)
  expect(transcripts[1]).toEqual(transcripts[0])
})
