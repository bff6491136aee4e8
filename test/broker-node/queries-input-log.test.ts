import { expect, test } from 'vitest'
import { CopiedEvents } from '../../src/broker-node/queries/inputs/copied-events.js'
import { InputLog } from '../../src/broker-node/queries/inputs/input-log.js'
import { Merge } from '../../src/broker-node/queries/inputs/merge.js'
import { Block } from '../../src/protocol/block.js'
import { recordOf } from '../../src/protocol/record.js'

const COUNT = 600

function blockAfter(after) {
  const positions = Array.from({ length: COUNT }, (_, at) => after + at + 1)
  const block = Block.of(
    positions.map((n) => (n % 2 ? 'odd' : 'even')),
    positions.map((n) => recordOf(JSON.stringify({ n, é: [n] }), n % 3 ? undefined : { subject: `s${n}` })),
  )
  block.positions.splice(0, COUNT, ...positions)
  block.stamps.fill(after)
  return block
}

test('a few events of each block are copied, and are read back in order among those left in their blocks', () => {
  const log = new InputLog('a', {})
  const expected = []
  for (let after = 0; after < 100 * COUNT; after += COUNT) {
    const picks = after === 50 * COUNT ? [...Array(100).keys()] : [1, 2, 598]
    log.add({ epoch: 'e', after, to: after + COUNT }, blockAfter(after), picks)
    expected.push(...picks.map((at) => [after + at + 1, after]))
  }
  expect(log.deliveries.first).toBeInstanceOf(CopiedEvents)
  for (const [n, stamp] of expected) {
    expect(log.nextStamp).toBe(stamp)
    expect(log.place?.position ?? 0).toBeLessThan(n)
    expect(log.deliveries.first.take('a')).toEqual({
      ...{ data: { n, é: [n] }, marks: 0, timeMs: stamp, source: 'a', id: n },
      type: n % 2 ? 'odd' : 'even',
      subject: n % 3 ? undefined : `s${n}`,
    })
    log.dropRead()
    expect(log.place.position).toBeGreaterThanOrEqual(n)
  }
  expect(log.place).toEqual({ epoch: 'e', position: 100 * COUNT })
  expect(log.deliveries.length).toBe(0)
})

test("each of a query's results is read knowing which logs lagged for it, though all have one stamp", () => {
  const laggings = [undefined, [['site', 5]], [['site', 7]], undefined]
  const block = Block.of(
    laggings.map(() => 'kept'),
    laggings.map((lagging) => recordOf('{}', { cause: { stamp: 100, lagging } })),
  )
  const log = new InputLog('hub', { results: 'kept' })
  log.add({ epoch: 'e', after: 0, to: 4 }, block, [0, 1, 2, 3])
  const seen = []
  const query = { now: 100, nextDue: Infinity, advance: () => true, setLagging() {} }
  const merge = new Merge(query, new Map(), { monotonic: () => 0 }, () => false)
  query.push = () => seen.push([...merge.lagging.values()])
  merge.run([log], 100, Infinity)
  expect(seen).toEqual([[], [5], [7], []])
})
