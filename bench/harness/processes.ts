import { type ChildProcess, execFile, spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

const children = new Set<ChildProcess>()
const folders: string[] = []

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL')
  for (const folder of folders) rmSync(folder, { recursive: true, force: true })
})
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

/** An empty folder that is removed when the row ends. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'covercast-bench-'))
  folders.push(folder)
  return folder
}

export interface Running {
  readonly pid: number
  stop(): Promise<void>
}

/** Makes sure that a child does not outlive the row. */
export function adopt(child: ChildProcess): Running {
  children.add(child)
  child.once('exit', () => children.delete(child))
  return {
    pid: child.pid!,
    async stop() {
      if (children.has(child) && child.kill('SIGKILL')) await once(child, 'exit')
    },
  }
}

export function isInstalled(command: string): boolean {
  return !spawnSync(command, ['--version']).error
}

/** Runs a command and returns its standard output. Rejects if it fails. */
export async function runToEnd(command: string, args: string[]): Promise<string> {
  const running = promisify(execFile)(command, args)
  adopt(running.child)
  return (await running).stdout
}

export interface Server extends Running {
  readonly address: string
  /** What it printed until it was ready. */
  readonly output?: string
}

/** Starts a server and waits until it prints what `ready` matches, whose first group is its address. */
export function startServer(command: string, args: string[], ready: RegExp, env = {}): Promise<Server> {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], env: { ...process.env, ...env } })
  const running = adopt(child)
  return new Promise((resolve, reject) => {
    let output = ''
    const read = (chunk: Buffer) => {
      output = (output + chunk).slice(-10_000)
      const address = ready.exec(output)?.[1]
      if (address) resolve({ ...running, address, output })
    }
    child.stdout.on('data', read)
    child.stderr.on('data', read)
    child.on('error', reject)
    child.on('exit', () => reject(new Error(`${command} ended before it was ready:\n${output}`)))
  })
}

/** The `covercast` command of the built package. */
export const covercastCommand = fileURLToPath(new URL('./cli/main.js', import.meta.resolve('covercast')))

/** Runs `covercast serve` on a free port. */
export function serve(...args: string[]): Promise<Server> {
  return serveWith({}, ...args)
}

/** `serve`, with further environment variables. */
export function serveWith(env: Record<string, string>, ...args: string[]): Promise<Server> {
  const command = [covercastCommand, 'serve', '--listen', '127.0.0.1:0', ...args]
  return startServer(process.execPath, command, /listening on (\S+:\d+)\s/, env)
}

/** A broker in memory, whose address is that of one of its gateways. */
export function serveBy(gateway: 'MQTT' | 'HTTP'): Promise<Server> {
  const command = [covercastCommand, 'serve', '--memory', '--listen', '127.0.0.1:0', '--mqtt', '127.0.0.1:0']
  return startServer(process.execPath, command, new RegExp(`${gateway} is at (\\S+)\\s`))
}
