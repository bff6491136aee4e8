import { expect, test } from 'vitest'
import { newKeyring, rotated } from '../../src/security/keyring.js'
import { Sealing } from '../../src/security/sealing.js'
import { simulate } from '../simulator/simulation.js'
import { addressOf } from '../simulator/site.js'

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
  "lower(patient) = 'p-1815'",
  "any_match(notes, n -> n.text = 'feverish')",
])('the filter %s is refused before it leaves the client', (filter) => {
  expect(() => new Sealing(keyring).conceal(['vitals'], filter)).toThrow('is sealed')
})
