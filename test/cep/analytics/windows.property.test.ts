import fc from 'fast-check'
import { test } from 'vitest'
import { aggregatesOf, at, byKey, everyAggregate, expectAnswer, holds, iso, streams, upTo } from './twins.js'

const grouped = (window) =>
  `SELECT k, window_start, window_end, ${everyAggregate()} FROM ${window} GROUP BY k, window_start, window_end`

const result = (k, startMs, endMs, rows) => ({
  k,
  window_start: iso(startMs),
  window_end: iso(endMs),
  ...aggregatesOf(rows),
})

function hops(rows, slide, size, offset) {
  const starts = Array.from({ length: 300 }, (_, i) => at(i - 20)).filter((ms) => (ms / 1000 - offset) % slide === 0)
  return starts
    .map((startMs) => {
      const endMs = startMs + size * 1000
      return { startMs, endMs, inside: rows.filter(({ ts }) => ts >= startMs && ts < endMs) }
    })
    .filter(({ inside }) => inside.length > 0)
}

test('hopping windows of any slide, size and offset hold the rows between their bounds', () =>
  holds(streams, upTo(5), upTo(12), upTo(3, 0), (t, slide, size, offset) =>
    expectAnswer(
      grouped(`HOP(t, ts, ${slide} SECONDS, ${size} SECONDS, ${offset} SECONDS)`),
      { t },
      byKey(t).flatMap(([k, rows]) =>
        hops(rows, slide, size, offset).map(({ startMs, endMs, inside }) => result(k, startMs, endMs, inside)),
      ),
    ),
  ))

test('count windows start every so many rows, and only full ones are emitted', () =>
  holds(streams, upTo(4), upTo(6), (t, slide, size) =>
    expectAnswer(
      grouped(`HOP(t, ts, ${slide} ROWS, ${size} ROWS)`),
      { t },
      byKey(t).flatMap(([k, rows]) =>
        rows
          .map((_, i) => rows.slice(i, i + size))
          .filter((inside, i) => i % slide === 0 && inside.length === size)
          .map((inside) => result(k, inside[0].ts, inside.at(-1).ts, inside)),
      ),
    ),
  ))

test('a session ends at a gap or at its maximum length', () =>
  holds(streams, upTo(5), upTo(12), (t, gap, longest) => {
    const expected = byKey(t).flatMap(([k, rows]) => {
      const sessions = []
      for (const row of rows) {
        const open = sessions.at(-1)
        if (open && row.ts - open.at(-1).ts < gap * 1000 && row.ts - open[0].ts < longest * 1000) open.push(row)
        else sessions.push([row])
      }
      return sessions.map((inside) => result(k, inside[0].ts, inside.at(-1).ts, inside))
    })
    return expectAnswer(grouped(`SESSION(t, ts, ${gap} SECONDS, ${longest} SECONDS)`), { t }, expected)
  }))

test('a sliding frame holds the rows that the standard says', () =>
  holds(streams, fc.constantFrom('ROWS', 'RANGE'), fc.constantFrom(0, 1, 2, 5, Infinity), (t, unit, back) => {
    const edge = back === Infinity ? 'UNBOUNDED' : unit === 'ROWS' ? back : `${back} SECONDS`
    const frameOf = (rows, i) =>
      unit === 'ROWS'
        ? rows.slice(Math.max(i - back, 0), i + 1)
        : rows.filter(({ ts }) => ts <= rows[i].ts && ts >= rows[i].ts - back * 1000)
    return expectAnswer(
      `SELECT n, ${everyAggregate(`OVER (PARTITION BY k ORDER BY ts ${unit} ${edge} PRECEDING)`)} FROM t`,
      { t },
      byKey(t).flatMap(([, rows]) => rows.map(({ n }, i) => ({ n, ...aggregatesOf(frameOf(rows, i)) }))),
    )
  }))

test('lag counts back over all rows, or over those with a value, under two different partitions', () =>
  holds(streams, upTo(3), (t, back) => {
    const lagged = (rows) => rows.at(-back)?.v ?? null
    return expectAnswer(
      `SELECT n, lag(v, ${back}) OVER (ORDER BY ts) AS any_key,
         lag(v, ${back}) IGNORE NULLS OVER (PARTITION BY k ORDER BY ts) AS own_key FROM t`,
      { t },
      t.map(({ n, k }) => ({
        n,
        any_key: lagged(t.slice(0, n)),
        own_key: lagged(t.slice(0, n).filter((row) => row.k === k && row.v !== null)),
      })),
    )
  }))

test('the top rows of each window are those of a full sort', () =>
  holds(streams, upTo(4), upTo(9), upTo(3), (t, slide, size, limit) =>
    expectAnswer(
      `SELECT window_start, n FROM HOP(t, ts, ${slide} SECONDS, ${size} SECONDS) ORDER BY v DESC, n LIMIT ${limit}`,
      { t },
      hops(t, slide, size, 0).flatMap(({ startMs, inside }) =>
        inside
          .toSorted((a, b) => (b.v ?? -99) - (a.v ?? -99))
          .slice(0, limit)
          .map(({ n }) => ({ window_start: iso(startMs), n })),
      ),
    ),
  ))

test('de-duplication drops what comes too soon after a row that it passed', () =>
  holds(streams, upTo(6), (t, seconds) => {
    const passed = []
    for (const row of t) {
      if (!passed.some(({ k, v, ts }) => k === row.k && v === row.v && row.ts - ts < seconds * 1000)) passed.push(row)
    }
    return expectAnswer(`SELECT * FROM DEDUPLICATE(t, ts, ${seconds} SECONDS, k, v)`, { t }, passed)
  }))
