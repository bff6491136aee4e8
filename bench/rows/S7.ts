// Three brokers in a line, against three gossipsub nodes, whose ends are themselves the publisher and the subscriber.
import { serve } from '../harness/processes.js'
import { reportSpeedup } from '../harness/report.js'
import { size } from '../harness/size.js'
import { startClient, timeDelivery } from './delivery.js'
import { awaitMesh } from './mesh.js'

async function timeGossipsub() {
  const relay = await startClient('gossipsub', '')
  const publisher = await startClient('gossipsub', relay.address!)
  const subscriber = await startClient('gossipsub', relay.address!)
  await relay.call.relay()
  return timeDelivery('gossipsub, unsigned', size(10_000), { publisher, relay, subscriber })
}

async function timeCovercast() {
  const b = await serve('--memory', '--name', 'b')
  const a = await serve('--memory', '--name', 'a', '--peer', b.address)
  const c = await serve('--memory', '--name', 'c', '--peer', b.address)
  await awaitMesh(c.address, 3)
  const publisher = await startClient('covercast', a.address)
  const subscriber = await startClient('covercast', c.address)
  return timeDelivery('Covercast --memory', size(300_000), { publisher, a, b, c, subscriber })
}

const peer = await timeGossipsub()
reportSpeedup('Deliver across two links', await timeCovercast(), peer, { floor: 10, target: 30 })
