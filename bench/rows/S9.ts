// MQTT in and out at QoS 0 and 1, through a wildcard, against aedes and Mosquitto, all in memory; and HTTP beside them.
import { serveBy } from '../harness/processes.js'
import { reportSpeedup, reportTiming } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startAedes, startMosquitto } from '../peers/mqtt-brokers.js'
import { timeThrough } from './delivery.js'

const events = size(200_000)

for (const qos of [0, 1] as const) {
  const peer = await timeThrough('aedes', events, `qos${qos}`, await startAedes())
  const ours = await timeThrough('Covercast --memory', events, `qos${qos}`, await serveBy('MQTT'))
  reportSpeedup(`QoS ${qos}`, ours, peer, { floor: 1, target: 2 })
  const mosquitto = await startMosquitto()
  if (mosquitto) reportTiming(await timeThrough('Mosquitto', events, `qos${qos}`, mosquitto))
}

console.log('  HTTP, as JSON Lines in and server-sent events out:')
reportTiming(await timeThrough('Covercast --memory', events, 'http', await serveBy('HTTP')))
