// Ten-second VWAP bars over a file of ticks, against Flink's TUMBLE.
import { ticks, ticksFile } from '../harness/data.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf } from '../harness/timing.js'
import { timeFlink } from '../peers/flink.js'
import { timeRun } from './run-command.js'

const vwap = `SELECT symbol, max(price) AS high, sum(price * volume) / sum(volume) AS vwap
  FROM TUMBLE(ticks, ts, 10 SECONDS) GROUP BY symbol, window_start, window_end`

const events = size(2_000_000)
const file = ticksFile(events)
const bars = new Set<string>()
for (const { symbol, ts } of ticks(events)) bars.add(`${symbol} ${Math.floor(ts / 10_000)}`)

const ours = await bestOf(3, async () => {
  const run = await timeRun(vwap, { ticks: file }, events)
  checkCount('bars', run.rows, bars.size)
  return run
})
const flink = await timeFlink('window', file, events)
if (flink) checkCount("Flink's bars", flink.rows, bars.size)

reportSpeedup('Tumbling VWAP over JSON Lines, 100 symbols', ours, flink, { floor: 1, target: 2 })
console.log(`    ${bars.size} bars; peak memory ${Math.round(ours.peakMegabytes)} MB`)
