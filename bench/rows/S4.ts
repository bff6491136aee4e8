// One broker in memory that filters every event, against NATS core, which filters none.
import { serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { inTurns } from '../harness/timing.js'
import { startNats } from '../peers/nats.js'
import { through } from './delivery.js'

const events = size(500_000)
const nats = await startNats()
const runs = 5
const [peer, ours] = await inTurns(
  runs,
  nats && (await through('NATS core', events, 'nats', nats, { runs })),
  await through('Covercast --memory', events, 'covercast', await serve('--memory'), { runs }),
)
reportSpeedup('Publish and deliver', ours, peer, { floor: 1, target: 2 })
