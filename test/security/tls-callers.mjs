// Run by tls.test.ts on a host of its own making, as a process, since Node reads NODE_EXTRA_CA_CERTS only as it starts.
import { readFileSync } from 'node:fs'
import mqtt from 'mqtt'
import { connect, startBroker } from '../../dist/src/index.js'

const [own, hub, unnamed] = process.argv.slice(2)
const token = readFileSync('token', 'utf8')
const outcomeOf = (attempt) => attempt.then(String, (error) => error.cause?.code ?? error.message)

async function post(origin, headers = { authorization: `Bearer ${token}` }) {
  return (await fetch(`${origin}:7421/v1/events/t`, { method: 'POST', body: '"https"', headers })).status
}

async function device(scheme, password = token) {
  const options = { username: 'any', password, reconnectPeriod: 0 }
  const client = await mqtt.connectAsync(`${scheme}://${hub}:8883`, options, false)
  await client.publishAsync('t', JSON.stringify(`mqtt over ${scheme}`), { qos: 1 })
  await client.endAsync()
  return 'stored'
}

const client = await connect(`wss://${hub}:7421`, { invitation: 'client' })
const events = await client.subscribe('t')
const settings = { memory: true, listen: '127.0.0.1:0', http: false, join: 'leaf', hub: `wss://${hub}:7421` }
const outcomes = {
  https: await outcomeOf(post(`https://${hub}`)),
  httpsWithoutToken: await outcomeOf(post(`https://${hub}`, {})),
  http: await outcomeOf(post(`http://${hub}`, {})),
  mqtts: await outcomeOf(device('mqtts')),
  mqttOverWss: await outcomeOf(device('wss')),
  mqttsWithoutToken: await outcomeOf(device('mqtts', 'guess')),
  mqtt: await outcomeOf(device('mqtt', 'guess')),
  ws: await outcomeOf(connect(`ws://${hub}:7421`)),
  wssToAnotherName: await outcomeOf(connect(`wss://${unnamed}:7421`)),
  httpWithoutTls: await outcomeOf(startBroker({ ...settings, http: `${own}:7421` })),
  mqttWithoutTls: await outcomeOf(startBroker({ ...settings, mqtt: `${own}:1883` })),
}
const leaf = await startBroker(settings)
await (await connect(leaf.address, { context: 'main/north' })).publish('t', 'leaf over wss')
const received = []
for await (const { data } of events) if (received.push(data) === 4) break
process.stdout.write(JSON.stringify({ ...outcomes, received }), () => process.exit())
