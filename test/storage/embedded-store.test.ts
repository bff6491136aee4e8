import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { openEmbeddedStore } from '../../src/storage/embedded-store.js'
import { WITH_TYPESCRIPT } from '../runner/settings.js'
import { numbers, openLog, range, readAll, scratchFolder, setFormat } from './fixtures.js'

async function open(folder, holder) {
  const store = await openEmbeddedStore(folder, holder)
  onTestFinished(() => store.close())
  return store
}

test('a folder in use is refused, naming its holder, until that one closes', async () => {
  const folder = scratchFolder()
  const first = await open(folder, 'broker "a"')
  for (const _ of range(1, 2))
    await expect(open(folder)).rejects.toThrow(`in use by broker "a" (process ${process.pid}`)
  await first.commit({ changes: [['k', Buffer.from('v')]] })
  await first.close()
  expect(String(await (await open(folder)).get('k'))).toBe('v')
})

test('a process holds the folder until it is killed', async () => {
  const folder = scratchFolder()
  const module = new URL('../../src/storage/embedded-store.ts', import.meta.url)
  const script = `const { openEmbeddedStore } = await import(process.argv[1])
    await openEmbeddedStore(process.argv[2]); console.log('open'); process.stdin.resume()`
  const child = spawn(process.execPath, [WITH_TYPESCRIPT, '--input-type=module', '-e', script, module.href, folder])
  onTestFinished(() => void child.kill())
  await once(child.stdout, 'data')
  await expect(open(folder)).rejects.toThrow(`process ${child.pid}`)
  child.kill('SIGKILL')
  await once(child, 'exit')
  await open(folder)
})

test('if the lock is got round, the earlier holder can write no more', async () => {
  const folder = scratchFolder()
  const store = await open(folder)
  await setFormat(folder, 'covercast-store-1')
  await expect(store.commit({ changes: [['k', Buffer.from('v')]] })).rejects.toMatchObject({ code: 'folder_in_use' })
  expect(await store.get('k')).toBeUndefined()
})

test('an unknown format is refused by name', async () => {
  const folder = scratchFolder()
  await setFormat(folder, 'covercast-store-9')
  for (const _ of range(1, 2)) await expect(open(folder)).rejects.toThrow('has format "covercast-store-9"')
})

test('a file where the folder should be, or a data file that is something else, is refused', async () => {
  const folder = scratchFolder()
  const file = join(folder, 'log.mdb')
  writeFileSync(file, 'not a database\n'.repeat(2000))
  for (const path of [folder, file]) await expect(open(path)).rejects.toThrow(`Cannot open the data folder ${path}`)
})

async function filled() {
  const folder = scratchFolder()
  const store = await open(folder)
  for (const n of range(1, 20)) await store.commit({ changes: [[`k${n}`, Buffer.alloc(20_000, n)]] })
  return { folder, store, file: join(folder, 'log.mdb') }
}

test.each([0.03, 0.5, 0.9])('a data file cut to %f of its length is refused, and left as it is', async (share) => {
  const { folder, store, file } = await filled()
  await store.close()
  const length = Math.floor(statSync(file).size * share)
  truncateSync(file, length)
  await expect(open(folder)).rejects.toThrow(/^Cannot open the data folder .*(cut short|not an LMDB file)/)
  expect(statSync(file).size).toBe(length)
})

test('a data file that lacks only free pages opens', async () => {
  const { folder, store, file } = await filled()
  for (const n of range(1, 5)) await store.commit({ changes: [['large', Buffer.alloc(n * 10_000)]] })
  await store.commit({ changes: [['large', Buffer.alloc(1_000_000)]] })
  for (const _ of range(1, 5)) await store.commit({ changes: [['large', Buffer.alloc(1)]] })
  await store.close()
  truncateSync(file, statSync(file).size - 500_000)
  expect(await (await open(folder)).get('k20')).toEqual(Buffer.alloc(20_000, 20))
})

test('a backup made while events arrive opens as a data folder, and both are private', async () => {
  const [data, copy] = [join(scratchFolder(), 'data.v1'), join(scratchFolder(), 'nightly.1')]
  const { log, store } = await openLog({ store: await open(data) })
  await log.append(numbers('a', 1, 100))
  const backup = store.backup(copy)
  for (const n of range(101, 120)) await log.append(numbers('a', n, n))
  await backup
  await expect(store.backup(copy)).rejects.toThrow('not empty')

  const restored = (await openLog({ store: await open(copy) })).log
  expect(restored.head).toBeGreaterThanOrEqual(100)
  expect((await readAll(restored)).data).toEqual(range(1, restored.head))
  if (process.platform === 'win32') return
  for (const folder of [data, copy]) {
    for (const name of ['.', ...readdirSync(folder)]) expect(statSync(join(folder, name)).mode & 0o077, name).toBe(0)
  }
})
