import fc from 'fast-check'
import { expect, test } from 'vitest'
import { resultRow } from '../../src/cep/row.js'
import { WholeSort } from '../../src/cep/runtime/whole-sort.js'
import { fileShelf } from '../../src/cli/scratch/shelf.js'

test('rows that do not fit in memory come back from the shelf in time order, ties as they came', () => {
  const onDisk = fileShelf()
  let shelved = 0
  const shelve = (bytes) => {
    shelved++
    return onDisk(bytes)
  }
  fc.assert(
    fc.property(fc.array(fc.nat(20), { maxLength: 600, size: 'max' }), (times) => {
      const rows = times.map((timeMs, at) => ({ row: resultRow({ at, id: 2n ** 70n }, timeMs), timeMs }))
      const sort = new WholeSort(shelve, 20_000)
      for (const row of rows) sort.add(row)
      expect([...sort.sorted()].flat()).toEqual(rows.toSorted((a, b) => a.timeMs - b.timeMs))
    }),
    { seed: 1, numRuns: 10 },
  )
  expect(shelved).toBeGreaterThan(0)
})
