import fc from 'fast-check'
import { expect, test } from 'vitest'
import { retentionSchema } from '../../src/storage/retention.js'
import { blockOf, numbers, openLog, range, readAll } from './fixtures.js'

const HOUR = 3_600_000
const DAY = 24 * HOUR

test.each([1, 7, 600])('keeps the last 100 of 600 events published %i at a time, and names the rest', async (size) => {
  const { log, store, clock } = await openLog({ retention: { maxEvents: 100 } })
  for (let from = 1; from <= 600; from += size) await log.append(numbers('a', from, Math.min(from + size - 1, 600)))
  await clock.pass()
  const expected = {
    data: range(501, 600),
    gaps: [{ source: 'site', type: 'a', from: 1, to: 500, reason: 'retention' }],
  }
  expect(await readAll(log)).toMatchObject(expected)
  expect(await readAll((await openLog({ store: store.copy(), clock })).log)).toMatchObject(expected)
  expect((await readAll(log, ['a'], { epoch: log.epoch, position: 450 })).gaps).toMatchObject([{ from: 451, to: 500 }])
  expect((await readAll(log, ['a'], { epoch: log.epoch, position: 500 })).gaps).toEqual([])
})

test('a size limit on one type leaves the others, and their readers, alone', async () => {
  const { log, clock } = await openLog({ retention: { types: { noisy: { maxSize: '30B' } } } })
  await log.append(blockOf(...range(100, 199).map((n) => [n % 2 ? 'noisy' : 'calm', n])))
  await clock.pass()
  expect((await readAll(log, ['noisy'])).data).toEqual(range(180, 199).filter((n) => n % 2))
  expect(await readAll(log, ['calm'])).toMatchObject({ data: { length: 50 }, gaps: [] })
})

test('events expire with no further publish, and a start after them meets no gap', async () => {
  const { log, clock } = await openLog({ retention: { maxAge: '1h' } })
  await log.append(numbers('a', 1, 2))
  await clock.pass(HOUR / 2)
  const stamp = clock.now()
  await log.append(numbers('a', 3, 4))
  await clock.pass(HOUR / 2 - 1)
  expect((await readAll(log)).data).toEqual([1, 2, 3, 4])
  await clock.pass(60_000)
  expect(await readAll(log)).toMatchObject({ data: [3, 4], gaps: [{ from: 1, to: 2 }] })
  expect(await readAll(log, ['a'], { stamp })).toMatchObject({ data: [3, 4], gaps: [] })
  await clock.pass(HOUR)
  expect(await readAll(log, ['a'], { stamp })).toMatchObject({ data: [], gaps: [{ to: 4, stamp }] })
  expect(clock.timers.size).toBe(0)
})

test('downtime ages events, but a clock that is put right does not', async () => {
  const { log, store, clock } = await openLog()
  await log.append(numbers('a', 1, 2))
  clock.wallMs += 400 * DAY
  await clock.pass(HOUR)
  expect((await readAll(log)).data).toEqual([1, 2])
  await log.close()
  clock.elapsedMs += 31 * DAY
  const restarted = await openLog({ store, clock })
  await clock.pass()
  expect((await readAll(restarted.log)).data).toEqual([])
})

test('the total is kept by cutting the largest types, so a flood spares a rare one', async () => {
  const { log, clock } = await openLog({ retention: { maxTotalSize: '100KB' } })
  await log.append(numbers('alerts', 1, 3))
  for (const n of range(1, 100))
    await log.append(blockOf(...range(1, 10).map(() => [`flood${n % 2}`, 'x'.repeat(998)])))
  await clock.pass()
  expect(await readAll(log, ['alerts'])).toMatchObject({ data: [1, 2, 3], gaps: [] })
  for (const type of ['flood0', 'flood1']) expect((await readAll(log, [type])).data.length / 10).toBeCloseTo(5, 0)
})

test('a trim that fails is tried again', async () => {
  const { log, store, clock } = await openLog({ retention: { maxEvents: 2 } })
  store.fails = ({ trims }) => trims.length > 0
  for (const n of range(1, 50)) await log.append(numbers('a', n, n))
  store.fails = () => false
  await clock.pass(1000)
  expect(await store.headers(0, 0, 100)).toHaveLength(2)
})

test('whenever a read comes, each event past its start is either in it or in a gap', async () => {
  const commits = fc.array(fc.array(fc.constantFrom('a', 'b'), { minLength: 1, maxLength: 9 }), { maxLength: 20 })
  await fc.assert(
    fc.asyncProperty(commits, fc.integer({ min: 1, max: 12 }), fc.nat(12), async (blocks, maxEvents, turns) => {
      const { log } = await openLog({ retention: { maxEvents } })
      const all = []
      for (const types of blocks) {
        await log.append(blockOf(...types.map((type) => [type, all.push(type)])))
        for (let turn = 0; turn < turns; turn++) await null
        const { block, gaps = [] } = await log.read({ stamp: 0 }, ['*'], 1e6)
        const isLost = (at) => gaps.some(({ type, from, to }) => type === all[at - 1] && from <= at && at <= to)
        expect(block.positions).toEqual(range(1, all.length).filter((at) => !isLost(at)))
      }
    }),
    { seed: 1, numRuns: 60 },
  )
})

test('compaction keeps the latest event of each key, and any with no key, and raises no gap', async () => {
  const { log, clock } = await openLog({ retention: { types: { prices: { compactBy: 'of.symbol' } } } })
  const price = (symbol, n) => ['prices', { of: { symbol }, n }]
  await log.append(blockOf(price('A', 1), price('B', 2), ['other', 3], price(null, 4), price('A', 5)))
  await clock.pass(2000)
  await log.append(blockOf(price('B', 6), price(null, 7)))
  await clock.pass(2000)
  expect(await readAll(log)).toMatchObject({ positions: [3, 4, 5, 6, 7], gaps: [] })
})

test('a delete outlasts the value that it removes by a week, and values outlast the general limits', async () => {
  const retention = { maxAge: '1h', maxEvents: 1, types: { doors: { compactBy: '$subject' } } }
  const { log, clock } = await openLog({ retention })
  const door = (subject, deleted) => ['doors', 'open', { subject, deleted }]
  await log.append(blockOf(door('front'), door('back'), door('front', true)))
  await clock.pass(6 * DAY)
  expect((await readAll(log)).positions).toEqual([2, 3])
  await clock.pass(2 * DAY)
  await log.append(blockOf(door('side')))
  await clock.pass(2000)
  expect(await readAll(log)).toMatchObject({ positions: [2, 4], gaps: [] })
})

test('a busy compacted type stays small, and its churn pushes out no quiet key, through a crash', async () => {
  const retention = { types: { t: { compactBy: 'k', maxSize: '50KB' } } }
  let { log, store, clock } = await openLog({ retention })
  await log.append(blockOf(['t', { k: 'quiet' }]))
  for (const n of range(1, 60)) {
    await log.append(blockOf(...range(1, 100).map((k) => ['t', { k: k % 20, n, pad: 'x'.repeat(1000) }])))
    if (n === 33) ({ log, store } = await openLog({ store: store.copy(), clock, retention }))
  }
  expect((await readAll(log)).data.length).toBeLessThan(1500)
  await clock.pass(60_000)
  const { data, gaps } = await readAll(log)
  expect([data.map(({ n }) => n), gaps]).toEqual([[undefined, ...Array(20).fill(60)], []])
})

test("a table's type is compacted and free of every limit, from the start of each boot, until that is undone", async () => {
  const retention = { maxEvents: 1, maxTotalSize: '1KB' }
  const first = await openLog({ retention })
  await first.log.keepLatest('t', true)
  await first.log.append(
    blockOf(['other', 0], ...range(1, 6).map((n) => ['t', 'x'.repeat(900), { subject: `${n % 3}` }])),
  )
  const { log, clock } = await openLog({ store: first.store.copy(), retention })
  await clock.pass(2000)
  expect(await readAll(log)).toMatchObject({ positions: [1, 5, 6, 7], gaps: [] })
  await log.keepLatest('t', false)
  await clock.pass()
  expect((await readAll(log, ['t'])).gaps).toHaveLength(1)
})

test.each([
  [{ maxAge: 3600 }, 'with its unit'],
  [{ maxAge: '0s' }, 'above zero'],
  [{ maxSize: '100' }, 'with its unit'],
  [{ maxEvents: -1 }, 'whole number above zero'],
  [{ maxBytes: '1GB' }, 'maxBytes'],
  [{ types: { '*': { maxAge: '1h' } } }, 'at the top'],
  [{ types: { t: { compactBy: 'a + b' } } }, '$subject or a field'],
])('refuses the options %j', (options, reason) => {
  expect(retentionSchema.safeParse(options).error.message).toContain(reason)
})
