// What the overlay costs as leaves are added: real brokers on a simulated network, all in this process.
import { tsImport } from 'tsx/esm/api'
import { size } from '../harness/size.js'
import { time } from '../harness/timing.js'

interface Fleet {
  runFleet(
    size: { peers: number; leaves: number },
    measure: (step: string, work: () => Promise<unknown>, sentBytes: () => number) => Promise<void>,
  ): Promise<void>
}

const { runFleet }: Fleet = await tsImport('../../../test/simulator/fleet.ts', import.meta.url)
const sizes = [
  { peers: size(100), leaves: size(1000) },
  { peers: size(10, 4), leaves: size(10_000, 200) },
]
const cell = (value: number, unit: string): string => `${value.toFixed(1)} ${unit}`.padStart(16)

for (const { peers, leaves } of sizes) {
  console.log(`  ${peers} peers and ${leaves} leaves, in all`)
  await runFleet({ peers, leaves }, async (step, work, sentBytes) => {
    const { cpuMs } = await time(step, leaves, work)
    globalThis.gc?.()
    const heap = cell(process.memoryUsage().heapUsed / 1e6, 'MB heap')
    console.log(`    ${step.padEnd(42)}${cell(cpuMs / 1000, 's CPU')}${cell(sentBytes() / 1e6, 'MB sent')}${heap}`)
  })
}
