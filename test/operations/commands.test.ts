import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { connect } from 'node:tls'
import { describe, expect, test } from 'vitest'
import { covercast, serve, start } from '../cli/command.js'
import { saved } from '../cli/scratch.js'

function certify(folder, name) {
  const request = `req -x509 -newkey ed25519 -nodes -subj /CN=${name} -out cert.pem -keyout key.pem`
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' })
}

async function certifiedAs(port) {
  const socket = connect({ host: '127.0.0.1', port, rejectUnauthorized: false })
  await once(socket, 'secureConnect')
  const { CN } = socket.getPeerCertificate().subject
  socket.destroy()
  return CN
}

describe.concurrent('from the command line', () => {
  test('SIGHUP takes a new certificate, and a bad file leaves the broker as it was', async () => {
    const config = saved(
      'c.yaml',
      'name: a\nmemory: true\nlisten: 127.0.0.1:0\nmqtt: 127.0.0.1:0\ntls: {cert: cert.pem, key: key.pem}\n',
    )
    certify(dirname(config), 'old')
    const broker = await start(['serve'], { COVERCAST_CONFIG: config }).says(/MQTT is at \S+\n/)
    const ports = [...broker.stderr.matchAll(/is at \S+:(\d+)/g)].map(([, port]) => Number(port))
    expect(await Promise.all(ports.map(certifiedAs))).toEqual(['old', 'old'])
    certify(dirname(config), 'new')
    broker.child.kill('SIGHUP')
    await broker.says(/reloaded\."}\n/)
    expect(JSON.parse(broker.stderr.trim().split('\n').at(-1))).toMatchObject({ level: 'info', broker: 'a' })
    appendFileSync(config, 'peer: x\n')
    broker.child.kill('SIGHUP')
    await broker.says(/not reloaded.*did you mean \\"peers/)
    expect(await Promise.all(ports.map(certifiedAs))).toEqual(['new', 'new'])
    expect((await broker.stop()).status).toBe(0)
  })

  test('config check prints the settings in effect, and starts nothing', async () => {
    const config = saved('c.yaml', 'dataDir: data\nretention: {maxAge: 7d}')
    const env = { COVERCAST_RETENTION_MAX_AGE: '1d', COVERCAST_LISEN: 'x' }
    const { status, stdout, stderr } = await covercast(['config', 'check', config], '', env)
    expect([status, existsSync(join(dirname(config), 'data'))]).toEqual([0, false])
    expect(stdout).toContain('maxAge: 1d')
    expect(stderr).toContain('did you mean "COVERCAST_LISTEN"?')
  })

  test('config check points into a query file that is wrong', async () => {
    const queries = saved('q.sql', 'CREATE QUERY q AS\nSELECT avgg(v) FROM t')
    const checked = await covercast(['config', 'check', saved('c.yaml', `queries: [${queries}]`)])
    expect(checked).toMatchObject({ status: 1, stderr: expect.stringMatching(/q\.sql: .*line 2/) })
  })

  test('trace says who would get an event, and why the others would not', async () => {
    const queries = saved(
      'q.sql',
      'CREATE QUERY hot AS SELECT * FROM t WHERE v > 80; CREATE QUERY every AS SELECT * FROM t',
    )
    const broker = await serve('--name', 'a', '--memory', '--queries', queries, '--log-format', 'text')
    const { stdout } = await broker.run(['trace', 't', '{"v":70}'])
    expect(stdout).toMatch(
      /^a\n {2}yes {2}query every\n {2}no {3}query hot where v > 80\n.*FALSE.*70\n\n.*reach 1 reader\./,
    )
    expect((await broker.stop()).stderr).toMatch(/^\d\d:\d\d:\d\d info .*q\.sql: the query "hot" is created\.$/m)
  })
})
