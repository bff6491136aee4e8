// One broker that syncs to disk before it acknowledges, against JetStream on file, which does not.
import { scratchFolder, serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startNats } from '../peers/nats.js'
import { timeThrough } from './delivery.js'

const events = size(300_000)
const nats = await startNats({ jetStream: true })
const peer = nats && (await timeThrough('JetStream', events, 'jetstream', nats))
const ours = await timeThrough('Covercast', events, 'covercast', await serve('--data', scratchFolder()))
reportSpeedup('Store, acknowledge and deliver', ours, peer, { floor: 2, target: 4 })
