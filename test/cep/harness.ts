import { expect } from 'vitest'
import { userFunctions } from '../../src/cep/functions.js'
import { planScript } from '../../src/cep/plan/statement.js'
import { resultData } from '../../src/cep/results.js'
import { DELETED, makeRow } from '../../src/cep/row.js'
import { runQuery } from '../../src/cep/run.js'
import { LiveQuery } from '../../src/cep/runtime/live-query.js'
import { readTime } from '../../src/protocol/time.js'

/** All results of `runQuery`. A rejected row fails the test, unless `onReject` is given. */
export async function run(sql, inputs, options = {}) {
  const rows = []
  const rejected = []
  for await (const row of runQuery(sql, inputs, { onReject: (row) => rejected.push(row), ...options })) rows.push(row)
  expect(rejected).toEqual([])
  return rows
}

/**
 * A live query on a clock that the test moves. Stamps are milliseconds after `start`.
 * With `restoring`, it is saved, thrown away and restored after every step.
 */
export function live(sql, { start = 0, restoring = false, functions } = {}) {
  const plan = planScript(sql, userFunctions(functions)).at(-1)
  const records = new Map()
  const rows = []
  const rejected = []
  const output = {
    result: (row) => rows.push(row),
    rejected: (row, reason) => rejected.push({ data: row.data, reason }),
  }
  let lagging = new Map()
  let query = new LiveQuery(plan, output)
  let now = start
  let taken = 0
  const step = (action) => {
    action()
    query.advance(now)
    if (restoring) handle.restart()
    return handle
  }
  const handle = {
    plan,
    /** Results as rows, with their marks and `timeMs`. */
    rows,
    rejected,
    records,
    get size() {
      handle.save()
      return query.size
    },
    /** Moves the clock on. */
    at(stamp) {
      now = start + stamp
      return step(() => {})
    },
    /** `time` is the event's own `$time`; `stamp` is for the backlog of a lagging log. */
    push(type, data, { log = 'here', stamp = now - start, time = start + stamp } = {}) {
      return step(() => query.push(makeRow(data, { type, timeMs: time }, 0), start + stamp, new Set([log])))
    },
    /** Sets which logs are behind, and the stamp up to which each has been read. */
    lagging(stamps) {
      lagging = new Map(Object.entries(stamps).map(([log, stamp]) => [log, start + stamp]))
      return step(() => query.setLagging(lagging))
    },
    /** The results since the last call. */
    take() {
      const fresh = rows.slice(taken).map(resultData)
      taken = rows.length
      return fresh
    },
    /** Returns the number of bytes written. */
    save() {
      const changes = query.save()
      for (const [name, bytes] of changes) bytes ? records.set(name, bytes) : records.delete(name)
      return changes.reduce((sum, [, bytes]) => sum + (bytes?.length ?? 0), 0)
    },
    restart() {
      handle.save()
      query = new LiveQuery(plan, output)
      Array.from(query.load(records))
      query.now = now
      query.setLagging(lagging)
      return handle
    },
    finish() {
      query.finish()
      return handle
    },
  }
  return handle
}

/** Feeds rows live, each arriving at its own time, with a save and restore after every `every` rows. */
export function runRestoring(sql, inputs, { time = 'ts', every = 1, functions } = {}) {
  const events = Object.entries(inputs)
    .flatMap(([type, rows]) => rows.map((data) => ({ type, data, stamp: Math.ceil(readTime(data[time]) ?? 0) })))
    .sort((a, b) => a.stamp - b.stamp)
  const query = live(sql, { start: events[0]?.stamp ?? 0, functions })
  for (const [at, { type, data, stamp }] of events.entries()) {
    query.at(stamp - events[0].stamp).push(type, data)
    if (at % every === 0) query.restart()
  }
  query.finish()
  if (query.rejected.length > 0) throw new Error(`Rejected: ${query.rejected[0].reason}`)
  if (!query.plan.result.isTable) return query.take()
  const table = new Map(query.rows.map((row) => [row.subject, row]))
  return [...table.values()].filter((row) => !(row.marks & DELETED)).map(resultData)
}

function isClose(actual, expected) {
  if (typeof expected === 'number' && typeof actual === 'number') {
    if (Number.isInteger(expected) && Number.isInteger(actual)) return actual === expected
    return Math.abs(actual - expected) <= 1e-9 * Math.max(Math.abs(expected), 1e-3)
  }
  if (typeof expected !== 'object' || !expected || !actual) return actual === expected
  const names = Object.keys(expected)
  return Object.keys(actual).length === names.length && names.every((name) => isClose(actual[name], expected[name]))
}

/** The same rows in any order, with fractions equal to nine digits. */
export function expectRows(actual, expected) {
  const extra = [...actual]
  const missing = expected.filter((row) => {
    const at = extra.findIndex((candidate) => isClose(candidate, row))
    return at < 0 || !extra.splice(at, 1)
  })
  expect({ missing, extra }).toEqual({ missing: [], extra: [] })
}
