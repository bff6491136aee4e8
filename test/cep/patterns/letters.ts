import { run } from '../harness.js'

/** One row a second for each letter: `e` is the letter, and `n` its place from 0. A dot is a second with no row. */
export const rowsFrom = (letters) => [...letters].flatMap((e, n) => (e === '.' ? [] : [{ n, e, ts: n * 1000 }]))

/** Defines each of A to D that the pattern uses as a row with that letter, and X as any row. */
export function lettered(pattern, { before = '', after = '', define = {} } = {}) {
  const used = [...'ABCD'].filter((name) => new RegExp(`\\b${name}\\b`).test(pattern))
  const conditions = { ...Object.fromEntries(used.map((name) => [name, `e = '${name.toLowerCase()}'`])), ...define }
  const definitions = Object.entries(conditions).map(([name, condition]) => `${name} AS ${condition}`)
  return `SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts ${before} PATTERN (${pattern}) ${after}
    ${definitions.length > 0 ? `DEFINE ${definitions.join(', ')}` : ''})`
}

export const PATH = 'MEASURES array_agg(CLASSIFIER() || n) AS path'

export const pathsIn = (results) => results.map(({ path }) => path?.join(' ') ?? '')

/** Each match as its variables and places: 'A0 B1 B2'. */
export async function matches(pattern, letters, { skip = 'PAST LAST ROW', ...options } = {}) {
  const sql = lettered(pattern, { before: `${PATH} AFTER MATCH SKIP ${skip}`, ...options })
  return pathsIn(await run(sql, { t: rowsFrom(letters) }))
}

/** One measure's values, under ALL ROWS PER MATCH. */
export async function measured(measure, pattern, letters, options = {}) {
  const sql = lettered(pattern, { before: `MEASURES ${measure} AS m ALL ROWS PER MATCH`, ...options })
  return (await run(sql, { t: rowsFrom(letters) })).map(({ m }) => m)
}
