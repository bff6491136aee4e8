import { spawn, spawnSync } from 'node:child_process'
import { join } from 'node:path'
import mqtt from 'mqtt'
import { expect, test } from 'vitest'
import { newFolder } from '../cli/scratch.js'
import { later } from '../runner/cleanups.js'
import { dial, eventually, receiver, serve } from './http-harness.js'

const needs = (skip, command) => skip(Boolean(spawnSync(command, ['--help']).error), `${command} is not installed`)

/** Returns what gives its output so far. */
function run(command, args) {
  const child = spawn(command, args, { env: { ...process.env, no_proxy: '127.0.0.1' } })
  later(() => child.kill())
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text))
  return () => output
}

test("a device at one leaf raises a pattern's alert, which reaches a webhook and curl at another broker", async ({
  skip,
}) => {
  needs(skip, 'curl')
  const hub = await serve()
  const [plant, office] = [
    await serve({ hub: hub.address, mqtt: '127.0.0.1:0' }),
    await serve({ peers: [hub.address] }),
  ]
  const client = await dial(office)
  await client.queries.apply(`CREATE QUERY overheating AS SELECT * FROM temps MATCH_RECOGNIZE (
    PARTITION BY $subject MEASURES Hot.$subject AS pump, Hot.$data AS degrees
    PATTERN (Warm Hot) DEFINE Warm AS $data > 60, Hot AS $data > 80)`)
  const target = await receiver()
  await client.webhooks.add({ name: 'pager', url: target.url, types: 'overheating' })
  const curl = run('curl', ['-sN', `${office.httpUrl}/v1/events/overheating`])
  await eventually(() => expect(curl()).toContain(': subscribed'))
  const device = await mqtt.connectAsync(`mqtt://${plant.mqttAddress}`)
  later(() => device.endAsync())
  for (const degrees of ['21.5', '65', '90']) await device.publishAsync('temps/pump7', degrees, { qos: 1 })
  await eventually(() =>
    expect(target.bodies().map((body) => JSON.parse(body))).toMatchObject([{ pump: 'pump7', degrees: 90 }]),
  )
  await eventually(() => expect(curl()).toContain(`data: ${target.bodies()[0]}\n`))
})

test('with a certificate, HTTP is served over TLS, under the names in it', async ({ skip }) => {
  for (const command of ['openssl', 'curl']) needs(skip, command)
  const [cert, key] = ['cert', 'key'].map((name) => join(newFolder(), name))
  const making =
    'req -x509 -newkey ed25519 -nodes -subj /CN=hub.invalid -addext subjectAltName=IP:127.0.0.1,DNS:hub.invalid'
  spawnSync('openssl', [...making.split(' '), '-out', cert, '-keyout', key])
  const broker = await serve({ name: 'secure', tls: { cert, key } })
  expect(broker.httpUrl).toMatch(/^https:/)
  const output = run('curl', ['-s', '--cacert', cert, '-H', 'Host: hub.invalid', `${broker.httpUrl}/v1/status`])
  await eventually(() => expect(output()).toContain('"name":"secure"'))
})
