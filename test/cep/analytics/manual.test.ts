import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { expectRows, run } from '../harness.js'

const page = readFileSync(new URL('../../../docs/queries.md', import.meta.url), 'utf8')

function rowsOf(table) {
  const [names, , ...lines] = table
    .trim()
    .split('\n')
    .map((line) => line.split(/\s*\|\s*/).slice(1, -1))
  const typed = (cell) => (/^(-?[\d.]+|true|false|null|\[.*\])$/.test(cell) ? JSON.parse(cell) : cell)
  return lines.map((cells) => Object.fromEntries(cells.flatMap((cell, at) => (cell ? [[names[at], typed(cell)]] : []))))
}

const streams = [...page.matchAll(/^`(\w+)`\n\n((?:\|.*\n)+)/gm)]
const inputs = Object.fromEntries(streams.map(([, type, table]) => [type, rowsOf(table)]))
const examples = [...page.matchAll(/^```sql\n([^`]+)```\n\n((?:\|.*\n)+)/gm)]
const [, module] = /^```js\n(\/\/ functions.js[^`]+)```/m.exec(page)
const functions = await import(`data:text/javascript,${encodeURIComponent(module)}`)

test('every query on the page is followed by its result', () => {
  expect(examples.length).toBe(page.split('```sql').length - 1)
})

test.each(examples.map(([, sql, table]) => [sql.replaceAll('\n', ' '), sql, table]))('%s', async (_, sql, table) => {
  expectRows(await run(sql, inputs, { functions }), rowsOf(table))
})
