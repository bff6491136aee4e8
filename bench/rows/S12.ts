// The V-shape pattern live in a broker, with events, state and results on disk, against Flink over a file.
import { ticksFile } from '../harness/data.js'
import { checkCount, reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { inTurns } from '../harness/timing.js'
import { timeFlink } from '../peers/flink.js'
import { liveQueries } from './live-query.js'
import { countVShapes, vShape } from './run-command.js'

const events = size(2_000_000)
const workload = { queries: { dips: vShape }, events, runs: 2, symbols: 100 }
const [ours] = await inTurns(workload.runs, await liveQueries('Covercast, live', workload))
const flink = await timeFlink('pattern', ticksFile(events), events)
if (flink) checkCount("Flink's matches", flink.rows, countVShapes(events))
reportSpeedup('V-shape from publish to result, 100 symbols', ours, flink, { floor: 2, target: 5 })
