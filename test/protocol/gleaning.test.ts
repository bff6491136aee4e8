import { expect, test, vi } from 'vitest'
import { recordFault } from '../../src/broker-node/publishing/checks.js'
import { Block } from '../../src/protocol/block.js'
import { Gleaner, WantedFields } from '../../src/protocol/quick-json/gleaning.js'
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

test.each(['town', 'città'])(
  'text that is not ASCII is checked, and its field "%s" is read as it was written',
  (name) => {
    const gleaner = new Gleaner()
    const wanted = new WantedFields([name])
    const towns = Array.from({ length: COUNT }, (_, at) => ['Zürich', '東京'.repeat(at), ['é', at], 'Oslo'][at % 4])
    const records = towns.map((town) => `\x01{"subject":"ü"}\x01${JSON.stringify({ note: '😀', [name]: town })}`)
    const blockOf = (texts) => Block.of(Array(texts.length).fill('news'), texts)
    const faultsIn = (block) => block.starts.flatMap((_, at) => (recordFault(block, at, gleaner) ? at : []))
    for (let round = 0; round < 3; round++) {
      const block = blockOf(records)
      const decodes = vi.spyOn(block, 'json')
      expect(faultsIn(block)).toEqual([])
      // The lists are of a shape that it has not learnt.
      if (round === 2) expect(decodes).toHaveBeenCalledTimes(name === 'town' ? COUNT / 4 : COUNT)
      expect(readAll(wanted, block).values).toMatchObject(towns.map((town) => ({ [name]: town })))
    }
    expect(faultsIn(blockOf([records[0], '{"note":é}', `{"note":${'['.repeat(300)}"é"${']'.repeat(300)}}`]))).toEqual([
      1, 2,
    ])
    const damaged = blockOf(records)
    damaged.payload[damaged.payload.indexOf('😀')] = 0xff
    expect(faultsIn(damaged)).toEqual([0])
  },
)
