import { expect, test, vi } from 'vitest'
import { prepareRun, runQuery } from '../../src/cep/run.js'
import { run } from './harness.js'

const SUMS = 'SELECT sum(v) AS total FROM TUMBLE(t, ts, 10 MILLISECONDS) GROUP BY window_start'
const shuffled = [12, 1, 25, 3].map((ts) => ({ ts, v: ts }))

test('arrays, iterables and async iterables in any order give the same answer', async () => {
  async function* later() {
    yield* shuffled
  }
  for (const t of [shuffled, shuffled.values(), later()]) {
    expect(await run(SUMS, { t })).toEqual([{ total: 4 }, { total: 12 }, { total: 25 }])
  }
})

test('several types are read in time order together', async () => {
  const sql = 'SELECT lag($type) OVER (ORDER BY ts) AS before FROM (a, b)'
  const rows = await run(sql, { a: [{ ts: 1 }, { ts: 4 }], b: [{ ts: 2 }, { ts: 5 }] })
  expect(rows.map(({ before }) => before)).toEqual([null, 'a', 'b', 'a'])
})

test('files in time order are read once, side by side, with results coming as they go', async () => {
  const read = { a: 0, b: 0 }
  const file = (type, stepMs) => ({
    *open() {
      for (read[type] = 0; read[type] < 1000; read[type] += stepMs) yield [{ ts: read[type] }]
    },
  })
  const job = prepareRun('SELECT a.ts FROM a ASOF JOIN b ON a.ts >= b.ts')
  const onRestart = vi.fn()
  let count = 0
  for await (const batch of job.batches({ a: file('a', 1), b: file('b', 10) }, { onRestart })) {
    count += batch.length
    expect(Math.max(read.a, read.b) - batch[0].ts).toBeLessThanOrEqual(20)
  }
  expect([count, onRestart.mock.calls.length]).toEqual([1000, 0])
})

test("a window over a join's results, which are a little out of order, still reads its file once", async () => {
  const pairs =
    'SELECT a.ts FROM t a LEFT JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts + 1 MILLISECOND AND a.ts + 1 SECOND'
  const job = prepareRun(`SELECT count(*) AS n FROM TUMBLE((${pairs}), ts, 1 SECOND) GROUP BY window_start`)
  let readMs = 0
  function* open() {
    for (; readMs < 40_000; readMs++) yield [{ ts: readMs, k: readMs % 3 ? readMs : readMs % 999 }]
  }
  const onRestart = vi.fn()
  const seenAtMs = []
  for await (const batch of job.batches({ t: { open } }, { onRestart }))
    for (const { n } of batch) seenAtMs.push(n === 1000 && readMs)
  expect(onRestart).not.toHaveBeenCalled()
  expect(seenAtMs).toHaveLength(40)
  expect(seenAtMs).not.toContain(false)
  expect(seenAtMs[0]).toBeLessThan(10_000)
})

test('a row that cannot be used is reported once, with its place, and the rest go on', async () => {
  const rejected = []
  const rows = await run(SUMS, { t: [{ v: 7 }, ...shuffled] }, { onReject: (row) => rejected.push(row) })
  expect(rows).toHaveLength(3)
  expect(rejected).toEqual([{ type: 't', index: 0, reason: expect.stringContaining('ts'), row: { v: 7 } }])
})

test('with no onReject, a warning counts the rejected rows', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {})
  await run(SUMS, { t: [{ v: 7 }] }, { onReject: undefined })
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('rejected 1 row'))
  warn.mockRestore()
})

test('a live input gives results before it ends, even through silence', async () => {
  async function* endless() {
    yield { ts: Date.now(), v: 4 }
    await new Promise(() => {})
  }
  const sql = `CREATE QUERY q WITH (lateness = '0s') AS ${SUMS}`
  const results = runQuery(sql, { t: endless() }, { live: ['t'] })
  expect((await results.next()).value).toEqual({ total: 4 })
  await results.return(undefined)
})

test("users' functions are called by any case of their name, and one that throws rejects its row", async () => {
  const functions = { toFahrenheit: (c) => (c === null ? c.missing : c * 1.8 + 32) }
  const onReject = vi.fn()
  expect(await run('SELECT TOFAHRENHEIT(c) AS f FROM t', { t: [{}, { c: 100 }] }, { functions, onReject })).toEqual([
    { f: 212 },
  ])
  expect(onReject.mock.calls[0][0].reason).toMatch(/^tofahrenheit\(\) failed/)
})

test.each([
  [SUMS, { tt: [] }, 'no input has that name'],
  [SUMS, { t: 'ticks.csv' }, 'must be an array'],
  ['SELECT count(*) FROM TUMBLE(t, 1 MINUTE) GROUP BY window_start', { t: [{}] }, 'Name the time column'],
])('a mistake in the inputs is named', async (sql, inputs, reason) => {
  await expect(run(sql, inputs)).rejects.toThrow(reason)
})

test('a run says which fields it needs, unless it passes rows on whole', () => {
  expect(prepareRun(SUMS).fields).toEqual(expect.arrayContaining(['ts', 'v']))
  expect(prepareRun('SELECT * FROM t').fields).toBeUndefined()
})
