import { expect, test } from 'vitest'
import { Publishing } from '../../src/broker-node/publishing/publishing.js'
import { Block } from '../../src/protocol/block.js'
import { EVENT_LIMIT_BYTES, FENCE, recordOf } from '../../src/protocol/record.js'
import { blockOf, numbers, openLog, range, readAll } from '../storage/fixtures.js'

const MINUTE = 60_000

async function open(parts = {}) {
  const opened = await openLog(parts)
  const publishing = await Publishing.open(opened)
  return {
    ...opened,
    publish: (block, producer) => publishing.publish(block, producer),
    send: (batch) => publishing.publish(numbers('t', batch, batch), { id: 'p', batch }),
    stored: async () => (await readAll(opened.log, ['*', '$reply'])).data,
    crash: () => open({ store: opened.store.copy(), clock: opened.clock }),
  }
}

async function keysOf(store) {
  const keys = []
  for await (const [key] of store.scan('publishing/')) keys.push(key)
  return keys
}

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)

test.each([
  ['cut-off JSON', 't', '{"v":', 'not valid JSON'],
  ['NaN', 't', '{"v":nan}', 'not valid JSON'],
  ['no data', 't', '', 'not valid JSON'],
  ['two values', 't', '1 2', 'not valid JSON'],
  ['deep data', 't', nested(257), 'nested more than 256'],
  ['deep data under a repeated field', 't', `{"a":${nested(100_000)},"a":1}`, 'nested more than 256'],
  ['too much data', 't', '1'.repeat(EVENT_LIMIT_BYTES + 1), 'the limit is'],
  ['the type *', '*', '1', 'name one'],
  ['a reserved type', '$sys.link', '1', 'reserved'],
  ['an empty type', '', '1', 'cannot be empty'],
  ['a line break in the type', 'a\nb', '1', 'control characters'],
  ['a number as subject', 't', recordOf('1', { subject: 5 }), 'must be text'],
  ['a long id', 't', recordOf('1', { id: 'x'.repeat(1025) }), 'at most 1024'],
  ['an impossible time', 't', recordOf('1', { timeMs: 1e18 }), 'not a valid date'],
  ["a query's mark", 't', recordOf('1', { partial: true }), 'cannot set the attribute "partial"'],
  ['attributes that are not an object', 't', `${FENCE}null${FENCE}1`, 'not an object'],
  ['attributes that do not end', 't', `${FENCE}{}`, 'not valid JSON'],
])('an event with %s is refused alone', async (_what, type, record, reason) => {
  const { log, publish, stored } = await open()
  await log.append(blockOf(['$sys.link', 0]))
  const refusals = await publish(Block.of(['t', type, '$reply'], ['1', record, '"é"']))
  expect(refusals).toEqual([[1, expect.stringContaining(reason)]])
  expect(await stored()).toEqual([1, 'é'])
})

test('a character split between two events spoils both', async () => {
  const { publish } = await open()
  const block = Block.of(['t', 't', 't'], ['"x"', '"x"', '"é"'])
  block.payload.set([0xc3, 0xa9], 2)
  expect(await publish(block)).toEqual([0, 1].map((at) => [at, 'the event is not valid UTF-8']))
})

test('brackets in text, and many shallow values, are not depth', async () => {
  const { publish } = await open()
  const records = [nested(256), JSON.stringify(`"${nested(1000)}`), JSON.stringify(Array(1000).fill({ a: [] }))]
  expect(await publish(Block.of(['t', 't', 't'], records))).toEqual([])
})

test('past the limit on types, new ones are refused and known ones go on', async () => {
  const { log, store, publish } = await open()
  store.hold()
  void log.append(Block.of(range(1, 49_999).map(String), Array(49_999).fill('1')))
  void publish(blockOf(['last', 1], ['over', 1], ['7', 1]))
  expect([log.types.has('last'), log.types.has('over')]).toEqual([true, false])
})

test('a batch sent again is stored once and gets the same answer, after a crash too', async () => {
  const broker = await open()
  const block = () => Block.of(['t', 't'], ['1', '{'])
  const producer = { id: 'p', batch: 0 }
  const answer = await broker.publish(block(), producer)
  expect(await broker.publish(block(), producer)).toEqual(answer)
  const restarted = await broker.crash()
  expect(await restarted.publish(block(), producer)).toEqual(answer)
  await restarted.publish(block(), { id: 'other', batch: 0 })
  expect(await restarted.stored()).toEqual([1, 1])
})

test('a repeat of a batch in flight shares its fate, and a failed batch can be sent again', async () => {
  const { store, clock, send, stored } = await open()
  await send(1)
  const release = store.hold()
  store.fails = () => true
  const first = send(2)
  await clock.pass()
  const settled = Promise.allSettled([first, send(3), send(2)])
  release()
  expect((await settled).map(({ reason }) => reason.code)).toEqual(Array(3).fill('store_failed'))
  store.fails = () => false
  await Promise.all([1, 2, 3].map(send))
  expect(await stored()).toEqual([1, 2, 3])
})

test('a failed batch is never acknowledged as a repeat of a later one', async () => {
  const broker = await open()
  for (const batch of range(1, 100)) {
    broker.store.fails = () => batch % 2 === 1
    await broker.send(batch).catch(() => {})
  }
  const { send } = await broker.crash()
  for (const batch of [1, 51, 99]) await expect(send(batch)).rejects.toMatchObject({ code: 'uncertain' })
  expect(await send(98)).toEqual([])
})

test('an id suppresses repeats of its type for ten minutes, through a crash', async () => {
  const event = (type, n) => [type, n, { id: 'x' }]
  const first = await open()
  await first.publish(blockOf(event('a', 1), event('a', 2), event('b', 3)))
  const { publish, stored, clock } = await first.crash()
  await clock.pass(10 * MINUTE - 1)
  expect(await publish(blockOf(event('a', 4)))).toEqual([])
  await clock.pass(1)
  await publish(blockOf(event('a', 5), event('a', 6)))
  expect(await stored()).toEqual([1, 3, 5])
})

test('the id of an event that was refused, or whose commit failed, is still free', async () => {
  const { store, publish, stored } = await open()
  await publish(Block.of(['t'], [recordOf('{', { id: 'x' })]))
  store.fails = () => true
  await expect(publish(blockOf(['t', 1, { id: 'x' }]))).rejects.toThrow('the disk is broken')
  store.fails = () => false
  await publish(blockOf(['t', 2, { id: 'x' }]))
  expect(await stored()).toEqual([2])
})

test('ids and producers leave the store once they expire', async () => {
  const { store, clock, publish } = await open()
  await publish(blockOf(['t', 1, { id: 'x' }]), { id: 'p', batch: 0 })
  expect(await keysOf(store)).toHaveLength(2)
  clock.wallMs += 24 * 60 * MINUTE
  await clock.pass(MINUTE)
  expect(await keysOf(store)).toEqual([])
})
