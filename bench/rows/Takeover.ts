// How long a standby on PostgreSQL takes to carry on, and a broker to follow its database's failover.
import { tsImport } from 'tsx/esm/api'
import { reportSkipped, reportValue } from '../harness/report.js'

const takeovers = await tsImport('../../../test/services/takeovers.ts', import.meta.url).catch(() => {})
const outages = [
  ['stop', 'SIGTERM of the active broker', 1000],
  ['kill', 'kill -9 of the active broker', 6000],
  ['freeze', 'SIGSTOP of the active broker', 6000],
  ['database', 'kill -9 of the primary, with its replica promoted at once', 2000],
] as const

if (takeovers) {
  console.log(
    '  Under load; nothing may be lost or repeated. Time until a client, a peer and a leaf all get new events:',
  )
  for (const [outage, what, target] of outages)
    reportValue(what, await takeovers.surviveTakeover(outage), ' ms', { floor: 10_000, target })
} else reportSkipped('PostgreSQL', 'apt-get install postgresql')
