import { execFileSync, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { afterFile } from '../runner/cleanups.js'

const UNSHARE = ['unshare', '--user', '--map-root-user', '--net']
const trial = 'ip link add lan type bridge && ip link add one type veth peer name two && nsenter --version && perl -e 1'
export const hasNamespaces = spawnSync(UNSHARE[0], [...UNSHARE.slice(1), 'sh', '-c', trial]).status === 0

/**
 * Starts a process in a group of its own, so that a whole pipeline can be stopped. Its `output` grows as it writes.
 * `detached` would make a session too, and Linux gives each session as much CPU as all the other tests together.
 */
function start(words, options = {}) {
  const child = spawn('perl', ['-e', 'setpgrp; exec @ARGV', ...words], options)
  const command = {
    pid: child.pid,
    stdout: '',
    output: '',
    status: undefined,
    started: once(child.stdout, 'data'),
    ended: once(child, 'close').then(([status, signal]) => Object.assign(command, { status: status ?? signal })),
    stop(signal = 'SIGKILL') {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal)
      return command.ended
    },
  }
  afterFile(() => command.stop())
  child.stdout.setEncoding('utf8').on('data', (text) => (command.stdout += text))
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (command.output += text))
  return command
}

/**
 * A network namespace with no link to this machine's. Examples can use their own ports and addresses there, and reach
 * nothing real. It has no name, so it goes when its processes do.
 */
export async function newHost(unshare = UNSHARE) {
  const { pid, started } = start([...unshare, 'sh', '-c', 'ip link set lo up && echo && exec cat'])
  await started
  const enter = ['nsenter', '--preserve-credentials', '--user', '--net', '--target', `${pid}`]
  const ip = (...lines) => execFileSync(enter[0], [...enter.slice(1), 'ip', '-batch', '-'], { input: lines.join('\n') })
  let neighbours = 0
  return {
    pid,
    ip,
    /** By port. */
    brokers: new Map(),
    start: (command, options) => start([...enter, ...command], options),
    /** Another host, which can reach the other neighbours of this one. */
    async neighbour(address) {
      const link = `to${neighbours++}`
      if (neighbours === 1) ip('link add lan type bridge', 'link set lan up')
      const host = await newHost([...enter, 'unshare', '--net'])
      ip(`link add ${link} type veth peer name eth0 netns ${host.pid}`, `link set ${link} master lan up`)
      host.ip(`address add ${address}/24 dev eth0`, 'link set eth0 up')
      return host
    },
  }
}
