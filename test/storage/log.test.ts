import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Block } from '../../src/protocol/block.js'
import { stampBefore } from '../../src/protocol/position.js'
import { blockOf, dataOf, numbers, openLog, range, readAll } from './fixtures.js'

const HOUR = 3_600_000

test('appends made while a commit is in flight share the next, and are delivered in order once stored', async () => {
  const { log, store, clock } = await openLog()
  const heard = []
  log.listen({ advertise: (types) => heard.push(types), committed: (block) => heard.push([dataOf(block), log.head]) })
  const before = store.commits
  const release = store.hold()
  const appends = [log.append(numbers('a', 1, 2))]
  await clock.pass()
  appends.push(log.append(numbers('a', 3, 3)), log.append(Block.empty), log.append(numbers('b', 4, 5)))
  await clock.pass()
  expect([heard, log.head, log.pendingBytes]).toEqual([[['a'], ['b']], 0, 5])
  release()
  await Promise.all(appends)
  expect(heard.slice(2)).toEqual([
    [[1, 2], 2],
    [[3, 4, 5], 5],
  ])
  expect([store.commits - before, log.pendingBytes]).toEqual([2, 0])
})

test('a failed commit takes those behind it along, delivers nothing and leaves no hole', async () => {
  const { log, store, clock } = await openLog()
  const delivered = []
  log.listen({ advertise() {}, committed: (block) => delivered.push(...dataOf(block)) })
  const release = store.hold()
  store.fails = ({ batches }) => batches.length > 0
  const first = log.append(numbers('lost', 1, 2), [['state', Buffer.from('1')]])
  await clock.pass()
  const second = log.append(Block.empty, [['state', Buffer.from('2')]])
  release()
  for (const { reason } of await Promise.allSettled([first, second])) expect(reason.code).toBe('store_failed')
  store.fails = () => false
  await log.append(numbers('a', 3, 4))
  expect([delivered, await store.get('state')]).toEqual([[3, 4], undefined])
  const { log: reopened } = await openLog({ store: store.copy(), clock })
  await reopened.append(numbers('b', 5, 5))
  expect(await readAll(reopened)).toMatchObject({ data: [3, 4, 5], positions: [1, 2, 3], gaps: [] })
})

test('any mix of types, sizes, limits and starts reads back as it was appended', async () => {
  const types = ['$sys.link', ...range(1, 24).map(String)]
  const event = fc.tuple(fc.constantFrom(...types), fc.constantFrom(0, 0, 10, 10, 10, 3000, 90_000))
  const commits = fc.array(fc.array(fc.array(event, { maxLength: 8 }), { maxLength: 3 }), { maxLength: 8 })
  await fc.assert(
    fc.asyncProperty(
      commits,
      fc.subarray(['*', ...types]),
      fc.nat(30),
      fc.nat(200_000),
      async (groups, wanted, skip, limit) => {
        const { log } = await openLog()
        const all = []
        const eventOf = ([type, size]) => [type, [all.push(type), 'é'.repeat(size)]]
        for (const group of groups)
          await Promise.all(group.map((events) => log.append(blockOf(...events.map(eventOf)))))
        const position = Math.min(skip, log.head)
        const takes = (type) => wanted.includes(type) || (wanted.includes('*') && type[0] !== '$')
        const expected = range(position + 1, all.length).filter((at) => takes(all[at - 1]))
        const read = await readAll(log, wanted, { epoch: log.epoch, position }, limit + 1)
        expect([read.positions, read.data.map(([at]) => at), read.gaps]).toEqual([expected, expected, []])
      },
    ),
    { seed: 1, numRuns: 80 },
  )
})

test('a read stays near its limit when one large commit interleaves many types', async () => {
  const { log } = await openLog()
  await log.append(blockOf(...range(1, 20_000).map((n) => [`t${n % 500}`, 'x'.repeat(100)])))
  const { block, to, more } = await log.read({ stamp: 0 }, ['*'], 1000)
  expect([block.positions, more]).toEqual([range(1, to), true])
  expect(block.recordBytes()).toBeGreaterThan(200_000)
  expect(block.recordBytes()).toBeLessThanOrEqual(256 * 1024)
})

test('a rare type is read without reading the others', async () => {
  const { log } = await openLog()
  for (const n of range(1, 200)) await log.append(blockOf([n % 100 ? 'common' : 'rare', n]))
  expect(await readAll(log, ['rare'], { stamp: 0 }, 200)).toMatchObject({ data: [100, 200], reads: 1 })
})

test('a read can start at a stamp or at the head, and with no limit only finds the place', async () => {
  const { log, clock } = await openLog()
  await log.append(numbers('a', 1, 2))
  await clock.pass(1000)
  await log.append(numbers('a', 3, 4))
  expect((await readAll(log, ['a'], { stamp: clock.now() })).data).toEqual([3, 4])
  expect(await log.read({ stamp: clock.now() - 1 }, ['a'], 0)).toMatchObject({ after: 2, to: 2, more: true })
  expect(await log.read('head', ['a'], 100)).toMatchObject({ after: 4, to: 4, block: { count: 0 } })
})

test('a place from before a restart goes on, and one from another log starts over', async () => {
  const { log, store, clock } = await openLog()
  await log.append(numbers('a', 1, 3))
  const { log: restarted } = await openLog({ store: store.copy(), clock })
  await restarted.append(numbers('a', 4, 4))
  expect(restarted.epoch).not.toBe(log.epoch)
  expect([...restarted.types]).toEqual(['a'])
  expect(await readAll(restarted, ['a'], { epoch: log.epoch, position: 2 })).toMatchObject({ data: [3, 4], gaps: [] })
  expect((await readAll(restarted, ['a'], { epoch: 'other.1', position: 2 })).data).toEqual([1, 2, 3, 4])
})

test.each([0, 1, 3])('a backup restored %i boots later gives a gap, then all that followed it', async (boots) => {
  let { log, store, clock } = await openLog()
  await log.append(numbers('a', 1, 2))
  const backup = store.copy()
  for (const _ of range(1, boots)) ({ log } = await openLog({ store, clock }))
  await log.append(numbers('a', 3, 5))
  const place = { epoch: log.epoch, position: 5 }
  for (const n of range(1, 4)) {
    await clock.pass(1000)
    log = (await openLog({ store: backup, clock })).log
    await log.append(numbers('a', n * 10, n * 10))
  }
  expect(await readAll(log, ['a'], place)).toMatchObject({
    data: [10, 20, 30, 40],
    gaps: [{ source: 'site', from: 3, to: 5, reason: 'restored' }],
  })
})

test('a damaged batch is a gap, and its neighbours are read', async () => {
  const { log, store } = await openLog()
  await log.append(blockOf(['a', 1], ['b', 2], ['a', 3], ['b', 4]))
  await log.append(numbers('a', 5, 5))
  const [{ bytes }] = (await store.read(0, new Set([0]), 1)).batches
  bytes[bytes.length - 1] ^= 1
  expect(await readAll(log)).toMatchObject({
    data: [2, 4, 5],
    gaps: [{ type: 'a', from: 1, to: 3, reason: 'damaged' }],
  })
  expect((await readAll(log, ['*'], { epoch: log.epoch, position: 3 })).gaps).toEqual([])
})

test('when the wall clock steps back, stamps go on rising until it catches up', async () => {
  const { log, clock } = await openLog()
  const before = log.now()
  clock.wallMs -= 1000
  await clock.pass(100)
  expect(log.now()).toBe(before + 90)
  await clock.pass(10_000)
  expect(log.now()).toBe(clock.now())
})

test('a watermark holds through a crash that sets the clock back, and for a commit in flight', async () => {
  const { log, store, clock } = await openLog()
  await clock.pass(HOUR)
  log.watermark()
  await log.settled()
  await clock.pass(100)
  const watermark = log.watermark()
  expect(watermark).toBe(clock.now())
  const crashed = store.copy()

  store.hold()
  void log.append(numbers('a', 1, 1))
  await clock.pass(100)
  expect(log.watermark()).toBe(watermark)

  clock.wallMs -= 2 * HOUR
  expect((await openLog({ store: crashed, clock })).log.now()).toBeGreaterThanOrEqual(watermark)
})

test('after a clean stop, stamps start at the wall clock and nothing is left running', async () => {
  const { log, store, clock } = await openLog()
  log.watermark()
  const last = log.append(numbers('a', 1, 1))
  await log.close()
  await last
  await expect(log.append(numbers('a', 2, 2))).rejects.toMatchObject({ code: 'closed' })
  expect(clock.timers.size).toBe(0)
  expect((await openLog({ store, clock })).log.now()).toBe(clock.now())
})

test('through any steps and restarts, a reading never places an age later than the stamp given then', async () => {
  const move = fc.tuple(fc.nat(5000), fc.integer({ min: -HOUR, max: HOUR }), fc.boolean())
  await fc.assert(
    fc.asyncProperty(fc.array(move, { maxLength: 30, size: 'max' }), async (moves) => {
      let { log, store, clock } = await openLog()
      const given = []
      for (const [passMs, stepMs, crash] of moves) {
        const block = numbers('a', 1, 1)
        await log.append(block)
        expect(block.stamps[0]).toBeGreaterThanOrEqual(given.at(-1)?.stamp ?? 0)
        given.push({ stamp: block.stamps[0], atMs: clock.elapsedMs })
        clock.elapsedMs += passMs
        clock.wallMs += stepMs
        if (crash) ({ log, store } = await openLog({ store: store.copy(), clock }))
      }
      const reading = log.reading()
      expect(reading.steps.length).toBeLessThanOrEqual(13)
      for (const { stamp, atMs } of given)
        expect(stampBefore(reading, clock.elapsedMs - atMs)).toBeLessThanOrEqual(stamp)
    }),
    { seed: 1, numRuns: 60 },
  )
})
