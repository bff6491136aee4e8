import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { isInstalled, type Server, scratchFolder, startServer } from '../harness/processes.js'
import { reportSkipped } from '../harness/report.js'

export async function startActiveMq(): Promise<Server | undefined> {
  const home = process.env.ACTIVEMQ_HOME ?? '/usr/share/activemq'
  const jar = join(home, 'bin', 'activemq.jar')
  if (!existsSync(jar) || !isInstalled('java')) {
    return reportSkipped('ActiveMQ', 'apt-get install activemq, or set ACTIVEMQ_HOME')
  }
  const folder = scratchFolder()
  const places = ['activemq.base', 'activemq.conf', 'activemq.data', 'java.io.tmpdir'].map(
    (key) => `-D${key}=${folder}`,
  )
  const file = (name: string) => new URL(`../../peers/${name}`, import.meta.url)
  const settings = ['-Xmx1G', `-Dactivemq.home=${home}`, `-Dlog4j.configuration=${file('activemq-log.properties')}`]
  const args = [...settings, ...places, '-jar', jar, 'start', `xbean:${file('activemq.xml')}`]
  const server = await startServer('java', args, /stomp:\/\/[^:\s]+:([1-9]\d*)\D.*Apache ActiveMQ.* started/s)
  return { ...server, address: `127.0.0.1:${server.address}` }
}
