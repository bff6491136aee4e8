import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { expect, vi } from 'vitest'
import { connect } from '../../src/index.js'
import { afterFile } from '../runner/cleanups.js'
import { newFolder } from './scratch.js'

const main = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 })

/** Starts the built command in an empty folder. `stdout` and `stderr` grow as it writes. */
export function start(args, env = {}) {
  const child = spawn(process.execPath, [main, ...args], { cwd: newFolder(), env: { ...process.env, ...env } })
  afterFile(() => child.kill('SIGKILL'))
  const command = {
    child,
    stdout: '',
    stderr: '',
    status: undefined,
    get rows() {
      return this.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    },
    ended: once(child, 'close').then(([status]) => Object.assign(command, { status })),
    async says(text) {
      await eventually(() => expect(command.stderr).toMatch(text))
      return command
    },
    stop(signal = 'SIGTERM') {
      child.kill(signal)
      return command.ended
    },
  }
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      command[stream] += text
    })
  }
  return command
}

/** Runs the command to its end. */
export function covercast(args, input = '', env = {}) {
  const command = start(args, env)
  command.child.stdin.on('error', () => {}).end(input)
  return command.ended
}

/** A broker in a process of its own, and the commands that speak to it. */
export async function serve(...args) {
  const broker = await start(['serve', '--listen', '127.0.0.1:0', ...args]).says(/listening on \S+\n/)
  const address = broker.stderr.match(/listening on (\S+)/)[1]
  const env = { COVERCAST_BROKER: address }
  return {
    address,
    stop: broker.stop,
    run: (args, input) => covercast(args, input, env),
    start: (args) => start(args, env),
    sub: (...args) => start(['sub', ...args], env).says(/^subscribed$/m),
    /** Sets a scene or looks at one through the library, which is quicker than starting a command. */
    async use(work) {
      const client = await connect(address)
      return work(client).finally(() => client.close())
    },
  }
}

export type Served = Awaited<ReturnType<typeof serve>>
