// Every operator through runQuery, over rows in memory, with few keys and with many. Each key has a row a second.
import { runQuery } from 'covercast'
import { seeded } from '../harness/data.js'
import { checkCount, reportTiming } from '../harness/report.js'
import { size } from '../harness/size.js'
import { time } from '../harness/timing.js'

const events = size(2_000_000)
const START_MS = Date.UTC(2024, 0, 1)

const grouped = (aggregates: string, window: string) =>
  `SELECT k, ${aggregates} FROM ${window} GROUP BY k, window_start`
const sliding = (call: string, frame = '') => `SELECT ${call} OVER (PARTITION BY k ORDER BY ts ${frame}) AS x FROM t`
const minutes = 'TUMBLE(t, ts, 1 MINUTE)'
const latest = 'CREATE TABLE latest KEY (k) AS SELECT * FROM t;'
const eachMinute = (seconds: number, keys: number) => Math.ceil(seconds / 60) * keys
const eachRow = () => events
const eachKey = (_seconds: number, keys: number) => keys

/** Each with the number of results that it must give. */
const operators: [string, string, (seconds: number, keys: number) => number][] = [
  ['Tumbling', grouped('sum(v), max(v), last(v)', minutes), eachMinute],
  [
    'Hopping, overlap 3',
    grouped('sum(v), max(v)', 'HOP(t, ts, 1 MINUTE, 3 MINUTES)'),
    (seconds, keys) => eachMinute(seconds, keys) + 2 * keys,
  ],
  ['Session', grouped('sum(v), max(v)', 'SESSION(t, ts, 5 SECONDS, 1 MINUTE)'), eachMinute],
  ['Count window', grouped('sum(v), max(v)', 'TUMBLE(t, ts, 2 ROWS)'), () => events / 2],
  ['Top 10', `${grouped('sum(v)', minutes)} ORDER BY 2 DESC LIMIT 10`, (seconds) => eachMinute(seconds, 10)],
  ['Distinct count', grouped('count(DISTINCT v)', minutes), eachMinute],
  ['approx_distinct', grouped('approx_distinct(v)', minutes), eachMinute],
  ['approx_percentile', grouped('approx_percentile(v, 0.9)', minutes), eachMinute],
  ['OVER 10 rows', sliding('stddev(v)', 'ROWS 9 PRECEDING'), eachRow],
  ['OVER 10,000 rows', sliding('stddev(v)', 'ROWS 9999 PRECEDING'), eachRow],
  ['OVER a minute', sliding('max(v)', 'RANGE 1 MINUTE PRECEDING'), eachRow],
  ['lag', sliding('lag(v)'), eachRow],
  ['seen_before', sliding('seen_before(v)'), eachRow],
  ['De-duplication', 'SELECT v FROM DEDUPLICATE(t, ts, 1 MINUTE, k)', eachMinute],
  [
    'Left join in time',
    'SELECT b.v FROM t a LEFT JOIN t b ON a.k = b.k AND b.ts > a.ts AND b.ts <= a.ts + 1 SECOND',
    eachRow,
  ],
  ['As-of join', 'SELECT b.v FROM t a ASOF JOIN t b ON a.k = b.k AND a.ts >= b.ts', eachRow],
  ['Latest row', latest, eachKey],
  ['Running GROUP BY', 'SELECT k, count(*), avg(v) FROM t GROUP BY k', eachKey],
  ['Stream with table', `${latest} SELECT t.v - l.v FROM t JOIN latest l ON t.k = l.k`, eachRow],
  ['Table with table', `${latest} SELECT a.v - b.v FROM latest a JOIN latest b ON a.k = b.k`, eachKey],
]

const only = new RegExp(process.env.BENCH_ONLY ?? '', 'i')
for (const keys of [100, events / 2]) {
  const random = seeded(3)
  const names = Array.from({ length: keys }, (_, key) => `device-${key}`)
  const t = Array.from({ length: events }, (_, n) => ({
    ts: START_MS + Math.floor((n * 1000) / keys),
    k: names[n % keys],
    v: Math.round(random() * 10_000) / 100,
  }))
  console.log(`  ${keys.toLocaleString('en')} keys`)
  for (const [name, sql, expected] of operators.filter(([name]) => only.test(name))) {
    let results = 0
    const timing = await time(name, events, async () => {
      for await (const _ of runQuery(sql, { t })) results++
    })
    checkCount(`${name}: results`, results, expected(events / keys, keys))
    reportTiming(timing)
  }
}
