import { appendFileSync, createReadStream, rmSync } from 'node:fs'
import { scratchFile } from './scratch-file.js'

const MEMORY_BYTES = 4 * 1024 * 1024

/** Text that is held back because it may yet be withdrawn. All but the last few megabytes wait on disk. */
export class Spool {
  /** As bytes, which the garbage collector does not have to copy. */
  private readonly held = Buffer.allocUnsafe(MEMORY_BYTES)
  private heldBytes = 0
  private path?: string

  add(text: string): void {
    const mostBytes = text.length * 3
    if (this.heldBytes + mostBytes <= MEMORY_BYTES) {
      this.heldBytes += this.held.write(text, this.heldBytes)
      return
    }
    this.path ??= scratchFile()
    appendFileSync(this.path, this.held.subarray(0, this.heldBytes))
    appendFileSync(this.path, text)
    this.heldBytes = 0
  }

  clear(): void {
    if (this.path) rmSync(this.path)
    this.path = undefined
    this.heldBytes = 0
  }

  async *contents(): AsyncGenerator<Buffer> {
    if (this.path) yield* createReadStream(this.path, { highWaterMark: 1024 * 1024 })
    yield this.held.subarray(0, this.heldBytes)
  }
}
