// One broker that syncs to disk before it acknowledges, against JetStream on file, which does not.
import { scratchFolder, serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { inTurns } from '../harness/timing.js'
import { startNats } from '../peers/nats.js'
import { through } from './delivery.js'

const events = size(300_000)
const nats = await startNats({ jetStream: true })
const runs = 4
const [peer, ours] = await inTurns(
  runs,
  nats && (await through('JetStream', events, 'jetstream', nats, { runs })),
  await through('Covercast', events, 'covercast', await serve('--data', scratchFolder()), { runs }),
)
reportSpeedup('Store, acknowledge and deliver', ours, peer, { floor: 2, target: 4 })
