import { Webhook } from 'standardwebhooks'
import { expect, test } from 'vitest'
import { receiver } from '../gateways/http-harness.js'
import { eventually, serve } from './command.js'

test('webhook add, ls and rm; and fields', async () => {
  const broker = await serve('--memory', '--no-http')
  const target = await receiver()
  await broker.use((client) =>
    Promise.all([client.publish('t', { v: 1 }), client.publish('t', { v: '2', 'a b': true })]),
  )
  const added = await broker.run([
    'webhook',
    'add',
    'w',
    target.url,
    't',
    'v > 1',
    '--since',
    'start',
    '--timeout',
    '9s',
  ])
  await eventually(() => expect(target.requests).toHaveLength(1))
  const [{ body, headers }] = target.requests
  expect(new Webhook(added.stdout.trim()).verify(body, headers)).toMatchObject({ v: '2' })
  const [listed, fields] = await Promise.all([broker.run(['webhook', 'ls']), broker.run(['fields', 't'])])
  expect(listed.stdout).toMatch(/^w .* running .* v > 1 /m)
  expect(fields.stdout).toMatch(/^v +text \(50%\), number \(50%\)\n"a b" +boolean \(50%\)/m)
  expect(await broker.run(['webhook', 'rm', 'w'])).toMatchObject({ status: 0, stderr: 'w is removed.\n' })
  await broker.stop()
})

test('a reader that stays in the broker is checked for slips when it is added', async () => {
  const broker = await serve('--memory', '--no-http')
  await broker.use((client) => client.publish('faults', { state: 'raised' }))
  const { url } = await receiver()
  const [field, type, durable] = await Promise.all([
    broker.run(['webhook', 'add', 'by-field', url, 'faults', "stat = 'raised'"]),
    broker.run(['webhook', 'add', 'by-type', url, 'fault']),
    broker.run(['sub', 'faults', "stat = 'raised'", '--durable', 'slip', '--count', '0']),
  ])
  for (const { stderr } of [field, durable]) expect(stderr).toMatch('has the field stat; did you mean state?')
  expect(type.stderr).toMatch('did you mean faults?')
  await broker.stop()
})
