import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync, existsSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, expect, test } from 'vitest'
import { eventually } from '../cli/command.js'
import { newFolder } from '../cli/scratch.js'

const main = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))
const manual = readFileSync(new URL('../../README.md', import.meta.url), 'utf8')
const PRIVATE_NETWORK = ['unshare', '--user', '--map-root-user', '--net']

// The namespaces have no name and no link to this machine's, so they go when their processes do.
const processes = []
afterAll(() => {
  for (const child of processes) child.kill('SIGKILL')
})

function start([command, ...args], options = {}) {
  const child = spawn(command, args, options)
  processes.push(child)
  return child
}

async function namespace(unshare) {
  const child = start([...unshare, 'sh', '-c', 'echo; exec cat'])
  await once(child.stdout, 'data')
  const enter = ['nsenter', '--preserve-credentials', '--user', '--net', '--target', `${child.pid}`]
  const ip = (...lines) => execFileSync(enter[0], [...enter.slice(1), 'ip', '-batch', '-'], { input: lines.join('\n') })
  return { pid: child.pid, enter, ip }
}

async function hostOn(lan, name, address) {
  const host = await namespace([...lan.enter, 'unshare', '--net'])
  lan.ip(`link add to-${name} type veth peer name eth0 netns ${host.pid}`, `link set to-${name} master lan up`)
  host.ip(`address add ${address}/24 dev eth0`, 'link set eth0 up', 'link set lo up')
  const cwd = newFolder()
  const env = { ...process.env, COVERCAST_HOME: newFolder(), NODE: process.execPath, MAIN: main }
  const run = (line) => {
    const child = start([...host.enter, 'sh', '-c', line.replace(/^covercast/, 'exec "$NODE" "$MAIN"')], { cwd, env })
    const command = { stdout: '', stderr: '', ended: once(child, 'close').then(([status]) => ({ ...command, status })) }
    for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (command[stream] += text))
    return command
  }
  return { cwd, run }
}

test('three brokers on separate addresses are set up by the README’s commands alone', async ({ skip }) => {
  const trial = 'ip link add lan type bridge && ip link add one type veth peer name two && nsenter --version'
  const probe = spawnSync(PRIVATE_NETWORK[0], [...PRIVATE_NETWORK.slice(1), 'sh', '-c', trial])
  skip(probe.status !== 0, `network namespaces cannot be made here: ${probe.error ?? probe.stderr}`)
  const lan = await namespace(PRIVATE_NETWORK)
  lan.ip('link add lan type bridge', 'link set lan up')

  const hosts = {}
  const commands = []
  for (const [, name, address, lines] of manual.matchAll(/^# On (\w+), at (\S+)\n((?:covercast .*\n)+)/gm)) {
    hosts[name] ??= await hostOn(lan, name, address)
    const host = hosts[name]
    for (const line of lines.trim().split('\n')) {
      const file = line.match(/\w+\.invitation/)?.[0]
      if (file && !existsSync(join(host.cwd, file))) copyFileSync(join(hosts.a.cwd, file), join(host.cwd, file))
      const command = host.run(line)
      commands.push(command)
      if (line.includes(' serve ')) await eventually(() => expect(command.stderr).toMatch('is listening'))
      else expect(await command.ended).toMatchObject({ status: 0 })
    }
  }
  expect(JSON.parse(commands.at(-1).stdout)).toEqual({ site: 'north', celsius: 21 })
  expect(JSON.parse((await hosts.b.run('covercast status --json').ended).stdout).brokers).toEqual(['a', 'b', 'north'])

  const reader = hosts.laptop.run('covercast sub readings')
  await eventually(() => expect(reader.stderr).toMatch('subscribed'))
  expect(await hosts.b.run('covercast revoke dashboard').ended).toMatchObject({ status: 1 })
  expect(await hosts.a.run('covercast revoke dashboard').ended).toMatchObject({ status: 0 })
  expect(await reader.ended).toMatchObject({
    status: 1,
    stderr: 'subscribed\nThe grant of "dashboard" has been revoked.\n',
  })

  const invitation = join(hosts.a.cwd, 'b.invitation')
  expect(statSync(invitation).mode & 0o777).toBe(0o600)
  const { key } = JSON.parse(readFileSync(invitation, 'utf8'))
  for (const { stdout, stderr } of commands) expect(stdout + stderr).not.toContain(key.d)
}, 180_000)
