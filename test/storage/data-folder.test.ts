import { execFile, spawnSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { connect, startBroker } from '../../src/index.js'
import { WITH_TYPESCRIPT } from '../runner/settings.js'
import { range, scratchFolder, setFormat } from './fixtures.js'

async function start(dataDir) {
  const broker = await startBroker({ name: 'a', dataDir, listen: '127.0.0.1:0' })
  const client = await connect(broker.address)
  const stop = () => client.close().then(broker.stop)
  onTestFinished(stop)
  return { client, stop }
}

/** All that the broker holds, with gaps where they come. */
async function replay(client) {
  const seen = []
  const events = await client.subscribe('t', '', { since: 'start', onGap: (gap) => seen.push(gap) })
  await client.publish('t', 'end')
  for await (const { data } of events) {
    if (data === 'end') return seen
    seen.push(data)
  }
}

test('a byte changed on disk loses one batch, which is reported as a gap', async () => {
  const folder = scratchFolder()
  const first = await start(folder)
  for (const word of ['before', 'spoilt', 'after']) await first.client.publish('t', word)
  await first.stop()
  const file = join(folder, 'log.mdb')
  writeFileSync(file, readFileSync(file, 'latin1').replaceAll('spoilt', 'spoiLt'), 'latin1')
  const gap = { source: 'a', type: 't', from: 2, to: 2, reason: 'damaged' }
  expect(await replay((await start(folder)).client)).toMatchObject([gap, 'before', 'after'])
})

test('after a power cut tears the last write, the broker starts with all that it acknowledged', async () => {
  const [folder, torn] = [scratchFolder(), scratchFolder()]
  const { client } = await start(folder)
  for (const n of range(1, 20)) await client.publish('t', n)
  const before = readFileSync(join(folder, 'log.mdb'))
  await client.publish('t', 'x'.repeat(100_000))
  const image = readFileSync(join(folder, 'log.mdb'))
  // Every second sector that the write changed holds rubbish, and the two header pages, written last, are as they were.
  const pageBytes = before.indexOf(before.subarray(24, 28), 28) - 24
  before.copy(image, 0, 0, 2 * pageBytes)
  for (let at = 0; at < image.length; at += 1024) {
    if (!image.subarray(at, at + 512).equals(before.subarray(at, at + 512))) image.fill(0xa5, at, at + 512)
  }
  expect(image.includes(Buffer.alloc(512, 0xa5))).toBe(true)
  writeFileSync(join(torn, 'log.mdb'), image)
  expect(await replay((await start(torn)).client)).toEqual(range(1, 20))
})

test('a broker refuses a folder in a format that it does not know', async () => {
  const folder = scratchFolder()
  await setFormat(folder, 'covercast-store-9')
  await expect(start(folder)).rejects.toThrow('"covercast-store-9", and this version reads only "covercast-store-1"')
})

test("a backup of a running broker starts as that broker, and remembers publishers' ids", async () => {
  const copy = scratchFolder()
  const first = await start(scratchFolder())
  await first.client.publish('t', 1, { id: 'x' })
  await expect(first.client.backup('relative')).rejects.toThrow('full path')
  await first.client.backup(copy)
  await first.client.publish('t', 2)
  const { client } = await start(copy)
  await client.publish('t', 3, { id: 'x' })
  expect(await replay(client)).toEqual([1])
})

const ON_SMALL_DISK = ['-rm', 'sh', '-c', 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"']
const canMakeDisk = spawnSync('unshare', [...ON_SMALL_DISK, '/tmp', 'true']).status === 0

test.runIf(canMakeDisk)('a full disk refuses publishes, serves reads, and recovers by itself', async () => {
  const disk = scratchFolder()
  const script = fileURLToPath(new URL('./full-disk.ts', import.meta.url))
  const { stdout } = await promisify(execFile)('unshare', [
    ...ON_SMALL_DISK,
    disk,
    process.execPath,
    WITH_TYPESCRIPT,
    script,
    disk,
  ])
  expect(stdout.trim().split('\n')).toEqual([
    'filled by another program: disk_full',
    'a second broker there: disk_full',
    'room made: stored',
    'filled by events: disk_full',
    'all that was acknowledged is read: true',
    'restarted with no room at all, and less retention: stored',
  ])
})
