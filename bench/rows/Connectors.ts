// A capture's snapshot and stream, and a sink, against PostgreSQL's own tools; and the time from a change to its event.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from 'covercast'
import pg from 'pg'
import { runToEnd, scratchFolder, serve } from '../harness/processes.js'
import { checkCount } from '../harness/report.js'
import { size } from '../harness/size.js'
import { type Timing, timeProcesses } from '../harness/timing.js'
import { type Cluster, startPostgres } from '../peers/postgres.js'

const rows = size(500_000, 100_000)
const ROWS_PER_TRANSACTION = 100
const COLUMNS = 'id bigint, symbol text, price numeric, size int, at timestamptz, venue text, note text'
const format = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 }).format

const cluster = await startPostgres()
if (cluster) await measure(cluster).finally(() => cluster.remove())

function compare(what: string, ours: Timing, peer: Timing): void {
  const rate = ({ events, wallMs }: Timing) => `${format((1000 * events) / wallMs)}/s`
  const cpu = `${format((1000 * ours.cpuMs) / ours.events)} µs of the broker's CPU each`
  console.log(
    `  ${what}: ${format((ours.events / ours.wallMs) * (peer.wallMs / peer.events))}× ${peer.name} (${rate(ours)} against ${rate(peer)}; ${cpu})`,
  )
}

async function measure(cluster: Cluster): Promise<void> {
  const url = cluster.url()
  const folder = scratchFolder()
  const flags = ['--name', 'a', '--data', join(folder, 'data')]
  let broker = await serve(...flags)
  let client = await connect(broker.address)
  const timed = (name: string, work: () => Promise<unknown>) => timeProcesses(name, rows, { broker }, work)
  const psql = (command: string) => runToEnd(cluster.program('psql'), [url, '-c', command])
  const until = async (isDone: () => Promise<boolean>) => {
    while (!(await isDone())) await sleep(20)
  }
  const published = () => until(async () => (await client.captures.list())[0]!.published === rows)
  const countOf = async (table: string) => Number((await cluster.query(`SELECT count(*) FROM ${table}`))[0]!.count)

  await cluster.query(`CREATE TABLE trades (${COLUMNS}, PRIMARY KEY (id));
    INSERT INTO trades SELECT n, 'S' || n % 100, n % 50000 / 100.0, n % 1000, now() + n * interval '1 ms', 'XNYS', md5(n::text)
    FROM generate_series(1, ${rows}) n`)
  const file = join(folder, 'trades')
  const dump = await timed('COPY of JSON to a file', () =>
    psql(`\\copy (SELECT to_json(trades) FROM trades) TO ${file}`),
  )
  const snapshot = await timed('Snapshot', async () => {
    await client.captures.add({ name: 'c', url, tables: 'trades' })
    await published()
  })
  compare('Snapshot', snapshot, dump)

  await psql(`\\copy trades TO ${file}`)
  for (const [table, key] of [['appended'], ['keyed', 'id']] as const) {
    const definition = `(${COLUMNS}${key ? `, PRIMARY KEY (${key})` : ''})`
    await cluster.query(`CREATE TABLE ${table} ${definition}; CREATE TABLE ${table}_copy ${definition}; CHECKPOINT`)
    const load = await timed('COPY from a file', () => psql(`\\copy ${table}_copy FROM ${file}`))
    const sink = await timed('Sink', async () => {
      await client.sinks.add({ name: table, url, table, types: 'trades', since: 'start', key })
      await until(
        async () => (await cluster.query(`SELECT FROM covercast_sinks WHERE cursor LIKE '%:${rows}'`)).length > 0,
      )
    })
    checkCount('rows written', await countOf(table), rows)
    await client.sinks.remove(table)
    compare(key ? 'Sink with a key' : 'Sink', sink, load)
  }

  await client.close()
  await broker.stop()
  await cluster.query("SELECT pg_create_logical_replication_slot('peer', 'test_decoding')")
  await cluster.query(`DO $$ BEGIN FOR n IN 0..${rows / ROWS_PER_TRANSACTION - 1} LOOP
    SET LOCAL synchronous_commit = off;
    UPDATE trades SET size = size + 1 WHERE id > n * ${ROWS_PER_TRANSACTION} AND id <= (n + 1) * ${ROWS_PER_TRANSACTION};
    COMMIT; END LOOP; END $$`)
  const end = (await cluster.query('SELECT pg_switch_wal() AS lsn'))[0]!.lsn
  broker = await serve(...flags)
  client = await connect(broker.address)
  const ahead = (await client.captures.list())[0]!.published!
  const stream = await timed('Stream', published)
  const receive = ['-d', url, '-S', 'peer', '--start', `--endpos=${end}`, '-f', `${file}.changes`]
  const received = await timed('pg_recvlogical', () => runToEnd(cluster.program('pg_recvlogical'), receive))
  checkCount('changes received', readFileSync(`${file}.changes`, 'latin1').split(': UPDATE: ').length - 1, rows)
  compare('Stream', { ...stream, events: rows - ahead }, received)

  const database = new pg.Client(url)
  await database.connect()
  const events = (await client.subscribe('trades'))[Symbol.asyncIterator]()
  const [commitsMs, eventsMs]: [number[], number[]] = [[], []]
  for (let id = 1; id <= size(2000, 500); id++) {
    const startMs = performance.now()
    await database.query('UPDATE trades SET size = 0 WHERE id = $1', [id])
    commitsMs.push(performance.now() - startMs)
    checkCount('the row changed', Number((await events.next()).value.subject), id)
    eventsMs.push(performance.now() - startMs)
  }
  const spread = (all: number[]) =>
    [50, 99]
      .map((rank) => `p${rank} ${format(all.sort((a, b) => a - b)[Math.floor((all.length * rank) / 100)]!)} ms`)
      .join(', ')
  console.log(`  From sending an UPDATE to its event: ${spread(eventsMs)}. The UPDATE alone: ${spread(commitsMs)}`)
  await Promise.all([database.end(), client.close()])
  await broker.stop()
}
