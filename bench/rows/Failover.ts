import { tsImport } from 'tsx/esm/api'
import { reportValue } from '../harness/report.js'

interface Outages {
  surviveOutages(outage: string): Promise<Record<string, number>>
}

const { surviveOutages }: Outages = await tsImport('../../../test/faults/outages.ts', import.meta.url)
const outages = [
  { outage: 'kill', signal: 'kill -9', goal: { floor: 1000, target: 250 } },
  { outage: 'freeze', signal: 'SIGSTOP', goal: { floor: 5000, target: 4500 } },
]

console.log('  Five broker processes under load; nothing may be lost or repeated. Time until delivery goes on:')
for (const { outage, signal, goal } of outages) {
  for (const [victim, resumeMs] of Object.entries(await surviveOutages(outage))) {
    reportValue(`${signal} of the ${victim === 'home' ? 'subscriber’s broker' : victim}`, resumeMs, ' ms', goal)
  }
}
