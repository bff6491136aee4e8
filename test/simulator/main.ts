import { Command } from 'commander'
import { messageOf } from '../../src/protocol/errors.js'
import { runTrial } from './trial.js'

const { seed, frames, from, count, step } = new Command('npm run simulate --')
  .description('Runs real brokers through random faults, and checks what they promise.')
  .option('--seed <number>', 'replay one seed, and print what happens', Number)
  .option('--frames', 'with --seed, print every frame too')
  .option('--from <number>', 'the first seed', Number, 1)
  .option('--step <number>', 'how far apart they are: multiples of 3 have queries', Number, 1)
  .option('--count <number>', 'how many seeds', Number, 10_000)
  .parse()
  .opts<{ seed?: number; frames?: boolean; from: number; count: number; step: number }>()

if (seed === undefined) await runMany()
else await runTrial(seed, console.log, frames)

async function runMany(): Promise<void> {
  let failures = 0
  for (let done = 0; done < count; ) {
    const next = from + step * done++
    await runTrial(next).catch((error) => {
      failures++
      console.log(`Seed ${next}: ${messageOf(error)}`)
    })
    if (done % 500 === 0) console.error(`${done} seeds run`)
  }
  console.log(`${failures} of ${count} seeds failed.`)
  if (failures === 0) return
  console.log('Replay one with: npm run simulate -- --seed NUMBER')
  process.exitCode = 1
}
