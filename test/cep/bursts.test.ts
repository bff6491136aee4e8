import { expect, test } from 'vitest'
import { userFunctions } from '../../src/cep/functions.js'
import { planScript } from '../../src/cep/plan/statement.js'
import { makeRow } from '../../src/cep/row.js'
import { LiveQuery } from '../../src/cep/runtime/live-query.js'

const ROWS = 1000
const SQL = `CREATE QUERY q WITH (lateness = '1m') AS
  SELECT * FROM t MATCH_RECOGNIZE (ORDER BY ts MEASURES A.v AS v PATTERN (A))`

/** A query with one key whose rows all wait for its clock. */
function waiting(timeOf) {
  const plan = planScript(SQL, userFunctions()).at(-1)
  const records = new Map()
  const results = []
  const output = { result: ({ data }) => results.push(data.v), rejected: expect.unreachable }
  const burst = {
    results,
    query: new LiveQuery(plan, output),
    push: (data) => burst.query.push(makeRow(data, { type: 't', timeMs: 0 }, 0), 0, new Set(['here'])),
    /** Returns the number of times that loading gave way. */
    restart() {
      for (const [name, bytes] of burst.query.save()) bytes ? records.set(name, bytes) : records.delete(name)
      burst.query = new LiveQuery(plan, output)
      return Array.from(burst.query.load(records)).length
    },
  }
  for (let v = 0; v < ROWS; v++) burst.push({ ts: timeOf(v), v, pad: `${v}`.repeat(20) })
  return burst
}

test.each([
  { rows: 'of one time, freed by silence,', timeOf: () => 0, stamp: 60_000 },
  { rows: 'of one time, freed by a later row,', timeOf: () => 0, later: { ts: 90_000 } },
  { rows: 'of many times, freed by a later row,', timeOf: (v) => v, later: { ts: 90_000 } },
])('rows $rows are read a few at a time, and each once through restarts', ({ timeOf, later, stamp = 0 }) => {
  const burst = waiting(timeOf)
  burst.restart()
  if (later) burst.push(later)
  expect(burst.results.length).toBeLessThanOrEqual(16)
  for (let isDone = false; !isDone; ) {
    burst.restart()
    const before = burst.results.length
    isDone = burst.query.advance(stamp, 100)
    expect(burst.results.length - before).toBeLessThan(120)
  }
  expect(burst.results).toEqual([...Array(ROWS).keys()])
})

test("one key's long journal is replayed in parts", () => {
  const burst = waiting(() => 0)
  burst.restart()
  burst.push({ ts: 90_000 })
  burst.query.advance(0)
  expect(burst.restart()).toBeGreaterThan(10)
})
