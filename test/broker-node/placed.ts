import { simulate } from '../simulator/simulation.js'

/** Long enough that no fault in these tests makes a result partial. */
export const create = (name, options, select) =>
  `CREATE QUERY ${name} WITH (${[options, "max_wait = '1h'"].filter(Boolean).join(', ')}) AS ${select}`

/** Each key's running total, which any lost or repeated event, or lost state, would put out for good. */
export const TOTALS = 'SELECT k, n, sum(v) OVER (PARTITION BY k ROWS UNBOUNDED PRECEDING) AS total FROM t'

/** A simulated network, and the query commands of each of its brokers. */
export async function network(topology, options) {
  const net = await simulate(topology, options)
  const at = {}
  for (const [name, site] of net.sites) {
    const { queries } = (await site.application()).client
    const verbs = Object.entries(queries).map(([verb, act]) => [verb, (...args) => net.run(act(...args))])
    at[name] = Object.fromEntries(verbs)
  }
  return { net, at }
}

/** Publishes to `t`, and works out what `TOTALS` should give. */
export function totalling(net, keys = Array.from({ length: 30 }, (_, at) => `k${at}`)) {
  const expected = []
  const totals = new Map()
  const feed = async (site) => {
    const rows = keys.map((k, at) => ({ k, n: expected.length + at, v: net.dice.between(1, 9) }))
    for (const { k, n, v } of rows) expected.push({ k, n, total: totals.set(k, (totals.get(k) ?? 0) + v).get(k) })
    await net[site].publishAll('t', rows)
    await net.advance(20)
  }
  return { expected, feed }
}

export const inOrder = (rows) => rows.toSorted((a, b) => a.n - b.n)

export const brokersOf = ({ parts }) => parts.map(({ broker }) => broker).sort()

export async function storedUnder(net, site, prefix = 'queries/') {
  const keys = []
  for await (const [key] of net[site].disk.contents.scan(prefix)) keys.push(key)
  return keys
}
