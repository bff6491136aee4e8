import { expect, test } from 'vitest'
import { run, runRestoring } from '../harness.js'

/** `readings` are `second:value`, and each change is given as `state second:value`. */
async function changes(triggers, readings) {
  const t = readings.split(' ').map((reading) => {
    const [second, v] = reading.split(':')
    return { ts: second * 1000, v: JSON.parse(v) }
  })
  const sql = `SELECT state, at, v FROM t ALERT (ORDER BY ts ${triggers})`
  const results = await run(sql, { t })
  expect(await runRestoring(sql, { t })).toEqual(results)
  return results.map(({ state, at, v }) => `${state} ${Date.parse(at) / 1000}:${v}`)
}

test.each([
  ['is raised and cleared once', '', '1:1 2:6 3:7 4:2 5:1', ['raised 2:6', 'cleared 4:2']],
  ['is cleared by NULL when there is no CLEAR', '', '1:6 2:null', ['raised 1:6', 'cleared 2:null']],
  ['stays raised until CLEAR is true', 'CLEAR WHEN v < 2', '1:6 2:3 3:null 4:7 5:1', ['raised 1:6', 'cleared 5:1']],
  ['is raised between rows, with the latest one', 'FOR 3 SECONDS', '1:6 2:7 9:8', ['raised 4:7']],
  ['starts its hold again after a row against it', 'FOR 3 SECONDS', '1:6 2:null 3:7 9:8', ['raised 6:7']],
  ['reads rows exactly at the end of the hold first', 'FOR 3 SECONDS', '1:6 4:7 4:8', ['raised 4:8']],
  ['is not raised if one of those is against it', 'FOR 3 SECONDS', '1:6 4:7 4:1 9:1', []],
  ['is not raised if the input ends during the hold', 'FOR 3 SECONDS', '1:6 3:7', []],
  [
    'can hold before clearing',
    'CLEAR WHEN v < 2 FOR 2 SECONDS',
    '1:6 2:1 3:3 4:1 5:0 9:9',
    ['raised 1:6', 'cleared 6:0', 'raised 9:9'],
  ],
])('an alert %s', async (_, rest, readings, expected) => {
  expect(await changes(`RAISE WHEN v > 5 ${rest}`, readings)).toEqual(expected)
})

test('an id is shared by a raise and its clearing, and by nothing else', async () => {
  const keys = [
    ['a/b', 'c'],
    ['a', 'b/c'],
    ['null', 'c'],
    [null, 'c'],
  ]
  const t = keys.flatMap(([j, k]) => [9, 0, 9, 0].map((v) => ({ j, k, v, ts: 1000 })))
  const results = await run('SELECT alert_id FROM t ALERT (PARTITION BY j, k ORDER BY ts RAISE WHEN v > 5)', { t })
  const ids = results.map(({ alert_id }) => alert_id)
  expect(new Set(ids).size).toBe(8)
  expect(ids).toEqual([...new Set(ids)].flatMap((id) => [id, id]))
})

test("the data's own state is reached through its type", async () => {
  const temps = [{ ts: 1000, state: 'idle' }]
  const sql = "SELECT state, temps.state AS own FROM temps ALERT (ORDER BY ts RAISE WHEN state = 'idle')"
  expect(await run(sql, { temps })).toEqual([{ state: 'raised', own: 'idle' }])
})

test.each([
  ['ORDER BY ts WHEN v > 5', 'expected RAISE WHEN'],
  ['RAISE v > 5', 'expected WHEN'],
  ['RAISE WHEN v > 5 FOR 30', 'expected a duration'],
  ['RAISE WHEN v > 5 UNTIL v < 2', 'expected FOR, CLEAR WHEN or ")"'],
])('ALERT (%s) is refused', async (clause, reason) => {
  await expect(async () => run(`SELECT * FROM t ALERT (${clause})`, { t: [] })).rejects.toThrow(reason)
})
