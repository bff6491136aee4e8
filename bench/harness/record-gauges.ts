// Loaded with --import into a process that is being watched for leaks. It appends its gauges to a file.
import { appendFileSync, readdirSync } from 'node:fs'

export interface Gauges {
  /** What a full collection leaves, with the buffers outside the heap. */
  readonly heapBytes: number
  /** Open files and sockets. */
  readonly handles: number
}

setInterval(() => {
  globalThis.gc!()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  const gauges: Gauges = { heapBytes: heapUsed + arrayBuffers, handles: readdirSync('/dev/fd').length }
  appendFileSync(process.env.GAUGES_FILE!, `${JSON.stringify(gauges)}\n`)
}, Number(process.env.GAUGES_EVERY_MS)).unref()
