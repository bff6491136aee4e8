import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { openEmbeddedStore } from '../../src/storage/embedded-store.js'
import { MemoryStore } from '../../src/storage/memory-store.js'
import { PackedTable } from '../../src/storage/packed-table.js'
import { range, scratchFolder } from './fixtures.js'
import { storeContract } from './store-contract.js'

describe('the memory store', () => storeContract(async () => new MemoryStore()))
describe('the embedded store', () => storeContract(() => openEmbeddedStore(scratchFolder())))

test('a packed table behaves as a sorted map', () => {
  const step = fc.tuple(fc.nat(2), fc.nat(400), fc.nat(300), fc.constantFrom(undefined, 0, 9, 700, 70_000))
  fc.assert(
    fc.property(fc.array(step, { maxLength: 25, size: 'max' }), (steps) => {
      const table = new PackedTable()
      const model = new Map()
      for (const [major, first, count, size] of steps) {
        for (const minor of range(first, first + (size > 1000 ? count % 3 : count))) {
          const value = size === undefined ? undefined : Buffer.alloc(size, first + minor)
          if (value) table.put(major, minor, value)
          else table.remove(major, minor)
          model.set(major * 1000 + minor, value)
        }
      }
      const expected = [...model.keys()].filter((key) => model.get(key) && key >= 200).sort((a, b) => a - b)
      const keys = [...table.keys(0, 200)]
      expect(keys.map(([major, minor]) => major * 1000 + minor)).toEqual(expected)
      expect(keys.every(([major, minor]) => table.get(major, minor).equals(model.get(major * 1000 + minor)))).toBe(true)
    }),
    { seed: 1, numRuns: 60 },
  )
})
