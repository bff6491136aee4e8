import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { afterAll } from 'vitest'
import { newFolder } from '../cli/scratch.js'

const main = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))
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

export async function hostOn(lan, name, address) {
  const host = await namespace([...lan.enter, 'unshare', '--net'])
  lan.ip(`link add to-${name} type veth peer name eth0 netns ${host.pid}`, `link set to-${name} master lan up`)
  host.ip(`address add ${address}/24 dev eth0`, 'link set eth0 up', 'link set lo up')
  const cwd = newFolder()
  const env = { ...process.env, COVERCAST_HOME: newFolder(), NODE: process.execPath, MAIN: main, no_proxy: '*' }
  const run = (line) => {
    const child = start([...host.enter, 'sh', '-c', line.replace(/^covercast/, 'exec "$NODE" "$MAIN"')], { cwd, env })
    const command = { stdout: '', stderr: '', ended: once(child, 'close').then(([status]) => ({ ...command, status })) }
    for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (command[stream] += text))
    return command
  }
  return { cwd, run, ip: host.ip }
}

export async function newLan(skip) {
  const trial = 'ip link add lan type bridge && ip link add one type veth peer name two && nsenter --version'
  const probe = spawnSync(PRIVATE_NETWORK[0], [...PRIVATE_NETWORK.slice(1), 'sh', '-c', trial])
  skip(probe.status !== 0, `network namespaces cannot be made here: ${probe.error ?? probe.stderr}`)
  const lan = await namespace(PRIVATE_NETWORK)
  lan.ip('link add lan type bridge', 'link set lan up')
  return lan
}
