import { readFileSync } from 'node:fs'
import { parse } from 'csv-parse/sync'
import { describe, expect, test } from 'vitest'
import { parseJson } from '../../src/protocol/json.js'
import { hasShared, sharedCases, sharedPath } from '../shared.js'
import { expectRows, run, runRestoring } from './harness.js'

const TIME_COLUMNS = ['ts', 'Date', 'timestamp', 'reported_at', '_timestamp']

function readRows({ file, columns }) {
  const text = readFileSync(sharedPath(`data/${file}`), 'utf8')
  if (!file.endsWith('.csv')) return text.trim().split('\n').map(parseJson)
  const typed = (cell) => (cell === '' ? null : /^-?(0|[1-9]\d*)(\.\d+)?$/.test(cell) ? Number(cell) : cell)
  const lines = parse(text)
  const names = columns?.split(',') ?? lines.shift()
  return lines.map((cells) => Object.fromEntries(names.map((name, at) => [name, typed(cells[at])])))
}

describe.skipIf(!hasShared)('answer keys', () => {
  for (const { id, tags, query, events, inputs = { events }, expected, error } of [
    ...sharedCases('patterns'),
    ...sharedCases('streams'),
  ]) {
    test(`${id} ${tags.join(' ')}: as a table`, async () => {
      if (error) await expect(run(query, inputs)).rejects.toMatchObject({ code: 'query_run' })
      else expectRows(await run(query, inputs), expected)
    })

    test(`${id} ${tags.join(' ')}: live, restored after every row`, () => {
      if (error) expect(() => runRestoring(query, inputs)).toThrow('Rejected')
      else expectRows(runRestoring(query, inputs), expected)
    })
  }

  for (const { id, query, inputs: files, expected } of sharedCases('jobs')) {
    test(`job ${id}: as a table, and live with restores`, { timeout: 30_000 }, async () => {
      const inputs = Object.fromEntries(Object.entries(files).map(([type, file]) => [type, readRows(file)]))
      expectRows(await run(query, inputs), expected)
      const [rows] = Object.values(inputs)
      const time = TIME_COLUMNS.find((name) => name in rows[0])
      expectRows(runRestoring(query, inputs, { time, every: 499 }), expected)
    })
  }
})
