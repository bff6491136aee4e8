import { appendFileSync, closeSync, createReadStream } from 'node:fs'
import { scratchFile } from './scratch-file.js'

const MEMORY_BYTES = 4 * 1024 * 1024

/** Text that is held back because it may yet be withdrawn. All but the last few megabytes wait on disk. */
export class Spool {
  /** As bytes, which the garbage collector does not have to copy. */
  private readonly held = Buffer.allocUnsafe(MEMORY_BYTES)
  private heldBytes = 0
  private file?: number

  add(text: string): void {
    const mostBytes = text.length * 3
    if (this.heldBytes + mostBytes <= MEMORY_BYTES) {
      this.heldBytes += this.held.write(text, this.heldBytes)
      return
    }
    this.file ??= scratchFile()
    appendFileSync(this.file, this.held.subarray(0, this.heldBytes))
    appendFileSync(this.file, text)
    this.heldBytes = 0
  }

  clear(): void {
    if (this.file !== undefined) closeSync(this.file)
    this.file = undefined
    this.heldBytes = 0
  }

  async *contents(): AsyncGenerator<Buffer> {
    const { file: fd } = this
    if (fd !== undefined) yield* createReadStream('', { fd, start: 0, autoClose: false, highWaterMark: 1024 * 1024 })
    yield this.held.subarray(0, this.heldBytes)
  }
}
