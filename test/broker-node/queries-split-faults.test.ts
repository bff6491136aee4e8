import { expect, test } from 'vitest'
import { expectRows, run } from '../cep/harness.js'
import { brokersOf, create, inOrder, network, storedUnder, TOTALS, totalling } from './placed.js'
import { strike } from './strike.js'

const SEEDS = Number(process.env.SPLIT_SEEDS ?? 1)
const WORKERS = ['h', 'g', 'f']

const SPLIT = {
  dips: `SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY k MEASURES A.n AS began, LAST(B.v) AS low
    PATTERN (A B+ C) DEFINE B AS v < PREV(v), C AS v > PREV(v))`,
  sums: 'SELECT k, window_start, sum(v) AS total FROM TUMBLE(t, ts, 2 SECONDS) GROUP BY k, window_start',
  highs: 'SELECT k, state, alert_id FROM t ALERT (PARTITION BY k ORDER BY ts RAISE WHEN v > 5)',
  paired: 'SELECT a.n, b.n AS next FROM t a JOIN t b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + 1 SECOND',
}
const CHAINED = {
  numbered: 'SELECT k, began, count(*) OVER (PARTITION BY k ORDER BY $time) AS nth FROM dips',
}
const PLACES = ['', 'parallelism = 2', 'parallelism = 3', 'parallelism = 5', "at = 'g'", "at = 'x'"]

test.each(Array.from({ length: SEEDS }, (_, at) => at + 1))(
  'results equal the unsplit query’s while parts move and brokers drain, crash and are cut off: seed %i',
  async (seed) => {
    const { net, at } = await network('a - h - g - b, g - f, x > f', { seed })
    const { dice } = net
    for (const { disk } of net.sites.values()) disk.commitMs = dice.pick([0, 2, 30])
    const rows = []
    const publish = async (site) => {
      rows.push({ k: `${site}${dice.between(1, 4)}`, n: rows.length, v: dice.between(1, 9), ts: net.now })
      await net[site].publish('t', rows.at(-1))
    }
    const statements = Object.entries({ ...SPLIT, ...CHAINED }).map(([name, select]) => create(name, '', select))
    await at.h.apply(statements.join(';'))
    const results = await net.a.subscribe('*', "$type <> 't'")
    for (const site of ['a', 'b']) await publish(site).then(() => net.advance(500))

    const { queries } = (await net.a.application()).client
    const rearrange = () => {
      const name = dice.pick(Object.keys(SPLIT))
      if (dice.chance(0.3)) return queries.drain(dice.pick(WORKERS), { undo: dice.chance(0.5) })
      return queries.apply(create(name, dice.pick(PLACES), SPLIT[name]))
    }
    const mends = new Map()
    const mend = async () => {
      for (const undo of mends.values()) await undo()
      mends.clear()
    }
    for (let count = 0; count < 100; count++) {
      if (dice.chance(0.4)) rearrange().catch(() => {})
      await publish(dice.pick(['a', 'b']))
      await net.advance(dice.random() * 150)
      if (dice.chance(0.1)) strike(net, mends, WORKERS, ['a h', 'b g', 'h g', 'g f', 'x f'])
      await net.advance(1 + dice.random() ** 4 * 4000)
      if (dice.chance(0.3)) await mend()
    }
    await mend()
    await net.advance(60_000)
    await net.settle()

    const names = Object.keys({ ...SPLIT, ...CHAINED })
    expect((await at.b.list()).map(({ name, state }) => [name, state])).toEqual(
      names.toSorted().map((name) => [name, 'running']),
    )
    for (const name of Object.keys(SPLIT)) {
      const info = await at.b.show(name)
      expect(info.rowsIn, JSON.stringify(info)).toBe(rows.length)
    }
    expect(results.events.filter(({ type }) => !names.includes(type)).map(({ json }) => json)).toEqual([])
    const published = (name) => results.events.filter(({ type }) => type === name).map(({ data }) => data)
    for (const [name, select] of Object.entries(SPLIT)) {
      expectRows(published(name), await run(select.replace('k MEASURES', 'k ORDER BY ts MEASURES'), { t: rows }))
    }
    const nthOf = ({ k, began }) => published('dips').filter((dip) => dip.k === k && dip.began <= began).length
    expectRows(
      published('numbered'),
      published('dips').map(({ k, began }) => ({ k, began, nth: nthOf({ k, began }) })),
    )
  },
)

/** `a` keeps the query and is drained, so that its part, and then its name, pass to `b` and `c`. */
test.each(['a', 'b', 'c'])(
  'nothing is lost or repeated if %s dies after any of its commits in a move',
  async (victim) => {
    for (let commits = 1, hasStruck = true; hasStruck; commits++) {
      const { net, at } = await network('a - o, b - o, c - o', { sites: { o: { memory: true } } })
      const { expected, feed } = totalling(net, ['p', 'q', 'r', 's', 't', 'u'])
      const results = await net.o.subscribe('q')
      await at.a.apply(create('q', 'parallelism = 2', TOTALS))
      await feed('o')
      let left = commits
      net[victim].disk.watch = () => --left === 0 && net[victim].kill()
      ;(await net.o.application()).client.queries.drain('a').catch(() => {})
      await feed('o')
      await net.advance(400)
      hasStruck = left <= 0
      net[victim].disk.watch = undefined
      if (hasStruck) await net[victim].start()
      await feed('o')
      await net.advance(6000)
      await feed('o')
      await net.advance(200)
      expect(inOrder(results.data), `after commit ${commits}`).toEqual(expected)
      expect(await at.o.drainage('a')).toEqual({ moving: [], staying: [] })
      expect(brokersOf(await at.o.show('q'))).toEqual(['b', 'c'])
      expect(await storedUnder(net, 'a')).toEqual(['queries/draining', 'queries/passed/q'])
    }
  },
)
