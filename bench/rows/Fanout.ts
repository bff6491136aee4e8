// Each event to 1,000 subscribers, on one connection and on many; and many devices to one. Rates count deliveries.
import { serve, serveBy } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { isChosen, size } from '../harness/size.js'
import { startAedes } from '../peers/mqtt-brokers.js'
import { startNats } from '../peers/nats.js'
import { timeThrough } from './delivery.js'

const events = size(400, 1000)
const many = size(1000)
const goal = { floor: 0.5, target: 1 }
const over = (connections: number) => ({ crowd: { subscriptions: many, connections } })

for (const connections of [1, many]) {
  const what = `The library, ${connections === 1 ? 'one connection' : 'a connection each'}`
  if (!isChosen(what)) continue
  const nats = await startNats()
  const peer = nats && (await timeThrough('NATS core', events, 'nats', nats, over(connections)))
  const ours = await timeThrough('Covercast --memory', events, 'covercast', await serve('--memory'), over(connections))
  reportSpeedup(what, ours, peer, goal)
}

if (isChosen('MQTT, server-sent events')) {
  const aedes = await timeThrough('aedes', events, 'qos0', await startAedes(), over(many))
  reportSpeedup('MQTT', await timeThrough('MQTT', events, 'qos0', await serveBy('MQTT'), over(many)), aedes, goal)
  const streams = await timeThrough('HTTP', events, 'http', await serveBy('HTTP'), over(many))
  reportSpeedup('Server-sent events', streams, aedes, goal)
}

if (isChosen('Devices')) {
  const [messages, load] = [size(20_000, 5000), { senders: many }]
  const aedes = await timeThrough('aedes', messages, 'qos1', await startAedes(), load)
  const ours = await timeThrough('MQTT, QoS 1', messages, 'qos1', await serveBy('MQTT'), load)
  reportSpeedup('Devices that each send one message at a time', ours, aedes, goal)
}
