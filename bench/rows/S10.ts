// The V-shape pattern over a file of ticks, against Flink's MATCH_RECOGNIZE.
import { ticksFile } from '../harness/data.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { bestOf } from '../harness/timing.js'
import { timeFlink } from '../peers/flink.js'
import { countVShapes, timeRun, vShape } from './run-command.js'

const events = size(2_000_000)
const file = ticksFile(events)
const expected = countVShapes(events)

const ours = await bestOf(3, async () => {
  const run = await timeRun(vShape, { ticks: file }, events)
  checkCount('matches', run.rows, expected)
  return run
})
const flink = await timeFlink('pattern', file, events)
if (flink) checkCount("Flink's matches", flink.rows, expected)

reportSpeedup('V-shape over JSON Lines, 100 symbols', ours, flink, { floor: 5, target: 10 })
console.log(`    ${expected} matches; peak memory ${Math.round(ours.peakMegabytes)} MB`)
