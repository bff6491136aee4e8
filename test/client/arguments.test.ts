import { expect, test } from 'vitest'
import { connect, runQuery } from '../../src/index.js'
import { simulate } from '../simulator/simulation.js'

test('a time given as a number is read in whichever unit gives a recent date', async () => {
  const net = await simulate('a')
  const sub = await net.a.subscribe('t')
  for (const time of [1.7e9, 1.7e12, 1.7e15, 1.7e18, new Date(1.7e12)]) await net.a.publish('t', 1, { time })
  await net.a.publish('t', 1, { timeMs: 1.7e9 })
  await net.a.publish('t', 1, { time: null })
  await net.settle()
  expect(sub.events.slice(0, -1).map(({ timeMs }) => timeMs)).toEqual([...Array(5).fill(1.7e12), 1.7e9])
  expect(sub.events.at(-1).timeMs).toBeGreaterThan(net.now - 60_000)
})

test('since takes epoch seconds too, and what is no time is not taken for the start', async () => {
  const net = await simulate('a')
  await net.a.publish('t', 'old')
  await net.advance(10_000)
  const since = Math.floor(net.now / 1000) - 1
  await net.a.publish('t', 'new')
  const sub = await net.a.subscribe('t', '', { since })
  await net.settle()
  expect(sub.data).toEqual(['new'])
  for (const wrong of [null, false, []])
    await expect(net.a.subscribe('t', '', { since: wrong })).rejects.toThrow('Cannot read since')
})

test.each([undefined, () => 1, Symbol('s')])('%s is refused as data', async (data) => {
  const net = await simulate('a')
  await expect(net.a.publish('t', data)).rejects.toMatchObject({ code: 'refused' })
})

test('$sys.* takes each of the brokers’ own types', async () => {
  const net = await simulate('a - b')
  const sub = await net.a.subscribe('$sys.*')
  await net.a.publish('t', 1)
  net.b.kill()
  await net.settle()
  expect(sub.events).toMatchObject([{ type: '$sys.link', data: { link: 'b', up: false } }])
})

test('a misspelt option is refused, with the one that was meant', async () => {
  const net = await simulate('a')
  const { client } = await net.a.application()
  const calls = [
    [() => client.subscribe('t', '', { sinse: 'start' }), 'subscribe has no option "sinse"; did you mean "since"?'],
    [() => client.subscribe('t', '', 'start'), 'takes its options as an object'],
    [() => client.publish('t', 1, { subjct: 'x' }), '"subject"?'],
    [() => client.publishJson('t', '1', { headers: {} }), 'it takes subject, id, time'],
    [() => client.trace('t', 1, { ID: 'x' }), '"id"?'],
    [() => client.request('t', 1, { timeout: 5 }), '"timeoutMs"?'],
    [() => client.requestAll('t', 1, { cuont: 5 }), '"count"?'],
    [() => client.queries.apply('CREATE QUERY q AS SELECT * FROM t', { dry_run: true }), '"dryRun"?'],
    [() => client.tables.watch('t', '', { ongap() {} }), '"onGap"?'],
    [() => connect('127.0.0.1:1', { timeout: 5 }), '"timeoutMs"?'],
    [() => connect({ servers: 'x' }), 'An address is text'],
    [() => runQuery('SELECT * FROM t', { t: [] }, { function: {} }).next(), '"functions"?'],
  ]
  for (const [call, message] of calls) await expect(call()).rejects.toThrow(message)
})
