// One broker in memory that filters every event, against NATS core, which filters none.
import { serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startNats } from '../peers/nats.js'
import { timeThrough } from './delivery.js'

const events = size(500_000)
const nats = await startNats()
const peer = nats && (await timeThrough('NATS core', events, 'nats', nats))
const ours = await timeThrough('Covercast --memory', events, 'covercast', await serve('--memory'))
reportSpeedup('Publish and deliver', ours, peer, { floor: 1, target: 2 })
