import { HashTable } from '../normal-form/hash-table.js'

export interface Changes {
  readonly added: string[]
  readonly removed: string[]
}

/** The texts that are announced, and how they differ from those last handed over. */
export class Announcements {
  /** One text may be announced for two reasons at once, as when a removed filter is added again. */
  private readonly reasons = new HashTable<string, number>()
  private added = new Set<string>()
  private removed = new Set<string>()

  get size(): number {
    return this.reasons.size
  }

  texts(): Iterable<string> {
    return this.reasons.keys()
  }

  add(text: string): void {
    const before = this.reasons.get(text) ?? 0
    this.reasons.set(text, before + 1)
    if (before === 0 && !this.removed.delete(text)) this.added.add(text)
  }

  delete(text: string): void {
    const left = this.reasons.get(text)! - 1
    if (left > 0) this.reasons.set(text, left)
    else {
      this.reasons.delete(text)
      if (!this.added.delete(text)) this.removed.add(text)
    }
  }

  takeChanges(): Changes {
    const changes = { added: [...this.added], removed: [...this.removed] }
    if (this.added.size > 0) this.added = new Set()
    if (this.removed.size > 0) this.removed = new Set()
    return changes
  }
}
