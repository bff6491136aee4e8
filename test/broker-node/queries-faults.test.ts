import { expect, test } from 'vitest'
import { expectRows, run } from '../cep/harness.js'
import { simulate } from '../simulator/simulation.js'
import { strike } from './strike.js'

const SEEDS = Number(process.env.QUERY_SEEDS ?? 3)
/** Long enough that no fault below makes a result partial. */
const PATIENT = "WITH (max_wait = '1h')"

/** Hosted in turn by h and g. Each site's keys are its own; `steps` mixes the sites, and `paired` events with results. */
const QUERIES = {
  kept: 'SELECT k, n, v, ts FROM t WHERE v > 1',
  dips: `SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k MEASURES A.n AS began, LAST(B.v) AS low
    PATTERN (A B+ C) DEFINE B AS v < PREV(v), C AS v > PREV(v))`,
  sums: 'SELECT k, window_start, sum(v) AS total FROM TUMBLE(t, ts, 2 SECONDS) GROUP BY k, window_start',
  steps: 'SELECT n, n - lag(n) OVER (ORDER BY ts) AS step FROM t',
  triples: 'SELECT k, sum(v) AS total, min(n) AS began FROM TUMBLE(kept, ts, 3 ROWS) GROUP BY k, window_start',
  paired: 'SELECT a.n, b.n AS next FROM t a JOIN kept b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + 1 SECOND',
  numbered: 'SELECT k, began, count(*) OVER (PARTITION BY k ORDER BY began ROWS UNBOUNDED PRECEDING) AS nth FROM dips',
}

test.each(Array.from({ length: SEEDS }, (_, at) => at + 1))(
  'chained queries publish through crashes and cuts exactly what a run over the same rows gives: seed %i',
  async (seed) => {
    const net = await simulate('a - h - g - b', { seed })
    const { dice } = net
    for (const { disk } of net.sites.values()) disk.commitMs = dice.pick([0, 2, 30])
    const rows = []
    const publish = async (site) => {
      rows.push({ k: `${site}${dice.between(1, 2)}`, n: rows.length, v: dice.between(1, 9), ts: net.now })
      await net[site].publish('t', rows.at(-1))
    }
    const statements = Object.entries(QUERIES).map(([name, sql]) => `CREATE QUERY ${name} ${PATIENT} AS ${sql}`)
    for (const [at, sql] of dice.pick([[...statements.entries()], [...statements.entries()].reverse()])) {
      await net.run((await net[at % 3 ? 'g' : 'h'].application()).client.queries.apply(sql))
    }
    const results = await net.a.subscribe('*', "$type <> 't'")
    for (const site of ['a', 'b']) await publish(site).then(() => net.advance(500))

    const mended = new Map()
    const mend = async () => {
      for (const undo of mended.values()) await undo()
      mended.clear()
    }
    for (let count = 0; count < 120; count++) {
      await publish(dice.pick(['a', 'b']))
      await net.advance(dice.random() * 10)
      if (dice.chance(0.12)) strike(net, mended, ['h', 'g'], ['a h', 'b g', 'h g'])
      await net.advance(1 + dice.random() ** 4 * 4000)
      if (dice.chance(0.15)) await mend()
    }
    await mend()
    await net.advance(30_000)
    await net.settle()

    expect(results.events.filter(({ type }) => !(type in QUERIES)).map(({ json }) => json)).toEqual([])
    for (const [at, name] of Object.keys(QUERIES).entries()) {
      const published = results.events.filter(({ type }) => type === name).map(({ data }) => data)
      expectRows(published, await run(statements.slice(0, at + 1).join(';'), { t: rows }))
    }
  },
)
