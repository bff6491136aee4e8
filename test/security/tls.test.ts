import { execFileSync } from 'node:child_process'
import { copyFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { hasNamespaces, newHost } from '../docs/hosts.js'
import { Terminal } from '../docs/terminal.js'
import { newNetwork } from './network.js'

const callers = fileURLToPath(new URL('tls-callers.mjs', import.meta.url))
const [HUB, UNNAMED, SITE] = ['192.0.2.1', '192.0.2.2', '192.0.2.3']

test('off loopback, HTTP, MQTT and WebSocket links are served over TLS, and only so', async ({ skip }) => {
  skip(!hasNamespaces, 'network namespaces cannot be made here')
  const lan = await newHost()
  const at = async (address) => new Terminal(await lan.neighbour(address))
  const [hub, site, net] = [await at(HUB), await at(SITE), await newNetwork()]
  hub.host.ip(`address add ${UNNAMED}/24 dev eth0`)
  const request = `req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:${HUB} -out cert -keyout key`
  execFileSync('openssl', request.split(' '), { cwd: hub.folder, stdio: 'ignore' })
  copyFileSync(join(hub.folder, 'cert'), join(site.folder, 'cert'))
  copyFileSync(await net.invite('broker', 'hub'), join(hub.folder, 'broker'))
  copyFileSync(await net.invite('leaf', 'north'), join(site.folder, 'leaf'))
  copyFileSync(await net.invite('client', 'app'), join(site.folder, 'client'))
  writeFileSync(join(site.folder, 'token'), await net.token('pump'))

  await hub.run(
    'covercast serve --memory --join broker --http 0.0.0.0:7421 --mqtt 0.0.0.0:8883 --tls-cert cert --tls-key key',
  )
  const { stdout, output } = await site.run(
    `NODE_EXTRA_CA_CERTS=cert exec "$NODE" "${callers}" ${SITE} ${HUB} ${UNNAMED}`,
  )
  expect(output).toBe(stdout)
  expect(JSON.parse(stdout)).toEqual({
    https: '200',
    httpsWithoutToken: '401',
    http: 'UND_ERR_SOCKET',
    mqtts: 'stored',
    mqttOverWss: 'stored',
    mqttsWithoutToken: expect.stringContaining('Bad username or password'),
    mqtt: expect.stringMatching(/connect|ECONNRESET/),
    ws: expect.stringMatching(/ECONNRESET|hang up/),
    wssToAnotherName: expect.stringMatching(/ALTNAME|altnames/),
    httpWithoutTls: expect.stringContaining('--tls-cert'),
    mqttWithoutTls: expect.stringContaining('--tls-cert'),
    received: ['https', 'mqtt over mqtts', 'mqtt over wss', 'leaf over wss'],
  })
})
