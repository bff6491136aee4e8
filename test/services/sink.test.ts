import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { serve } from '../cli/command.js'
import { newFolder, saved } from '../cli/scratch.js'
import { eventually, scene } from './connectors.js'

const given = scene()
const { sql, hasRows } = given
const sink = (options = {}) => given.client.sinks.add({ name: 's', url: given.url, table: 't', types: 'e', ...options })
const publish = (...data) => Promise.all(data.map((each) => given.client.publish('e', each)))
const listed = (info) => eventually(async () => expect(await given.client.sinks.list()).toMatchObject([info]))

test('the table is made with typed columns, and grows with new fields', async () => {
  await publish({ n: 1, note: 'before' })
  await sink({ filter: 'n > 0', columns: { who: '$subject', seen: '$time' } })
  const first =
    '{"n":9007199254740993,"p":0.10000000000000000001,"at":"2024-03-01T10:00:00Z","ok":true,"o":{"a":[1]},"later":null}'
  await given.client.publishJson('e', first, { subject: 'ann', time: '2024-03-02' })
  await hasRows('SELECT * FROM t', [
    {
      ...{ n: '9007199254740993', p: '0.10000000000000000001', at: new Date('2024-03-01T10:00:00Z') },
      ...{ ok: true, o: { a: [1] }, who: 'ann', seen: new Date('2024-03-02') },
    },
  ])
  await publish({ n: 0, later: 'filtered out' }, { n: 2.5, later: '007' })
  await hasRows('SELECT n, later FROM t ORDER BY n LIMIT 1', [{ n: '2.5', later: '007' }])
  await listed({ state: 'running', written: 2, lag: 0 })
  await sql('DROP TABLE t')
  await publish({ n: 3 })
  await hasRows('SELECT n FROM t', [{ n: '3' }])
})

test("odd names are quoted, and users' text stays text", async () => {
  await sql('CREATE SCHEMA "My schema"')
  await sink({ table: '"My schema"."a""; DROP TABLE b"' })
  const long = 'é'.repeat(40)
  await publish({
    'x"); --': "'); DROP TABLE t; --",
    $1: 'a\0b\ud800c😀\\u0000',
    xmin: 1,
    '': 2,
    [`${long}1`]: 3,
    [`${long}2`]: 4,
    'n\0': 5,
  })
  await publish(21.5)
  await eventually(async () => {
    const rows = await sql('SELECT * FROM "My schema"."a""; DROP TABLE b"')
    expect(rows).toMatchObject([{ 'x"); --': "'); DROP TABLE t; --", xmin_: '1', _: '2' }, { value: '21.5' }])
    expect(Object.values(rows[0]).slice(1)).toEqual(['a\ufffdb\ufffdc😀\\u0000', '1', '2', '3', '4', '5', null])
  })
})

test('fields are mapped onto an existing table, whose other columns and defaults are kept', async () => {
  await sql(`CREATE TABLE t (row int GENERATED ALWAYS AS IDENTITY, device_id text UNIQUE, at timestamptz, rssi int,
    unit text DEFAULT 'C', raw bytea, tags text[], note text)`)
  await expect(sink({ key: 'at' })).rejects.toThrow('CREATE UNIQUE INDEX ON "t" ("at")')
  await expect(sink({ columns: { rsi: 'x' } })).rejects.toThrow('has no column "rsi"')
  await sink({ key: 'device_id', columns: { rssi: 'rx[0].rssi' } })
  await publish(
    { deviceId: 'a', at: 1709287200, rx: [{ rssi: -70 }], unit: null, raw: 'AP8=', tags: ['x'] },
    { deviceId: 'b' },
  )
  await hasRows('SELECT * FROM t ORDER BY row', [
    {
      row: 1,
      device_id: 'a',
      at: new Date('2024-03-01T10:00:00Z'),
      rssi: -70,
      unit: null,
      raw: Buffer.of(0, 255),
      tags: ['x'],
      note: null,
    },
    { row: 2, device_id: 'b', at: null, rssi: null, unit: 'C', raw: null, tags: null, note: null },
  ])
  await sql("UPDATE t SET note = 'mine'")
  await publish({ deviceId: 'a', unit: 'F' })
  await hasRows('SELECT unit, tags, note FROM t WHERE row = 1', [{ unit: 'F', tags: null, note: 'mine' }])
  await listed({ warning: expect.stringContaining('have no column: rx') })
})

test("a table's rows are kept by its key, from the start, with its deletions", async () => {
  await given.client.queries.apply('CREATE TABLE stock KEY (item) DELETE WHEN n = 0 AS SELECT * FROM e')
  await publish({ item: 'a', n: 1 }, { item: 'b', n: 1 })
  await sink({ types: 'stock' })
  await hasRows('SELECT count(*)::int FROM t', [{ count: 2 }])
  await publish({ item: 'a', n: 2 }, { item: 'b', n: 0 }, { item: 'c', n: 1 }, { item: 'c', n: 0 }, { item: 'a', n: 3 })
  await hasRows('SELECT * FROM t', [{ item: 'a', n: '3' }])
})

test('a sink of a table that is out of reach waits, and then has its key and all its rows', async () => {
  const far = { name: 'far', dataDir: newFolder(), peers: [given.broker.address] }
  const first = await given.serve(far)
  await given.use(first)
  await given.client.queries.apply('CREATE TABLE stock KEY (item) AS SELECT * FROM e')
  await publish({ item: 'a', n: 1 }, { item: 'b', n: 1 })
  await given.use(given.broker)
  await eventually(async () => expect(await given.client.queries.list()).toMatchObject([{ rowsOut: 2 }]))
  await first.stop()
  const adding = sink({ types: 'stock' })
  await listed({ state: 'failing', error: expect.stringContaining('waits for the broker of "stock"') })
  await given.serve(far)
  await adding
  await publish({ item: 'a', n: 2 })
  await hasRows('SELECT item, n::int FROM t ORDER BY item', [
    { item: 'a', n: 2 },
    { item: 'b', n: 1 },
  ])
})

test('a sink that is added before its table is heard of has its key and all its rows too', async () => {
  const far = { name: 'far', dataDir: newFolder() }
  const first = await given.serve(far)
  await given.use(first)
  await given.client.queries.apply('CREATE TABLE stock KEY (item) AS SELECT * FROM e')
  await publish({ item: 'a', n: 1 }, { item: 'b', n: 1 })
  await eventually(async () => expect(await given.client.queries.list()).toMatchObject([{ rowsOut: 2 }]))
  await first.stop()
  await given.use(given.broker)
  await sink({ types: 'stock' })
  await hasRows('SELECT FROM covercast_sinks WHERE cursor IS NOT NULL', [{}])
  await given.serve({ ...far, peers: [given.broker.address] })
  await publish({ item: 'a', n: 2 })
  await hasRows('SELECT item, n::int FROM t ORDER BY item', [
    { item: 'a', n: 2 },
    { item: 'b', n: 1 },
  ])
})

test("a window's revision replaces its row", async () => {
  await given.client.queries.apply(`CREATE QUERY sums WITH (lateness = '10ms') AS
    SELECT k, window_start, sum(v) AS total FROM TUMBLE(e, ts, 100 MILLISECONDS) GROUP BY k, window_start`)
  await sink({ types: 'sums', key: ['k', 'window_start'] })
  const window_start = new Date('2024-03-01T10:00:00Z')
  await publish({ k: 'a', ts: window_start, v: 1 })
  await hasRows('SELECT * FROM t', [{ k: 'a', window_start, total: '1' }])
  await publish({ k: 'a', ts: window_start, v: 2 })
  await hasRows('SELECT * FROM t', [{ k: 'a', window_start, total: '3', _revision: true }])
})

test('a captured table is copied exactly', async () => {
  await sql(`CREATE TABLE source (id bigint PRIMARY KEY, p numeric, at timestamp, z timestamptz, b bytea, j jsonb, a float8[], i interval);
    CREATE TABLE t (LIKE source INCLUDING ALL);
    INSERT INTO source SELECT 9007199254740990 + n, n / 7.0, now(), now(), sha256('x'), '{"a": 1.10}', '{NaN,0.1}', '1 day'
    FROM generate_series(1, 5) n`)
  await sink({ types: 'source', key: 'id' })
  await given.client.captures.add({ name: 'c', url: given.url, tables: 'source' })
  await sql('UPDATE source SET id = id + 10 WHERE id % 2 = 0; DELETE FROM source WHERE id = 9007199254740993')
  await hasRows('SELECT t::text FROM t ORDER BY id', await sql('SELECT t::text FROM source t ORDER BY id'))
})

test('rows that the database refuses become dead letters, and the rest are written in order', async () => {
  await sql('CREATE TABLE t (row serial, n int CHECK (n <> 3), name varchar(3))')
  await sink()
  const [dead, news] = [await given.events('s.dead'), await given.events('$sys.sink')]
  await publish({ n: 1 }, { n: 'two' }, { n: 3 }, { n: 4 }, { n: 5, name: 'too long' }, { n: 6 })
  await given.client.publish('e', { n: 1 }, { deleted: true })
  await listed({ state: 'running', written: 3, refused: 4, lag: 0 })
  expect(await sql('SELECT n FROM t ORDER BY row')).toEqual([{ n: 1 }, { n: 4 }, { n: 6 }])
  await eventually(() => expect(dead.map(({ data }) => data.n)).toEqual(['two', 3, 5, 1]))
  expect(news[1].data).toMatchObject({
    state: 'refused',
    message: expect.stringContaining('violates check constraint'),
  })
})

test('neither an identity column nor a value that its type calls a syntax error holds it up', async () => {
  await sql('CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k text UNIQUE, q tsquery)')
  await sink({ key: 'k' })
  await publish({ id: 7, k: 'a', q: 'x' }, { id: 8, k: 'b', q: 'x & &' })
  await listed({ written: 1, refused: 1 })
  await publish({ id: 9, k: 'a', q: 'y' })
  await hasRows('TABLE t', [{ id: 7, k: 'a', q: "'y'" }])
})

test.each([
  ['2024-03-01T12:00:00.123456+02:00', '2024-03-01 10:00:00.123456'],
  ['2024-03-01 10:00', '2024-03-01 10:00:00'],
  ['2024-03-01', '2024-03-01 00:00:00'],
])("the time %s is %s in UTC, whatever the database's zone", async (time, utc) => {
  await sql(`CREATE TABLE t (plain timestamp, zoned timestamptz, day date);
    ALTER DATABASE ${given.database} SET TimeZone = 'Asia/Tokyo'`)
  await sink()
  await publish({ plain: time, zoned: time, day: time })
  await hasRows("SELECT plain::text, (zoned AT TIME ZONE 'UTC')::text AS zoned, day::text FROM t", [
    { plain: utc, zoned: utc, day: '2024-03-01' },
  ])
})

test('it does not write a capture of a table back to that table, whichever is added first', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u (LIKE t INCLUDING ALL)')
  await sink({ types: 't', key: 'id' })
  await given.client.captures.add({ name: 'c', url: given.url, tables: ['t', 'public.u'] })
  await expect(sink({ name: 'all', table: 'u', types: '*' })).rejects.toThrow(/capture "c".*without end/)
  await listed({ state: 'failing', error: expect.stringContaining('without end') })
  await sink({ name: 'onward', table: 'u', types: 't', key: 'id' })
  await sql('INSERT INTO t VALUES (1, 1)')
  await hasRows('TABLE u', [{ id: 1, n: 1 }])
})

test('nor does it write back what queries, or other sinks and captures, make of that capture', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u (LIKE t INCLUDING ALL)')
  await given.client.captures.add({ name: 'c', url: given.url, tables: ['t', 'u'] })
  await given.client.queries.apply(`CREATE QUERY more AS SELECT id, n + 1 AS n FROM t;
    CREATE TABLE latest KEY (id) AS SELECT * FROM more;
    CREATE QUERY looked_up AS SELECT e.id, l.n FROM e JOIN latest l ON e.id = l.id`)
  await expect(sink({ types: 'latest' })).rejects.toThrow(/capture "c".*query "more".*query "latest".*without end/)
  await expect(sink({ types: 'more.rejected' })).rejects.toThrow('without end')
  await sink({ name: 'onward', table: 'public.u', types: 'more', key: 'id' })
  await expect(sink({ types: 'u' })).rejects.toThrow(/sink "onward".*without end/)
  await given.client.sinks.remove('onward')
  // A change to a table that is only looked in gives no result.
  await sink({ types: 'looked_up', key: 'id' })
  await given.client.sinks.remove('s')
  await sink({ types: 'later', key: 'id' })
  await given.client.queries.apply('CREATE QUERY later AS SELECT * FROM t')
  await listed({ state: 'failing', error: expect.stringContaining('without end') })
})

test("a role called covercast cannot write to its store's tables by mistake", async () => {
  await sql('CREATE USER covercast SUPERUSER')
  const url = given.url.replace('postgres@', 'covercast@')
  await given.use(await given.serve({ store: url }))
  await expect(sink({ url, table: 'logs' })).rejects.toThrow("covercast.logs is part of a broker's store")
  await sink({ url, table: 'public.logs' })
  await publish({ name: 'x' })
  await hasRows('TABLE public.logs', [{ name: 'x' }])
})

test('while the database is away it waits, and then catches up and reports what retention took', async () => {
  await given.use(await given.serve({ retention: { types: { brief: { maxAge: '200ms' } } } }))
  await sink({ types: ['e', 'brief'] })
  const news = await given.events('$sys.sink')
  await publish({ n: 1 })
  await listed({ written: 1 })
  await given.cluster.stop()
  await publish({ n: 2 }, { n: 3 })
  await listed({ state: 'failing', lag: 2 })
  await expect(given.client.sinks.remove('s')).rejects.toThrow('--force')
  await given.client.publish('brief', { n: 4 })
  await listed({ lag: 2 })
  await given.cluster.start()
  await hasRows('SELECT n::int FROM t', [{ n: 1 }, { n: 2 }, { n: 3 }])
  await eventually(() => expect(news.map(({ data }) => data.state)).toEqual(['failing', 'gap', 'working']))
})

test('each event is written once, through kills of the broker and of the database', async () => {
  const EVENTS = 20_000
  const broker = await given.useProcess()
  await publish(...Array.from({ length: EVENTS }, (_, n) => ({ n, pad: 'x'.repeat(300) })))
  await sql('CREATE TABLE t (n int, pad text)')
  await sink({ since: 'start' })
  await hasRows('SELECT FROM t LIMIT 1', [{}])
  await broker.kill()
  await broker.start()
  await given.cluster.kill()
  await given.cluster.start()
  await publish({ n: EVENTS })
  await hasRows(`SELECT FROM t WHERE n = ${EVENTS}`, [{}])
  const count = EVENTS + 1
  expect(await sql('SELECT count(*)::int, count(DISTINCT n)::int AS different FROM t')).toEqual([
    { count, different: count },
  ])
})

test('a writer whose turn has been taken writes nothing', async () => {
  await sink()
  await publish({ n: 1 })
  await listed({ written: 1 })
  await sql('UPDATE covercast_sinks SET turn = turn + 3600000')
  await publish({ n: 2 })
  await listed({ state: 'failing', error: expect.stringContaining('another broker') })
  expect(await sql('SELECT n::int FROM t')).toEqual([{ n: 1 }])
})

test('the commands and the file of settings make them, and no password is shown', async () => {
  await sql(`CREATE USER bob SUPERUSER PASSWORD 's3 &cret'; CREATE TABLE source (id int PRIMARY KEY);
    INSERT INTO source VALUES (1), (2)`)
  const rules = join(given.cluster.folder, 'pg_hba.conf')
  await writeFile(rules, `host all bob 127.0.0.1/32 scram-sha-256\n${await readFile(rules)}`)
  await sql('SELECT pg_reload_conf()')
  const url = given.url.replace('postgres@', 'bob@')
  const settings = `captures:\n  - { name: c, tables: source, url: "${url.replace('@', ':s3%20%26cret@')}" }`
  const broker = await serve('--data', newFolder(), '--config', saved('covercast.yaml', settings))
  const adding = ['sink', 'add', 's', url, 't', 'source', 'id > 1', '--since', 'start', '--column', 'twice=2 * id']
  const refused = await broker.run([...adding, '--password-file', '-'], 'wrong cret\n')
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining('password authentication failed') })
  await broker.run([...adding, '--password-file', '-'], 's3 &cret\n')
  await hasRows('SELECT * FROM t', [{ id: '2', twice: '4' }])
  const lists = await Promise.all([broker.run(['capture', 'ls']), broker.run(['sink', 'ls', '--json'])])
  expect(lists[0].stdout).toMatch(/^c .* running .* source +postgres:\/\/bob:\*\*\*@/m)
  expect(lists[1].rows).toMatchObject([{ name: 's', table: 't' }])
  const removals = await Promise.all([broker.run(['capture', 'rm', 'c']), broker.run(['sink', 'rm', 's'])])
  expect(removals).toMatchObject([{ status: 0 }, { status: 0 }])
  expect(await sql('TABLE covercast_sinks')).toEqual([])
  for (const { stdout, stderr } of [refused, ...lists, await broker.stop()]) expect(stdout + stderr).not.toMatch(/cret/)
})
