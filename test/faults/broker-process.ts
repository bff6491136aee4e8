import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'

const command = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))

/** `covercast serve` from the built package. It keeps its port and its data folder through restarts. */
export class BrokerProcess {
  readonly name: string
  readonly dataDir: string
  address = '127.0.0.1:0'
  private flags: string[] = []
  private child: ChildProcess | undefined

  constructor(name: string, dataDir: string) {
    this.name = name
    this.dataDir = dataDir
  }

  /** Rejects with what the command printed, if it ends without listening. */
  async start(flags = this.flags): Promise<void> {
    this.flags = flags
    const args = [command, 'serve', '--name', this.name, '--data', this.dataDir, '--listen', this.address, ...flags]
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] })
    this.child = child
    this.address = await new Promise((resolve, reject) => {
      let printed = ''
      child.stderr.on('data', (text) => {
        printed += text
        const address = /listening on (\S+:\d+)\s/.exec(printed)?.[1]
        if (address) resolve(address)
      })
      child.on('close', (status) => reject(new Error(`Exit status ${status}: ${printed}`)))
    })
  }

  freeze(): void {
    this.child!.kill('SIGSTOP')
  }

  thaw(): void {
    this.child!.kill('SIGCONT')
  }

  async kill(): Promise<void> {
    if (this.child?.kill('SIGKILL')) await once(this.child, 'exit')
  }
}
