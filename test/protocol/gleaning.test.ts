import { expect, test, vi } from 'vitest'
import { Block } from '../../src/protocol/block.js'
import { Gleaner, WantedFields } from '../../src/protocol/gleaning.js'
import { joinBlocks } from '../../src/storage/batch.js'

const COUNT = 40
const eventAt = (at: number) => ({ price: at, venue: `v${at}`, size: 2 * at })

/** Two types in turn, of which the second has its fields in another order. */
function checked(gleaner: Gleaner, firstPosition = 1): Block {
  const events = Array.from({ length: COUNT }, (_, at) => eventAt(at))
  const block = Block.of(
    events.map((_, at) => (at % 2 ? 'quotes' : 'trades')),
    events.map((event, at) => JSON.stringify(event, at % 2 ? ['size', 'venue', 'price'] : undefined)),
  )
  for (let at = 0; at < COUNT; at++) {
    gleaner.read(block, at, block.json(at))
    block.positions[at] = firstPosition + at
  }
  return block
}

function readAll(fields: WantedFields, block: Block) {
  const reads = vi.spyOn(block, 'json')
  const values = block.starts.map((_, at) => fields.of(block, at))
  return { values, reads: reads.mock.calls.length }
}

test('fields that were wanted of one block come with the next, for every reader', () => {
  const gleaner = new Gleaner()
  const [prices, venues] = [new WantedFields(['price']), new WantedFields(['venue'])]
  for (const reads of [COUNT, 0]) {
    const block = checked(gleaner)
    expect(readAll(prices, block)).toMatchObject({ reads, values: block.starts.map((_, at) => ({ price: at })) })
    vi.restoreAllMocks()
    expect(readAll(venues, block)).toMatchObject({ reads, values: block.starts.map((_, at) => ({ venue: `v${at}` })) })
  }
})

test('a reader of the whole data is never given only some fields', () => {
  const gleaner = new Gleaner()
  readAll(new WantedFields(['price']), checked(gleaner))
  const whole = new WantedFields(undefined)
  const values = Array.from({ length: COUNT }, (_, at) => eventAt(at))
  expect(readAll(whole, checked(gleaner))).toEqual({ values, reads: COUNT })
  expect(readAll(whole, checked(gleaner))).toEqual({ values, reads: 0 })
})

test('blocks that were read in different ways keep their own fields when joined', () => {
  const gleaner = new Gleaner()
  const sizes = new WantedFields(['size'])
  readAll(sizes, checked(gleaner))
  const first = checked(gleaner)
  gleaner.forget()
  const joined = joinBlocks([first, checked(gleaner, COUNT + 1)])
  const values = joined.starts.map((_, at) => ({ size: 2 * (at % COUNT) }))
  expect(readAll(sizes, joined)).toMatchObject({ values, reads: COUNT })
})
