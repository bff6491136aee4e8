import { readFileSync } from 'node:fs'
import { parse } from 'csv-parse/sync'
import { beforeAll, describe, expect, test } from 'vitest'
import { hasShared, sharedPath } from '../shared.js'
import { covercast, eventually, type Served, serve } from './command.js'
import { newFolder, saved } from './scratch.js'

/** Grouped by stock and newest first, with CRLF and an unnamed index column. */
function generatedBars() {
  const lines = [',Date,Close,Stock']
  for (const [offset, stock] of ['AAPL', 'TSLA', 'KO'].entries()) {
    for (let day = 400; day > 0; day--) {
      const close = 300 + 40 * Math.sin(day / 25 + offset) + 9 * Math.sin(day * day)
      const date = new Date(Date.UTC(2020, 0, day)).toISOString().slice(0, 10)
      lines.push(`${lines.length - 1},${date},${close.toFixed(2)},${stock}`)
    }
  }
  return saved('bars.csv', `${lines.join('\r\n')}\r\n`)
}

const vShapes = (type) => `SELECT * FROM ${type} MATCH_RECOGNIZE (
  PARTITION BY Stock ORDER BY Date
  MEASURES A.Date AS began, LAST(B.Close) AS bottom, C.Date AS turned
  PATTERN (A B+ C) DEFINE B AS Close < PREV(Close), C AS Close > PREV(Close))`

const statusOf = (broker) => broker.use((client) => client.status())
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort()

describe('three broker processes in a line, A - B - C', () => {
  let a: Served
  let b: Served
  let c: Served

  beforeAll(async () => {
    b = await serve('--name', 'B', '--data', newFolder())
    ;[a, c] = await Promise.all(
      ['A', 'C'].map((name) => serve('--name', name, '--data', newFolder(), '--peer', b.address)),
    )
    await eventually(async () => expect((await statusOf(c)).brokers).toHaveLength(3))
  })

  /** The events that have gone from A to B, and from B to C. */
  async function crossed() {
    const { links } = await statusOf(b)
    return [links.find(({ name }) => name === 'A').eventsIn, links.find(({ name }) => name === 'C').eventsOut]
  }

  for (const { type, file, skip } of [
    { type: 'generated', file: generatedBars() },
    { type: 'real', file: sharedPath('data/stocks-daily.csv'), skip: !hasShared },
  ]) {
    const publish = (as) => a.run(['pub', as, '--file', file, '--time', 'Date'])

    test.skipIf(skip)(
      `${type} bars: C gets exactly the matching rows, in time order, and only those travel`,
      async () => {
        const expected = parse(readFileSync(file), { columns: true })
          .filter(({ Stock, Close }) => Stock === 'TSLA' && Number(Close) > 300)
          .map(({ Date: day, Close }) => [day, Number(Close)])
          .sort()
        expect(expected.length).toBeGreaterThan(100)
        const [before, subscriber] = await Promise.all([crossed(), c.sub(type, "Stock = 'TSLA' AND Close > 300")])

        expect((await publish(type)).status).toBe(0)

        await eventually(() => expect(subscriber.rows.length).toBe(expected.length))
        expect(await crossed()).toEqual(before.map((events) => events + expected.length))
        const { rows, status } = await subscriber.stop()
        expect(rows.map((row) => [row.Date, row.Close])).toEqual(expected)
        expect(status).toBe(0)
      },
    )

    test.skipIf(skip)(`${type} bars: a V-shape query at B finds what run finds in the file`, async () => {
      const [bars, dips] = [`${type}_bars`, `${type}_dips`]
      const [{ rows: expected }, applied, subscriber] = await Promise.all([
        covercast(['run', vShapes(bars), '--input', `${bars}=${file}`]),
        b.run(['query', 'apply', saved('dips.sql', `CREATE QUERY ${dips} AS ${vShapes(bars)};`)]),
        c.sub(dips),
      ])
      expect(applied).toMatchObject({ status: 0, stdout: `query ${dips} created at B\n` })
      expect(expected.length).toBeGreaterThan(100)

      await publish(bars)

      await eventually(() => expect(sorted(subscriber.rows)).toEqual(sorted(expected)))
      await subscriber.stop()
    })
  }

  test('status shows the brokers in reach and the links', async () => {
    const [{ rows }, { stdout }] = await Promise.all([c.run(['status', '--json']), c.run(['status'])])
    expect(rows).toMatchObject([{ name: 'C', links: [{ name: 'B', up: true, eventsOut: 0 }] }])
    expect(rows[0].brokers.sort()).toEqual(['A', 'B', 'C'])
    expect(stdout).toMatch(/^broker +C\n.*^B +peer .* up$/ms)
    expect(stdout).toMatch(/^A +up .* B$/m)
  })

  test("B's query is listed, paused, shown, resumed and removed from the other brokers", async () => {
    const sql = 'CREATE QUERY big AS SELECT * FROM t WHERE v > 9'
    expect((await b.run(['query', 'apply', sql, '--dry-run'])).stdout).toMatch(/^query big would be created at B\n/)
    await b.run(['query', 'apply', '-'], sql)
    await a.run(['query', 'pause', 'big'])
    const [list, shown] = await Promise.all([c.run(['query', 'ls']), c.run(['query', 'show', 'big'])])
    expect(list.stdout).toMatch(/^big +query +B +paused/m)
    expect(shown.stdout).toContain(sql)
    expect(await a.run(['query', 'resume', 'big'])).toMatchObject({ status: 0, stderr: 'big is resumed.\n' })
    expect((await c.run(['query', 'rm', 'big'])).status).toBe(0)
    expect(await a.use((client) => client.queries.list())).not.toContainEqual(expect.objectContaining({ name: 'big' }))
  })

  test('the counts of a query that is out of reach are unknown, and not zero', async () => {
    await a.run(['query', 'apply', 'CREATE QUERY far AS SELECT * FROM t'])
    await eventually(async () => expect((await c.run(['query', 'ls'])).stdout).toMatch(/^far +query +A +running/m))
    await a.stop('SIGKILL')
    await eventually(async () =>
      expect((await c.run(['query', 'ls'])).stdout).toMatch(/^far +query +A +unreachable +\? +\? +\? +\?/m),
    )
  })
})
