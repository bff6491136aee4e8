import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { adopt, covercastCommand, scratchFolder } from './processes.js'

export interface Usage {
  readonly wallMs: number
  readonly cpuMs: number
  readonly peakMegabytes: number
  /** How many lines it wrote to standard output. */
  readonly rows: number
}

/** Times Node from start to exit, with its output written to a file. `onMessage` is given its standard error. */
export async function timeNode(args: string[], onMessage?: (text: string) => void): Promise<Usage> {
  const results = join(scratchFolder(), 'results')
  const output = openSync(results, 'w')
  const printUsage = ['--import', new URL('./print-usage.js', import.meta.url).href]
  const start = performance.now()
  const child = spawn(process.execPath, [...printUsage, ...args], { stdio: ['ignore', output, 'pipe'] })
  adopt(child)
  let messages = ''
  child.stderr!.setEncoding('utf8').on('data', (text: string) => {
    messages += text
    onMessage?.(text)
  })
  const [status] = await once(child, 'close')
  const wallMs = performance.now() - start
  closeSync(output)
  if (status !== 0) throw new Error(`${args.join(' ')} failed:\n${messages}`)
  const rows = readFileSync(results, 'latin1').split('\n').length - 1
  return { wallMs, rows, ...JSON.parse(messages.trim().split('\n').at(-1)!) }
}

export function timeCommand(args: string[], onMessage?: (text: string) => void): Promise<Usage> {
  return timeNode([covercastCommand, ...args], onMessage)
}
