import { expect, test } from 'vitest'
import { granted } from './granted.js'

const COUNTS =
  'CREATE QUERY counts AS SELECT count(*) AS n FROM TUMBLE(readings, $time, 1 SECOND) GROUP BY window_start'
const squatter = { publish: ["readings where site = 'x'"], subscribe: ['other'], queries: true }

test.each([
  ['before', 'a'],
  ['after', 'a'],
  ['before', 'b'],
  ['after', 'b'],
])('a query named %s others publish the type, at %s, stalls no query of theirs', async (when, broker) => {
  const { net, as } = await granted('a - b', { squatter })
  const [root, { client }] = [await as('root', 'a'), await as('squatter', broker)]
  const counts = await root.subscribe('counts')
  await net.run(root.client.queries.apply(COUNTS))
  if (when === 'after') await root.publish('readings', {})
  await net.run(client.queries.apply('CREATE QUERY readings AS SELECT * FROM other'))
  await root.publish('other', { site: 'x' })
  await net.run(client.queries.pause('readings'))
  await net.advance(10_000)
  await root.publishAll('readings', [{}, {}, {}])
  await net.advance(3000)
  expect(counts.data).toEqual([{ n: when === 'after' ? 2 : 1 }, { n: 3 }])
  expect(counts.events.at(-1).partial).toBeFalsy()
})

test('nor does it stall one that restarts while a window is open', async () => {
  const { net, as } = await granted('a - b', { squatter })
  const [root, { client }] = [await as('root', 'a'), await as('squatter', 'b')]
  const counts = await root.subscribe('counts')
  await net.run(client.queries.apply('CREATE QUERY readings AS SELECT * FROM other'))
  await net.run(root.client.queries.apply(COUNTS.replace('1 SECOND', '1 MINUTE')))
  await root.publish('other', { site: 'x' })
  await net.advance(100)
  await net.run(client.queries.pause('readings'))
  await root.publishAll('readings', [{}, {}, {}])
  await net.advance(1000)
  await net.a.restart()
  await net.advance(65_000)
  expect(counts.data).toEqual([{ n: 4 }])
  expect(counts.events[0].partial).toBeFalsy()
})

test.each(['', "WITH (at = 'sources')", "WITH (at = 'b')"])(
  'another grant’s query %s still sets the pace of a type that is its alone',
  async (options) => {
    const { net, as } = await granted('a - b', { squatter })
    await (await as('root', 'b')).publish('other', {})
    const [root, { client }] = [await as('root', 'a'), await as('squatter', 'a')]
    const counts = await root.subscribe('counts')
    await net.run(client.queries.apply(`CREATE QUERY readings ${options} AS SELECT * FROM other`))
    await net.run(root.client.queries.apply(COUNTS))
    await root.publish('other', { site: 'x' })
    await net.advance(100)
    await net.run(client.queries.pause('readings'))
    await net.advance(10_000)
    expect(counts.data).toEqual([])
    await net.run(client.queries.resume('readings'))
    await net.advance(3000)
    expect(counts.data).toEqual([{ n: 1 }])
  },
)

test.each(['a', 'b'])('only an administrator makes a table, at %s, of a type that others publish', async (broker) => {
  const { net, as } = await granted('a - b', { maker: { publish: ['*'], subscribe: ['*'], queries: true } })
  await (await as('root', 'a')).publish('readings', { k: 1 })
  await net.settle()
  const apply = async (holder, name) =>
    net.run((await as(holder, broker)).client.queries.apply(`CREATE TABLE ${name} KEY (k) AS SELECT * FROM other`))
  await expect(apply('maker', 'readings')).rejects.toThrow('a type that others publish')
  await apply('maker', 'own')
  await net.run((await as('maker', broker)).client.queries.remove('own'))
  await apply('maker', 'own')
  await apply('root', 'readings')
})

test("a grant's own table can be removed, and applied at another broker", async () => {
  const { net, as } = await granted('a - b', { maker: { publish: ['*'], subscribe: ['*'], queries: true } })
  const maker = await as('maker', 'a')
  const { queries } = maker.client
  const table = (at) => `CREATE TABLE own WITH (at = '${at}') KEY (k) AS SELECT * FROM other`
  await net.run(queries.apply(table('a')))
  await maker.publish('other', { k: 1 })
  await net.advance(1000)
  await net.run(queries.remove('own'))
  expect(await net.run(queries.apply(table('b')))).toMatchObject([{ action: 'created', host: 'b' }])
})

test('a grant learns of no query whose type it may neither read nor publish', async () => {
  const { net, as } = await granted('a - b', {
    analyst: { publish: ['mine'], subscribe: ['open', 't'], queries: true },
  })
  const [root, { client }] = [await as('root', 'a'), await as('analyst', 'b')]
  const join = (table) => `CREATE QUERY mine AS SELECT t.k FROM t JOIN ${table} s ON t.k = s.k`
  const answers = async () => {
    const asked = [
      client.queries.apply(join('secret')),
      client.queries.apply('CREATE QUERY secret AS SELECT * FROM t'),
      client.inspection.trial({ sql: join('secret') }),
      ...['show', 'pause', 'resume', 'remove'].map((verb) => client.queries[verb]('secret')),
    ]
    return net.run(Promise.all(asked.map((answer) => answer.catch(({ message }) => message))))
  }
  const without = await answers()
  await net.run(
    root.client.queries.apply(
      'CREATE TABLE secret KEY (k) AS SELECT * FROM mine; CREATE TABLE open KEY (k) AS SELECT * FROM secret',
    ),
  )
  expect(await answers()).toEqual(without)
  expect(await net.run(client.inspection.trial({ sql: join('open') }))).toHaveProperty('plan')
  await expect(net.run(client.queries.apply(join('open')))).rejects.toThrow(
    "mine reads open reads another grant's query reads mine",
  )
})
