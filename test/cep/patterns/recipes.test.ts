import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { run, runRestoring } from '../harness.js'

const page = readFileSync(new URL('../../../docs/patterns.md', import.meta.url), 'utf8')
const recipes = page
  .split(/^## /m)
  .find((section) => section.startsWith('Recipes'))
  .split(/^### /m)
  .slice(1)

const cellsOf = (line) =>
  line
    .slice(2, -2)
    .split(' | ')
    .map((cell) => cell.trim())
const cellValue = (cell) => (/^([\d.]+|true|false|null|\[.*\])$/.test(cell) ? JSON.parse(cell) : cell)

/** A table's first heading starts with its type, as in `ticks: symbol`. */
function readTable(table) {
  const [heading, , ...lines] = table.trim().split('\n')
  const [type, columns] = heading.split(': ')
  const names = cellsOf(`| ${columns}`)
  const rowOf = (line) => Object.fromEntries(cellsOf(line).map((cell, place) => [names[place], cellValue(cell)]))
  return [type.slice(2), lines.map(rowOf)]
}

test.each(recipes.map((recipe) => [recipe.split('\n', 1)[0], recipe]))('%s', async (_, recipe) => {
  const [, sql] = recipe.match(/```sql\n(.*?)```/s)
  const { result, ...inputs } = Object.fromEntries(recipe.match(/(^\|.*\n)+/gm).map(readTable))
  expect(await run(sql, inputs)).toEqual(result)
  expect(await runRestoring(sql, inputs)).toEqual(result)
})
