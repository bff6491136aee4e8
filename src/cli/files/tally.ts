import type { CovercastError } from '../../protocol/errors.js'
import { BadRows } from './bad-rows.js'
import type { InputFile } from './input-file.js'

/** Follows the publishes of a file's rows, and reports each row that fails. */
export class Tally {
  published = 0
  readonly badRows = new BadRows()
  private readonly breaking = new AbortController()
  /** Aborts, with the place and the cause, on a failure that is not the row's own, such as a full disk. */
  readonly broken: AbortSignal = this.breaking.signal
  private waiting = 0
  private onSettled?: () => void

  constructor(private readonly file: InputFile) {}

  fail(line: number, reason: string): void {
    this.badRows.add(this.file.name, line, reason)
  }

  follow(line: number, publish: Promise<void>): void {
    this.waiting++
    publish.then(this.acknowledged, ({ code, message }: CovercastError) => {
      if (code === 'refused') this.fail(line, message)
      else this.breaking.abort(`${this.file.name}: stopped at line ${line}: ${message}`)
      this.settle()
    })
  }

  settled(): Promise<void> {
    return new Promise((resolve) => {
      this.onSettled = resolve
      if (this.waiting === 0) resolve()
    })
  }

  private readonly acknowledged = (): void => {
    this.published++
    this.settle()
  }

  private settle(): void {
    if (--this.waiting === 0) this.onSettled?.()
  }
}
