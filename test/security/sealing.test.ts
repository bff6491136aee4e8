import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { createKeyring } from '../../src/app/keyring-file.js'
import { checkStaysSealed } from '../../src/cli/commands/pub.js'
import { newKeyring, rotated } from '../../src/security/keyring.js'
import { Sealing } from '../../src/security/sealing.js'
import { newFolder } from '../cli/scratch.js'
import { simulate } from '../simulator/simulation.js'
import { addressOf } from '../simulator/site.js'
import { dial, onMachine, serve } from './network.js'

const keyring = newKeyring({ vitals: { name: 'sealed', patient: 'matchable', 'notes.text': 'sealed' } })
const ADA = { name: 'Ada Lovelace', patient: 'P-1815', pulse: 130, notes: [{ text: 'feverish' }] }
const ALAN = { name: 'Alan Turing', patient: 'P-1912', pulse: 60, notes: [] }
const holding = (net, keys, broker) =>
  net.run(net.newApplication().beginConnect([addressOf(broker)], undefined, new Sealing(keys)))

test('a relay sees no sealed value, in events or filters, while routing and queries work on the rest', async () => {
  const net = await simulate('a - relay - c')
  const frames = []
  for (const link of [net.link('a', 'relay'), net.link('relay', 'c')]) {
    for (const way of [link.forth, link.back]) way.watch = (frame) => frames.push(frame)
  }
  const [ward, doctor] = [await holding(net, keyring, 'a'), await holding(net, keyring, 'c')]
  const sql = 'CREATE QUERY racing AS SELECT name AS who, pulse FROM vitals WHERE pulse > 120'
  await net.run((await net.relay.application()).client.queries.apply(sql))
  const byToken = await doctor.subscribe('vitals', "patient IN ('P-1912', 'P-0') AND pulse < 100")
  const [byPulse, results] = [await doctor.subscribe('vitals', 'pulse > 100'), await doctor.subscribe('racing')]
  const keyless = await net.c.subscribe('racing')
  await ward.publishAll('vitals', [ADA, ALAN])
  await net.settle()
  expect([byToken.data, byPulse.data, results.data]).toEqual([[ALAN], [ADA], [{ who: ADA.name, pulse: 130 }]])
  expect(keyless.data).toMatchObject([{ who: { $sealed: expect.any(String) } }])
  const captured = Buffer.concat(frames).toString()
  expect(captured).toContain('"pulse":130')
  expect(captured).not.toMatch(/Lovelace|Turing|P-1815|P-1912|feverish/)
})

test('after a rotation old events still open and match, and a reader without the new key is told', async () => {
  const net = await simulate('a')
  const later = rotated(keyring)
  await (await holding(net, keyring, 'a')).publish('vitals', ADA)
  await (await holding(net, later, 'a')).publish('vitals', ADA)
  const current = await (await holding(net, later, 'a')).subscribe('vitals', "patient = 'P-1815'", { since: 'start' })
  const stale = await (await holding(net, keyring, 'a')).subscribe('vitals', '', { since: 'start' })
  await net.settle()
  expect(current.data).toEqual([ADA, ADA])
  expect(stale.events.map(({ unopened }) => unopened)).toEqual([undefined, ['name', 'patient', 'notes.text']])
})

test.each([
  ['altered', ({ name }) => ({ ...name, $sealed: name.$sealed.replace(/\.(.)/, (_, c) => (c === 'A' ? '.B' : '.A')) })],
  ['moved from another field', ({ patient }) => patient],
  ['replaced by plain text', () => 'Mallory'],
])('a value that was %s does not open', (_, forge) => {
  const sealing = new Sealing(keyring)
  const sealed = JSON.parse(sealing.seal('vitals', JSON.stringify(ADA)))
  const event = { type: 'vitals', json: JSON.stringify({ ...sealed, name: forge(sealed) }), data: null }
  sealing.open(event)
  expect(event).toMatchObject({ data: { ...ADA, name: null }, unopened: ['name'] })
})

test('a field whose name holds a dot is sealed too', () => {
  expect(new Sealing(keyring).seal('vitals', '{"notes.text":"feverish"}')).not.toContain('feverish')
})

test.each([
  "name = 'Ada Lovelace'",
  "patient LIKE 'P-18%'",
  "$data = 'Ada Lovelace'",
  "lower(patient) = 'p-1815'",
  "any_match(notes, n -> n.text = 'feverish')",
])('the filter %s is refused before it leaves the client', (filter) => {
  expect(() => new Sealing(keyring).conceal(['vitals'], filter)).toThrow('is sealed')
})

test('a sealed field is found however its path is split into names', () => {
  const sealing = new Sealing(newKeyring({ t: { 'a.b.c': 'sealed' } }))
  expect(sealing.seal('t', '{"a.b":{"c":"hush"},"a":{"b.c":"hush","b":{"c":"hush"}}}')).not.toContain('hush')
  expect(() => sealing.conceal(['t'], `"a.b.c" = 'hush'`)).toThrow('is sealed')
  expect(sealing.conceal(['t'], 'a.bc = 1')).toBe('a.bc = 1')
})

test('a matchable field is a key by its token, and a field that is only sealed is none', async () => {
  const net = await simulate('a')
  const ward = await holding(net, keyring, 'a')
  await ward.publishAll('vitals', [{ ...ADA, pulse: 1 }, ALAN, ADA])
  const latest = await ward.subscribe('vitals', '', { snapshot: true, key: 'patient' })
  await net.settle()
  expect(latest.data).toEqual([ALAN, ADA])
  await expect(ward.subscribe('vitals', '', { group: 'g', key: 'name' })).rejects.toThrow('is sealed')
})

test('the command line takes no subject, id or time from a sealed field, and no keyring for "*"', async () => {
  const keys = join(newFolder(), 'ward.keys')
  expect(() => createKeyring(keys, { '*': { name: 'sealed' } })).toThrow('name each type')
  await createKeyring(keys, keyring.fields)
  for (const flag of [{ subjectField: 'patient' }, { idField: 'coalesce(name, bed)' }, { time: 'notes.text' }])
    await expect(checkStaysSealed('vitals', { keys, ...flag })).rejects.toThrow('is sealed')
  await expect(checkStaysSealed('vitals', { keys, subjectField: 'bed no' })).resolves.toBeUndefined()
})

test('a program seals with the keyring that COVERCAST_KEYS names', async () => {
  const keys = join(newFolder(), 'ward.keys')
  await createKeyring(keys, keyring.fields)
  onMachine()
  const broker = await serve()
  const keyless = await (await dial(broker)).subscribe('vitals')
  vi.stubEnv('COVERCAST_KEYS', keys)
  await (await dial(broker)).publish('vitals', ADA)
  expect((await keyless[Symbol.asyncIterator]().next()).value.data.name).toHaveProperty('$sealed')
})
