import { expect, test } from 'vitest'
import { describeTables, NoIdentityError } from '../../src/gateways/postgres/capture/catalog.js'
import { newFolder } from '../cli/scratch.js'
import { dial, newNetwork } from '../security/network.js'
import { Cluster } from './cluster.js'
import { eventually, scene } from './connectors.js'

const SLOTS = 'SELECT FROM pg_replication_slots WHERE database = current_database()'

const given = scene()
const { sql } = given
const capture = (tables, options = {}) => given.client.captures.add({ name: 'c', url: given.url, tables, ...options })
const holds = (events, data) => eventually(() => expect(events.map((event) => event.data)).toEqual(data))
const gone = (row) => ({ ...row, _deleted: true })

/** The rows that a reader would have, who keeps the latest event of each subject. */
function rowsAfter(events) {
  const latest = new Map(events.map((event) => [event.subject, event]))
  return [...latest.values()].flatMap(({ data, deleted }) => (deleted ? [] : data)).sort((a, b) => a.id - b.id)
}
const agrees = (events, query) => eventually(async () => expect(rowsAfter(events)).toEqual(await sql(query)))

test('a snapshot, then inserts, updates, a changed key, deletes and a truncation', async () => {
  await sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
  await capture('t', { opField: 'op' })
  const events = await given.events('t')
  await sql(`INSERT INTO t VALUES (3, 'c'); UPDATE t SET v = 'A' WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2;
    DELETE FROM t WHERE id = 3; TRUNCATE t`)
  await holds(events, [
    { id: 1, v: 'a', op: 'snapshot' },
    { id: 2, v: 'b', op: 'snapshot' },
    { id: 3, v: 'c', op: 'insert' },
    { id: 1, v: 'A', op: 'update' },
    gone({ id: 2, v: 'b', op: 'delete' }),
    { id: 4, v: 'b', op: 'insert' },
    gone({ id: 3, v: 'c', op: 'delete' }),
    gone({ id: 1, v: 'A', op: 'delete' }),
    gone({ id: 4, v: 'b', op: 'delete' }),
  ])
  expect(events.map(({ subject, deleted }) => (deleted ? `-${subject}` : subject)).join(' ')).toBe(
    '1 2 3 1 -2 4 -3 -1 -4',
  )
})

test("a row changed in the database changes a live join's output", async () => {
  await sql("CREATE TABLE limits (machine text PRIMARY KEY, high numeric); INSERT INTO limits VALUES ('m1', 80)")
  await capture('limits', { type: 'limit_changes' })
  const { client } = given
  await client.queries.apply(`CREATE TABLE limits KEY (machine) AS SELECT * FROM limit_changes;
    CREATE QUERY checked AS SELECT t.value > l.high AS hot FROM temps t LEFT JOIN limits l ON t.machine = l.machine`)
  const results = await given.events('checked')
  for (const [change, rows] of [
    ['SELECT', [{ machine: 'm1', high: 80 }]],
    ['UPDATE limits SET high = 60', [{ machine: 'm1', high: 60 }]],
    ['DELETE FROM limits', []],
  ]) {
    const count = results.length
    await sql(change)
    await eventually(async () => expect(await client.tables.get('limits')).toEqual(rows))
    await client.publish('temps', { machine: 'm1', value: 70 })
    await eventually(() => expect(results).toHaveLength(count + 1))
  }
  await holds(results, [{ hot: false }, { hot: true }, { hot: null }])
})

test('the snapshot and the stream spell each value alike, whatever the settings of the database', async () => {
  const cases = [
    ['bigint', "'-9223372036854775807'", '-9223372036854775807'],
    ['numeric', '19.90', '19.90'],
    ['numeric', '12345678901234567890.123456789', '"12345678901234567890.123456789"'],
    ['numeric', "'NaN'", '"NaN"'],
    ['float8', '0.1::float8 + 0.2', '0.30000000000000004'],
    ['real', "'-Infinity'", '"-Infinity"'],
    ['boolean', 'true', 'true'],
    ['timestamptz', "'2024-03-01 12:00:00.123456+02'", '"2024-03-01T10:00:00.123456Z"'],
    ['timestamp', "'2024-03-01 12:00'", '"2024-03-01T12:00:00"'],
    ['timestamptz', "'infinity'", '"infinity"'],
    ['date', "'2024-03-01'", '"2024-03-01"'],
    ['interval', "'1 day 2 hours'", '"P1DT2H"'],
    ['json', `E'{"a":\\n 9007199254740993}'`, '{"a":  9007199254740993}'],
    ['jsonb', `'[1.10, "x"]'`, '[1.10, "x"]'],
    ['jsonb', "(repeat('[', 300) || repeat(']', 300))::jsonb", `"${'['.repeat(300)}${']'.repeat(300)}"`],
    ['bytea', "'\\x00ff5c'", '"AP9c"'],
    ['text', "U&'\\FEFF' || E'\\t\\n\\\\N\"é😀'", JSON.stringify('\ufeff\t\n\\N"é😀')],
    ['text', "'\\N'", '"\\\\N"'],
    ['text', 'NULL', 'null'],
    ['int[]', "'{{1,NULL},{3,4}}'", '[[1,null],[3,4]]'],
    ['text[]', `ARRAY['NULL', NULL, 'a,"b"', '']`, '["NULL",null,"a,\\"b\\"",""]'],
    ['bytea[]', "ARRAY['\\x01'::bytea]", '["AQ=="]'],
    ['positive[]', "'{7}'", '[7]'],
    ['mood', "'fine'", '"fine"'],
  ]
  const insert = (id) => `INSERT INTO "Odd ""schema"""."Order Lines" VALUES (${id}, ${cases.map(([, value]) => value)})`
  await sql(`CREATE SCHEMA "Odd ""schema"""; CREATE DOMAIN positive AS int; CREATE TYPE mood AS ENUM ('fine');
    CREATE TABLE "Odd ""schema"""."Order Lines" (__proto__ int PRIMARY KEY,
      ${cases.map(([type], at) => `"it's ${at}" ${type}`)}, twice int GENERATED ALWAYS AS (2) STORED);
    ${insert(1)};
    ${['DateStyle = German', "TimeZone = 'Asia/Tokyo'", 'bytea_output = escape', 'extra_float_digits = 0']
      .map((setting) => `ALTER DATABASE ${given.database} SET ${setting}`)
      .join(';')}`)
  await capture('"Odd ""schema"""."Order Lines"')
  const events = await given.events('Odd "schema".Order Lines')
  await sql(insert(2))
  const fields = cases.map(([, , json], at) => `"it's ${at}":${json}`)
  await eventually(() =>
    expect(events.map(({ json }) => json)).toEqual([1, 2].map((id) => `{"__proto__":${id},${fields}}`)),
  )
})

test('a large value that an update leaves alone is filled in, and one too large for an event is named', async () => {
  await sql(`CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
    INSERT INTO t VALUES (1, 0, repeat('x', 50000)), (2, 0, repeat('y', 17000000))`)
  await capture('t')
  const events = await given.events('t')
  await sql(`UPDATE t SET n = 1 WHERE id = 2; UPDATE t SET id = 3 WHERE id = 1;
    INSERT INTO t VALUES (4, 0, repeat('z', 9000000))`)
  const body = 'x'.repeat(50_000)
  await holds(events, [
    { id: 1, n: 0, body },
    { id: 2, n: 0, _omitted: ['body'] },
    { id: 2, n: 1, _omitted: ['body'] },
    gone({ id: 1, n: 0, body }),
    { id: 3, n: 0, body },
    { id: 4, n: 0, _omitted: ['body'] },
  ])
  expect((await given.client.captures.list())[0].warning).toMatch(/left body out of the row 4 of "t"/)
})

test('columns and partitions come and go', async () => {
  await sql(`CREATE TABLE t (id int PRIMARY KEY, old text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
    CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    ${[1, 2, 3].map((n) => `CREATE TABLE p${n} PARTITION OF p FOR VALUES FROM (${n}0) TO (${n + 1}0)`).join(';')};
    INSERT INTO p VALUES (10, 'a'), (11, 'b'), (20, 'c'), (30, 'd');
    CREATE TABLE p5 (v text, id int NOT NULL); INSERT INTO p5 VALUES ('attached', 50)`)
  await capture(['t', 'p'])
  const [plain, parted] = [await given.events('t'), await given.events('p')]
  await eventually(() => expect(parted).toHaveLength(4))
  await sql(`ALTER TABLE t ADD fresh int DEFAULT 5, DROP old; UPDATE t SET fresh = 6 WHERE id = 2;
    TRUNCATE p2; DROP TABLE p3; ALTER TABLE p ATTACH PARTITION p5 FOR VALUES FROM (50) TO (60);
    CREATE TABLE p4 PARTITION OF p FOR VALUES FROM (40) TO (50); UPDATE p SET id = 41 WHERE id = 11`)
  await agrees(parted, 'SELECT * FROM p ORDER BY id')
  await sql('INSERT INTO t VALUES (3, 7)')
  await holds(plain, [
    { id: 1, old: 'a' },
    { id: 2, old: 'b' },
    { id: 2, fresh: 6 },
    { id: 1, fresh: 5 },
    { id: 3, fresh: 7 },
  ])
  expect(parted).toHaveLength(4 + 5)
})

test('a table with no key is refused and stays writable, until its identity is the whole row', async () => {
  await sql('CREATE TABLE t (id int); INSERT INTO t VALUES (1), (1), (1), (2)')
  await expect(capture('t')).rejects.toThrow('ALTER TABLE public.t REPLICA IDENTITY FULL')
  await sql('UPDATE t SET id = id; ALTER TABLE t REPLICA IDENTITY FULL')
  await capture('t')
  const events = await given.events('t')
  await sql('UPDATE t SET id = 2 WHERE ctid = (SELECT min(ctid) FROM t WHERE id = 1); INSERT INTO t VALUES (1), (3)')
  await agrees(events, 'SELECT * FROM t ORDER BY id')
  expect(events).toHaveLength(8)
  await sql('ALTER TABLE t REPLICA IDENTITY DEFAULT')
  await eventually(() => sql('UPDATE t SET id = id'))
})

test('a generated column under REPLICA IDENTITY FULL is refused from PostgreSQL 18, which would refuse updates', async () => {
  await sql('CREATE TABLE t (id int, twice int GENERATED ALWAYS AS (2) STORED); ALTER TABLE t REPLICA IDENTITY FULL')
  const version = (serverVersion) => ({
    query: async (text) => ({ rows: (await sql(text)).map((row) => ({ ...row, serverVersion })) }),
  })
  expect(await describeTables(version(17), ['t'])).toHaveLength(1)
  await expect(describeTables(version(18), ['t'])).rejects.toThrow(NoIdentityError)
})

test("a capture whose table is gone lets go of the database's log, and catches up when the table is back", async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)')
  await given.cluster.set('max_wal_size', '32MB')
  await capture('t')
  const events = await given.events('t')
  await holds(events, [{ id: 1 }])
  await sql('ALTER TABLE t RENAME TO away')
  await eventually(async () => expect(await given.client.captures.list()).toMatchObject([{ state: 'failing' }]))
  expect(await sql(SLOTS)).toHaveLength(1)
  for (const id of [2, 3, 4]) await sql(`INSERT INTO away VALUES (${id}); SELECT pg_switch_wal()`)
  await given.hasRows(SLOTS, [])
  await sql('ALTER TABLE away RENAME TO t')
  await agrees(events, 'SELECT * FROM t ORDER BY id')
  expect((await given.client.captures.list())[0].warning).toMatch(/missed changes/)
})

test("a capture whose grant has ended lets go of the database's log", async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY)')
  await given.cluster.set('max_wal_size', '32MB')
  const net = await newNetwork()
  const broker = await given.serve({ join: await net.invite('broker', 'a') })
  const admin = await dial(broker)
  const leaver = await dial(broker, { invitation: await net.invite('client', 'leaver') })
  await leaver.captures.add({ name: 'c', url: given.url, tables: 't' })
  await net.revoke('leaver', broker)
  await eventually(async () => expect((await admin.captures.list())[0].error).toContain('revoked'))
  expect(await sql(SLOTS)).toHaveLength(1)
  for (const id of [2, 3, 4]) await sql(`INSERT INTO t VALUES (${id}); SELECT pg_switch_wal()`)
  await given.hasRows(SLOTS, [])
})

test('a capture that is moved to another server removes what it left at the first, once that answers', async () => {
  const first = await Cluster.create('fsync = off')
  given.later(() => first.remove())
  for (const query of [sql, (text) => first.query(text)]) await query('CREATE TABLE t (id int PRIMARY KEY)')
  const dataDir = newFolder()
  const before = await given.serve({ dataDir })
  await given.use(before)
  await capture('t', { url: first.url() })
  await first.stop()
  await capture('t')
  await eventually(async () => expect((await given.client.captures.list())[0].state).toBe('running'))
  await before.stop()
  await first.start()
  await given.use(await given.serve({ dataDir }))
  await eventually(async () => expect(await first.query(`${SLOTS} UNION ALL SELECT FROM pg_publication`)).toEqual([]))
  expect(await sql(SLOTS)).toHaveLength(1)
})

test('a capture whose URL names the same database in another way keeps its slot', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY)')
  await capture('t')
  const events = await given.events('t')
  await capture('t', { url: `${given.url}?application_name=renamed` })
  await sql('INSERT INTO t VALUES (1)')
  await holds(events, [{ id: 1 }])
  await eventually(async () => expect(await given.client.captures.list()).toMatchObject([{ lagBytes: 0 }]))
  expect((await given.client.captures.list())[0].warning).toBeUndefined()
})

test.each([
  ['dropped', (slot) => sql(`SELECT pg_drop_replication_slot('${slot}')`), /slot is gone/],
  ['invalidated', () => outrunSlots(), /invalidated/],
  ['read by another', (slot) => sql(`SELECT pg_replication_slot_advance('${slot}', pg_current_wal_lsn())`), /moved/],
])('a slot that is %s is reported as a gap, and the difference is published', async (_, lose, reason) => {
  await sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'same'), (2, 'b'), (3, 'c')")
  const options = { dataDir: newFolder(), captures: [{ name: 'c', url: given.url, tables: 't' }] }
  const before = await given.serve(options)
  await given.use(before)
  await eventually(async () => expect(await given.client.captures.list()).toMatchObject([{ state: 'running' }]))
  const [{ slot }] = await given.client.captures.list()
  await before.stop()
  await sql("UPDATE t SET v = 'B' WHERE id = 2; DELETE FROM t WHERE id = 3")
  await eventually(() => lose(slot))
  await given.use(await given.serve(options))
  const [events, news] = [await given.events('t'), await given.events('$sys.capture')]
  await eventually(() => expect(events).toHaveLength(5))
  await holds(events.slice(3), [gone({ id: 3, v: 'c' }), { id: 2, v: 'B' }])
  expect(news.map(({ data }) => data)).toMatchObject([{ state: 'gap', message: expect.stringMatching(reason) }])
})

async function outrunSlots() {
  await given.cluster.set('max_slot_wal_keep_size', '0')
  for (const step of ['SELECT pg_switch_wal()', 'CHECKPOINT', 'SELECT pg_switch_wal()', 'CHECKPOINT']) await sql(step)
  await given.cluster.set('max_slot_wal_keep_size', '-1')
}

test('an idle table holds back no log, and removal drops the slot and the publication', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY)')
  await capture('t')
  await sql('CREATE TABLE other AS SELECT generate_series(1, 1000)')
  const [{ lsn }] = await sql('SELECT pg_current_wal_lsn() AS lsn')
  const slots = 'FROM pg_replication_slots WHERE database = current_database()'
  await given.hasRows(`SELECT confirmed_flush_lsn >= '${lsn}' AS passed ${slots}`, [{ passed: true }])
  await given.client.captures.remove('c')
  expect(await sql(`SELECT ${slots} UNION ALL SELECT FROM pg_publication`)).toEqual([])
  expect(await given.client.captures.list()).toEqual([])
})

test('a broker in memory takes its slot with it, and an empty new column publishes nothing', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE u (LIKE t INCLUDING ALL)')
  await capture(['t', 'u'])
  const [events, later] = [await given.events('t'), await given.events('u')]
  await sql(
    'ALTER TABLE t ADD note text; DROP TABLE u; CREATE TABLE u AS SELECT 7 AS id; ALTER TABLE u ADD PRIMARY KEY (id)',
  )
  await holds(later, [{ id: 7 }])
  await holds(events, [{ id: 1 }])
  await given.broker.stop()
  expect(await sql('SELECT FROM pg_replication_slots WHERE database = current_database()')).toEqual([])
})

test('each missing privilege is named with its fix, and the fixes work', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE USER ann')
  const asAnn = (options) => capture('t', { url: given.url.replace('postgres@', 'ann@'), ...options })
  await expect(capture('absent')).rejects.toThrow('There is no table "absent"')
  for (const [fix, typed] of [
    ['ALTER ROLE ann REPLICATION'],
    ['GRANT SELECT ON public.t TO <role>', 'GRANT SELECT ON public.t TO ann'],
    ['CREATE PUBLICATION NAME FOR TABLE ONLY public.t'],
  ]) {
    await expect(asAnn()).rejects.toThrow(fix)
    await sql(typed ?? fix)
  }
  await asAnn({ publication: 'name' })
  await holds(await given.events('t'), [{ id: 1 }])
  await given.client.captures.remove('c')
  expect(await sql('SELECT pubname FROM pg_publication')).toEqual([{ pubname: 'name' }])
})

test('each change is published once, through kills in a snapshot and in a transaction, and of the database', async () => {
  const ROWS = 25_000
  await sql(`CREATE TABLE t (id int PRIMARY KEY, n int, pad text);
    INSERT INTO t SELECT generate_series(1, ${ROWS}), 0, repeat('x', 200)`)
  const broker = await given.useProcess()
  const [events, news] = [await given.events('t'), await given.events('$sys.capture')]
  const killAfter = async (count) => {
    await given.client.subscribe('t', `id > ${count % ROWS}`, { since: 'start' }).then(async (subscription) => {
      for await (const { data } of subscription) if (data.n === Math.floor(count / ROWS)) break
    })
    await broker.kill()
    await broker.start()
  }
  await Promise.all([capture('t'), killAfter(1)])
  await eventually(() => expect(events.length).toBe(ROWS))
  await eventually(async () => expect(await given.client.captures.list()).toMatchObject([{ state: 'running' }]))
  await Promise.all([sql('UPDATE t SET n = 1'), killAfter(ROWS + 1)])
  await given.cluster.kill()
  await given.cluster.start()
  await sql('UPDATE t SET n = 2 WHERE id <= 1000')
  await given.cluster.stop()
  await given.cluster.start()
  await sql("INSERT INTO t VALUES (0, 3, 'last')")
  await eventually(() => expect(events.at(-1).data.pad).toBe('last'))
  expect(events.length).toBe(2 * ROWS + 1001)
  expect(new Set(events.map(({ data }) => `${data.id} ${data.n}`)).size).toBe(events.length)
  expect(news.filter(({ data }) => data.state === 'gap')).toEqual([])
})

test('it is refused where the database would take it for a synchronous replica', async () => {
  await sql(`CREATE TABLE t (id int PRIMARY KEY); ALTER DATABASE ${given.database} SET synchronous_commit = local`)
  await given.cluster.set('synchronous_standby_names', '*')
  given.later(() => given.cluster.set('synchronous_standby_names', ''))
  await expect(capture('t')).rejects.toThrow(/synchronous_standby_names, .* in place of \*/)
})

test('the wrong wal_level is refused with its fix', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY)')
  await given.hasRows('SELECT FROM pg_replication_slots WHERE active', [])
  await sql('SELECT FROM pg_replication_slots, pg_drop_replication_slot(slot_name)')
  await given.cluster.set('wal_level', 'replica')
  await given.cluster.stop()
  await given.cluster.start()
  await expect(capture('t')).rejects.toThrow('ALTER SYSTEM SET wal_level = logical')
})
