import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { type AddressInfo, createServer } from 'node:net'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { isInstalled, type Server, scratchFolder, startServer } from '../harness/processes.js'
import { reportSkipped } from '../harness/report.js'

export function startAedes(): Promise<Server> {
  const main = fileURLToPath(new URL('./aedes-main.js', import.meta.url))
  return startServer(process.execPath, [main], /listening on (\S+)\s/)
}

export async function startMosquitto(): Promise<Server | undefined> {
  if (!isInstalled('mosquitto')) return reportSkipped('Mosquitto', 'apt-get install mosquitto')
  const port = await freePort()
  const config = join(scratchFolder(), 'mosquitto.conf')
  // By default Mosquitto drops messages for a subscriber that is 1,000 behind.
  const queues = 'max_inflight_messages 1000\nmax_queued_messages 0\n'
  writeFileSync(config, `listener ${port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n${queues}`)
  return { ...(await startServer('mosquitto', ['-c', config], /version (\S+) running/)), address: `127.0.0.1:${port}` }
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}
