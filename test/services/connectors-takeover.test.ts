import { expect, test } from 'vitest'
import { BrokerProcess } from '../faults/broker-process.js'
import { eventually, scene } from './connectors.js'

const given = scene()
const { sql, hasRows } = given

test('a capture and a sink move to the standby, and the frozen broker that had them adds nothing when it thaws', async () => {
  await sql('CREATE TABLE source (id int PRIMARY KEY); CREATE TABLE copy (id int); INSERT INTO source VALUES (0)')
  const first = new BrokerProcess('a', given.url)
  given.later(() => first.kill())
  await first.start(['--no-http'])
  const standby = await given.serve({ name: 'a', store: given.url, http: false })
  await given.use(first)
  await given.client.sinks.add({ name: 's', url: given.url, table: 'copy', types: 'source' })
  await given.client.captures.add({ name: 'c', url: given.url, tables: 'source' })
  const insert = (from, to) => sql(`INSERT INTO source SELECT generate_series(${from}, ${to})`)
  await insert(1, 5000)
  await hasRows('SELECT FROM copy WHERE id = 1', [{}])
  await insert(5001, 10_000)
  first.freeze()
  await sql('DELETE FROM source WHERE id = 0')
  await insert(10_001, 10_001)
  await hasRows('SELECT FROM copy WHERE id = 10001', [{}])
  expect(standby.isStandby).toBe(false)
  first.thaw()
  await eventually(() => expect(first.printed).toMatch(/standing by/))
  await insert(10_002, 10_002)
  await hasRows('SELECT FROM copy WHERE id = 10002', [{}])
  expect(await sql('SELECT count(*)::int, count(DISTINCT id)::int AS ids FROM copy')).toEqual([
    { count: 10_003, ids: 10_003 },
  ])
  await given.use(standby)
  const dead = await given.events('s.dead')
  await eventually(() => expect(dead.map(({ data }) => data)).toEqual([{ id: 0, _deleted: true }]))
  expect(await given.client.captures.list()).toMatchObject([{ state: 'running' }])
})
