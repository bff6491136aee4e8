import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

const command = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))

/** `covercast serve` from the built package. It keeps its port and its data folder, or store's URL, through restarts. */
export class BrokerProcess {
  readonly name: string
  readonly dataDir: string
  address = '127.0.0.1:0'
  /** What it has written to standard error since it last started. */
  printed = ''
  private flags: string[] = []
  private child: ChildProcess | undefined

  constructor(name: string, dataDir: string) {
    this.name = name
    this.dataDir = dataDir
  }

  /** Rejects with what the command printed, if it ends without listening. */
  async start(flags = this.flags): Promise<void> {
    this.flags = flags
    const kept = [this.dataDir.startsWith('postgres://') ? '--store' : '--data', this.dataDir]
    const args = [command, 'serve', '--name', this.name, ...kept, '--listen', this.address, ...flags]
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] })
    this.child = child
    this.address = await new Promise((resolve, reject) => {
      this.printed = ''
      child.stderr.on('data', (text) => {
        this.printed += text
        const address = /listening on (\S+:\d+)\s/.exec(this.printed)?.[1]
        if (address) resolve(address)
      })
      child.on('close', (status) => reject(new Error(`Exit status ${status}: ${this.printed}`)))
    })
  }

  freeze(): void {
    this.child!.kill('SIGSTOP')
  }

  thaw(): void {
    this.child!.kill('SIGCONT')
  }

  async stop(): Promise<void> {
    if (this.child?.kill('SIGTERM')) await once(this.child, 'exit')
  }

  async kill(): Promise<void> {
    if (this.child?.kill('SIGKILL')) await once(this.child, 'exit')
  }
}
