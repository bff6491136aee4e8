import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { connect, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { CovercastError } from '../protocol/errors.js'
import { parseAddress } from '../transport/address.js'

const YIELD_WAIT_MS = 5000

// A port that a broker took only by default goes to a broker that is told to use it. The holder says so by listening on
// a local socket named for the port, to which only the same user can connect.

function socketPath(port: number): string {
  const name = `covercast-${process.getuid?.() ?? ''}-port-${port}`
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name)
}

/** Calls `vacate` if another broker asks for the port. Returns what withdraws the offer. */
export function offerPort(port: number, vacate: () => Promise<void>): () => void {
  const path = socketPath(port)
  const server = createServer((asker) => {
    server.close()
    asker.on('error', () => {})
    void vacate().finally(() => asker.destroy())
  })
  // Without the offer the port is merely in use, as any other may be.
  server.on('error', () => {})
  try {
    if (process.platform !== 'win32') rmSync(path, { force: true })
    server.listen(path)
  } catch {}
  return () => void server.close()
}

/** Runs `listen`, and once more if the port was in use and its holder has given it up. */
export async function claimingPort<Value>(address: string, listen: () => Promise<Value>): Promise<Value> {
  try {
    return await listen()
  } catch (error) {
    if (!(error instanceof CovercastError && error.code === 'address_in_use')) throw error
    const holder = connect({ path: socketPath(parseAddress(address).port), signal: AbortSignal.timeout(YIELD_WAIT_MS) })
    await once(holder.resume(), 'close').catch(() => Promise.reject(error))
    return listen()
  }
}
