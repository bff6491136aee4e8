import { tuneCollector } from '../../app/collector.js'
import { type Broker, startBroker } from '../../app/start-broker.js'
import { brokerOptionsOf, layeredSettings, type ServeFlags } from '../config/layers.js'
import { aborted, stopRequested } from '../signals.js'
import { say } from '../terminal.js'

export async function serve(flags: ServeFlags): Promise<void> {
  tuneCollector()
  const stop = stopRequested()
  const readOptions = async () => brokerOptionsOf(await layeredSettings(flags))
  const starting = readOptions().then(startBroker)
  // The broker logs a reload that fails, and goes on as it was.
  process.on('SIGHUP', () => void starting.then((broker) => broker.reload(readOptions())).catch(() => {}))
  const broker = await starting
  say(greetingOf(broker))
  await aborted(stop)
  await broker.stop()
}

function greetingOf({ name, isStandby, address, httpUrl, mqttAddress }: Broker): string {
  const lines = [`Broker ${name} is listening on ${address}${isStandby ? ' as a standby' : ''}`]
  if (httpUrl) lines.push(`HTTP is at ${httpUrl}`)
  if (mqttAddress) lines.push(`MQTT is at ${mqttAddress}`)
  return lines.join('\n')
}
