// The same ticks of 1,000 symbols, with a V-shape query on each symbol and with a query on only one.
import { symbolName } from '../harness/data.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { inTurns } from '../harness/timing.js'
import { liveQueries } from './live-query.js'
import { vShape } from './run-command.js'

const symbols = 1000
const workload = { events: size(500_000), runs: 5, symbols }
const queries = Array.from({ length: symbols }, (_, n) => {
  const input = `FROM (SELECT * FROM ticks WHERE symbol = '${symbolName(n)}')`
  return [`dips_${n}`, vShape.replace('FROM ticks', input)] as const
})

const first = Object.fromEntries(queries.slice(0, 1))
const [one, all] = await inTurns(
  workload.runs,
  await liveQueries('One query', { ...workload, queries: first, only: symbolName(0) }),
  await liveQueries('1,000 queries', { ...workload, queries: Object.fromEntries(queries) }),
)
reportSpeedup('Rate with 1,000 live queries', all, one, { floor: 1 / 3, target: 2 / 3 })
