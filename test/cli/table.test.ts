import { expect, test } from 'vitest'
import { eventually, serve } from './command.js'
import { saved } from './scratch.js'

test('a table is loaded from CSV, read with a filter, and watched', { timeout: 60_000 }, async () => {
  const broker = await serve('--memory')
  await broker.run(['query', 'apply', 'CREATE TABLE limits KEY (machine) AS SELECT * FROM limit_changes'])
  const file = saved('limits.csv', 'machine,high\r\nm1,50\r\nm2,80\r\nm1,90\r\n')
  expect(await broker.run(['table', 'load', 'limits', file])).toMatchObject({ status: 0 })
  expect((await broker.run(['table', 'get', 'limits', 'high > 85'])).rows).toEqual([{ machine: 'm1', high: 90 }])

  const watcher = await broker.start(['table', 'watch', 'limits', 'high > 85']).says('subscribed')
  await broker.run(['pub', 'limit_changes', '{"machine":"m1","high":10}'])
  await eventually(() =>
    expect(watcher.rows).toEqual([
      { machine: 'm1', high: 90, _snapshot: true },
      { machine: 'm1', high: 90, _deleted: true },
    ]),
  )
  expect(await watcher.stop()).toMatchObject({ status: 0 })
  await broker.stop()
})
