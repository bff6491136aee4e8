import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'
import { DATA_FILE, openDatabaseFile } from '../../src/storage/database-file.js'

const SECTOR_BYTES = 512

/** The file in mid-commit: of the sectors being written, some are whole and some are rubbish. The roots come last. */
function tear(before: Buffer, after: Buffer, rootBytes: number): Buffer {
  const torn = Buffer.from(after)
  before.copy(torn, 0, 0, rootBytes)
  for (let at = rootBytes; at < torn.length; at += 2 * SECTOR_BYTES) {
    const sector = torn.subarray(at, at + SECTOR_BYTES)
    if (!sector.equals(before.subarray(at, at + SECTOR_BYTES))) sector.fill(0xa5)
  }
  return torn
}

test('after a power cut tears the last write, the broker starts with all that it acknowledged', async (context) => {
  const dataDir = await mkdtemp(join(tmpdir(), 'covercast-'))
  context.onTestFinished(() => rm(dataDir, { recursive: true }))
  const path = join(dataDir, DATA_FILE)
  const start = async () => {
    const broker = await startBroker({ name: 'a', dataDir, listen: '127.0.0.1:0' })
    const client = await connect(broker.address)
    return { client, stop: () => client.close().then(() => broker.stop()) }
  }

  const first = await start()
  for (let n = 1; n <= 20; n++) await first.client.publish('t', { n })
  const before = await readFile(path)
  await first.client.publish('t', { n: 'torn', padding: 'x'.repeat(50_000) })
  const after = await readFile(path)
  await first.stop()
  const database = openDatabaseFile(path)
  const { pageSize } = database.getStats() as { pageSize: number }
  await database.close()
  await writeFile(path, tear(before, after, 2 * pageSize))

  const second = await start()
  await second.client.publish('t', { n: 21 })
  const numbers: unknown[] = []
  for await (const { data } of await second.client.subscribe<{ n: number }>('t', '', { since: 'start' })) {
    if (numbers.push(data.n) === 21) break
  }
  await second.stop()
  expect(numbers).toEqual(Array.from({ length: 21 }, (_, index) => index + 1))
})
