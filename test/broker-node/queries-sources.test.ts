import { expect, test } from 'vitest'
import { brokersOf, create, network, storedUnder } from './placed.js'

const hot = (limit = 50) =>
  create('hot', "at = 'sources'", `SELECT k, v, state FROM t ALERT (PARTITION BY k RAISE WHEN v > ${limit})`)

test('a site raises its own alarms while it is cut off, and sends only results', async () => {
  const { net, at } = await network('x > h, y > h, z > h')
  await net.x.publish('t', { k: 1, v: 0 })
  await at.y.apply(hot())
  const [central, local] = [await net.h.subscribe('hot'), await net.x.subscribe('hot', "$source = 'x'")]
  await net.y.publishAll('t', [
    { k: 1, v: 70 },
    { k: 2, v: 1 },
  ])
  await net.advance(1000)
  expect(net.h.linkTo('y').eventsIn).toBe(1)
  net.partition(['x'])
  await net.x.restart()
  await net.advance(5000)
  await net.x.publishAll('t', [
    { k: 1, v: 60 },
    { k: 2, v: 1 },
  ])
  await net.advance(100)
  expect(local.data).toEqual([{ k: 1, v: 60, state: 'raised' }])
  expect(await at.h.list()).toMatchObject([
    {
      parts: [
        { broker: 'x', state: 'unreachable' },
        { broker: 'y', rowsIn: 2 },
      ],
    },
  ])
  net.heal()
  await net.advance(15_000)
  expect(central.events.map(({ source, data }) => [source, data.v])).toEqual([
    ['y', 70],
    ['x', 60],
  ])
  expect(net.h.linkTo('x').eventsIn).toBe(1)
  expect(net.y.status().announced).toBe(0)
  expect(brokersOf(await at.z.show('hot'))).toEqual(['x', 'y'])
})

test('a site that is offline when the query is applied, changed or removed follows when it returns', async () => {
  const { net, at } = await network('x > h')
  const results = await net.h.subscribe('hot')
  const offline = async (act) => {
    net.partition(['x'])
    await net.advance(1000)
    await act()
    await net.h.restart()
    net.heal()
    await net.advance(20_000)
  }
  await net.x.publish('t', { k: 0, v: 99 })
  await offline(async () => {
    await at.h.apply(hot())
    await net.x.publish('t', { k: 1, v: 60 })
    await net.x.restart()
  })
  await offline(() => at.h.apply(hot(10)))
  await net.x.publish('t', { k: 2, v: 20 })
  await offline(async () => {
    await at.h.remove('hot')
    expect(await at.h.list()).toEqual([])
  })
  await net.x.publish('t', { k: 3, v: 99 })
  await net.advance(1000)
  expect(results.data.map(({ k }) => k)).toEqual([1, 2])
  for (const name of ['x', 'h']) expect(await storedUnder(net, name)).toEqual([])
})

test('a query placed at a leaf that is switched off starts from the time of the apply', async () => {
  const { net, at } = await network('x > h')
  const results = await net.h.subscribe('q')
  await net.h.publish('t', { v: 'before' })
  net.x.kill()
  await net.advance(1000)
  expect(await at.h.apply(create('q', "at = 'x'", 'SELECT v FROM t'))).toMatchObject([{ host: 'x' }])
  await net.h.publish('t', { v: 'after' })
  await net.advance(1000)
  await net.x.start()
  await net.advance(5000)
  expect(results.data).toEqual([{ v: 'after' }])
})

test('a copy joins a table that is kept elsewhere, and feeds a query at the centre', async () => {
  const { net, at } = await network('x > h, y > h')
  await at.h.apply(`CREATE TABLE limits KEY (k) AS SELECT * FROM changes;
    ${create('over', "at = 'sources'", 'SELECT t.k FROM t JOIN limits l ON t.k = l.k WHERE t.v > l.most')};
    ${create('counts', '', 'SELECT count(*) AS n FROM TUMBLE(over, 2 ROWS) GROUP BY window_start')}`)
  const counts = await net.h.subscribe('counts')
  await net.h.publish('changes', { k: 1, most: 5 })
  await net.advance(100)
  for (const site of [net.x, net.y])
    await site.publishAll('t', [
      { k: 1, v: 9 },
      { k: 1, v: 1 },
    ])
  await net.advance(5000)
  expect(counts.data).toEqual([{ n: 2 }])
})
