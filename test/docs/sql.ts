import { expect } from 'vitest'
import { explainQuery } from '../../src/cep/explain.js'
import { expectRows, run, runRestoring } from '../cep/harness.js'

const typed = (cell) => (/^(-?[\d.]+|true|false|null|\[.*\])$/.test(cell) ? JSON.parse(cell) : cell)

/** The first heading may start with the rows' type, as in `ticks: symbol`. Without one, they are results. */
function readTable(table) {
  const [, type = 'result', rest] = /^\| (?:(\w+): )?(.*)/s.exec(table.trim())
  const [names, , ...lines] = `| ${rest}`.split('\n').map((line) => line.split(/\s*\|\s*/).slice(1, -1))
  const rowOf = (cells) => Object.fromEntries(cells.flatMap((cell, at) => (cell ? [[names[at], typed(cell)]] : [])))
  return [type, lines.map(rowOf)]
}

/** Compiles a block, and runs it if its results are shown: over the tables beside it, or else the page's streams. */
export async function checkSql({ text, tables }, page) {
  const module = page.blocks.find(({ file }) => file === 'functions.mjs')
  const functions = module && (await import(`data:text/javascript,${encodeURIComponent(module.text)}`))
  expect(explainQuery(text, { functions })).toContain('Subscribes to')
  const read = tables.map(readTable)
  const { result, ...own } = Object.fromEntries(read.toReversed())
  if (Object.keys(own).length > 0) {
    expect(await run(text, own)).toEqual(result)
    expect(await runRestoring(text, own)).toEqual(result)
    return
  }
  const streams = [...page.text.matchAll(/^`(\w+)`\n\n((?:\|.*\n)+)/gm)]
  if (streams.length === 0) return
  const inputs = Object.fromEntries(streams.map(([, type, table]) => [type, readTable(table)[1]]))
  expectRows(await run(text, inputs, { functions }), result)
}
