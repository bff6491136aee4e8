// 10,000 subscriptions, of which each event matches one, against ActiveMQ's selectors.
import { symbolName } from '../harness/data.js'
import { serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startActiveMq } from '../peers/activemq.js'
import { timeThrough } from './delivery.js'

const bands = Array.from({ length: 10_000 }, (_, n) => {
  const from = 100 + Math.floor(n / 100)
  return { symbol: symbolName(n % 100), from, to: from + 1 }
})

// The peer gets only the first of the same trades, or it would take minutes.
const activeMq = await startActiveMq()
const peer = activeMq && (await timeThrough('ActiveMQ', size(10_000), 'activemq', activeMq, { bands }))
const ours = await timeThrough('Covercast --memory', size(300_000), 'covercast', await serve('--memory'), { bands })
reportSpeedup('Deliver to 10,000 selective subscriptions', ours, peer, { floor: 50, target: 100 })
