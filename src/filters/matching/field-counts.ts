import type { Expression } from '../ast.js'
import { fieldsRead } from '../tree.js'

/** The top-level fields of the data that a changing collection of filters reads. */
export class FieldCounts {
  private readonly readers = new Map<string, number>()
  private readersOfAll = 0
  private snapshot: ReadonlySet<string> | undefined = undefined

  count(filter: Expression, change: 1 | -1): void {
    const fields = fieldsRead(filter)
    if (!fields) this.readersOfAll += change
    for (const field of fields ?? []) {
      const before = this.readers.get(field) ?? 0
      if (before + change > 0) this.readers.set(field, before + change)
      else this.readers.delete(field)
      if (before === 0 || before + change === 0) this.snapshot = undefined
    }
  }

  current(): ReadonlySet<string> | undefined {
    if (this.readersOfAll > 0) return undefined
    this.snapshot ??= new Set(this.readers.keys())
    return this.snapshot
  }
}
