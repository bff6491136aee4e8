import fc from 'fast-check'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { Block } from '../../src/protocol/block.js'
import { MalformedFrameError } from '../../src/protocol/bytes.js'
import { decodeFrame, packFrame } from '../../src/protocol/frame.js'
import { linkHeaderSchema } from '../../src/protocol/link-messages.js'
import { recordOf } from '../../src/protocol/record.js'

const SEEDED = { seed: 7, numRuns: 2000 }

const frames = fc
  .array(
    fc.tuple(fc.constantFrom('a', 'b', 'é'), fc.json({ maxDepth: 1 }), fc.option(fc.string(), { nil: undefined })),
    { maxLength: 8 },
  )
  .chain((events) => {
    const picks = fc.subarray([...events.keys()])
    return fc.tuple(fc.constant(events), fc.array(picks, { minLength: 1, maxLength: 3 }))
  })
  .map(([events, selections]) => {
    const records = events.map(([, json, subject]) => recordOf(json, subject === undefined ? undefined : { subject }))
    const block = Block.of(
      events.map(([type]) => type),
      records,
    )
    const header = { kind: 'routed', from: 'a', hops: 0, to: selections.map(() => ['b', 1, 1]), message: {} }
    return { events, selections, bytes: packFrame(header, block, selections).bytes }
  })

test('each recipient of a frame gets exactly its events, byte for byte', () => {
  const property = fc.property(frames, ({ events, selections, bytes }) => {
    const { block, picksOf } = decodeFrame(bytes, linkHeaderSchema)
    const read = (at) => [block.types[at], block.json(at), block.attributes(at)?.subject]
    expect(selections.map((_, index) => picksOf(index).map(read))).toEqual(
      selections.map((picks) => picks.map((at) => events[at])),
    )
  })
  fc.assert(property, { ...SEEDED, numRuns: 300 })
})

test('a damaged frame is refused as malformed, or holds no more than its own bytes', () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 1, 2, 127, 128, 255)), { minLength: 1, maxLength: 6 })
  const property = fc.property(frames, damage, fc.nat(20), ({ bytes, selections }, changes, cut) => {
    const damaged = Buffer.from(bytes.subarray(0, bytes.length - (cut > 15 ? cut : 0)))
    for (const [at, value] of changes) damaged[damaged.length - 1 - (at % damaged.length)] = value
    try {
      const { block, picksOf } = decodeFrame(damaged, z.unknown())
      expect(block.recordBytes()).toBeLessThanOrEqual(damaged.length)
      for (const index of selections.keys()) expect(picksOf(index).every((at) => at < block.count)).toBe(true)
    } catch (error) {
      expect(error).toBeInstanceOf(MalformedFrameError)
    }
  })
  fc.assert(property, SEEDED)
})

test('a frame of very many empty events is refused before they are listed', () => {
  const count = 3_000_000
  const head = [
    2,
    ...Buffer.from('{}'),
    0,
    (count & 127) | 128,
    ((count >> 7) & 127) | 128,
    ((count >> 14) & 127) | 128,
    count >> 21,
  ]
  const bytes = Buffer.concat([Buffer.from(head), Buffer.from([1, 0, 1, 97, 0]), Buffer.alloc(2 * count - 1)])
  expect(() => decodeFrame(bytes, z.unknown())).toThrow('more than 2000000 events')
})

test('a copy of a few events keeps no more memory than they take', () => {
  const copy = Block.of(['t', 't', 't'], ['1', '"two"', '3']).copy([1])
  expect([copy.count, copy.json(0), copy.positions[0]]).toEqual([1, '"two"', 2])
  expect(copy.pinnedBytes).toBeLessThan(32)
})
