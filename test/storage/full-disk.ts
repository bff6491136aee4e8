// Runs a broker on the small disk that it is given, and prints what happens as that fills.
import { rmSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { connect, startBroker } from '../../src/index.js'

const disk = process.argv[2]
const junk = join(disk, 'junk')
const fillDisk = () => writeFileSync(junk, Buffer.alloc(statfsSync(disk).bavail * statfsSync(disk).bsize))
const outcomeOf = (promise) =>
  promise.then(
    () => 'stored',
    ({ code }) => code,
  )

async function start(folder, retention) {
  const broker = await startBroker({ name: 'a', dataDir: join(disk, folder), listen: '127.0.0.1:0', retention })
  const client = await connect(broker.address)
  return { client, stop: () => client.close().then(broker.stop) }
}

let running = await start('data')
let stored = 0
const publish = () => outcomeOf(running.client.publish('t', 'x'.repeat(100_000)).then(() => stored++))

await publish()
fillDisk()
console.log('filled by another program:', await publish())
console.log('a second broker there:', await outcomeOf(start('other')))
rmSync(junk)
console.log('room made:', await publish())

while ((await publish()) === 'stored');
console.log('filled by events:', await publish())
let read = 0
for await (const _ of await running.client.subscribe('t', '', { since: 'start' })) if (++read === stored) break
console.log('all that was acknowledged is read:', read === stored && read > 50)

await running.stop()
fillDisk()
running = await start('data', { maxSize: '1MB' })
console.log('restarted with no room at all, and less retention:', await publish())
await running.stop()
