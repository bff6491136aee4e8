import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { isInstalled, type Server, scratchFolder, startServer } from '../harness/processes.js'
import { reportSkipped } from '../harness/report.js'

export async function startNats({ jetStream = false } = {}): Promise<Server | undefined> {
  if (!isInstalled('nats-server')) return reportSkipped('NATS', 'apt-get install nats-server')
  const folder = scratchFolder()
  const config = join(folder, 'nats.conf')
  // By default NATS cuts off a subscriber that falls 64 MB behind.
  writeFileSync(config, 'host: 127.0.0.1\nport: -1\nmax_pending: 1GB\nwrite_deadline: "60s"\n')
  const storage = jetStream ? ['-js', '-sd', folder] : []
  return startServer('nats-server', ['-c', config, ...storage], /client connections on (\S+).*Server is ready/s)
}
