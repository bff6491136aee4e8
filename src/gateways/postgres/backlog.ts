/** What an item takes in memory beside its text. */
const ITEM_BYTES = 100
const IDLE_MS = 1000

export interface Flow {
  pause(): void
  resume(): void
}

/** What has come while the last batch was being written. When it is full, its source is paused. */
export class Backlog<Item> {
  flow: Flow | undefined
  private items: Item[] = []
  private sizeBytes = 0
  private ending: { error?: unknown } | undefined
  private wake: (() => void) | undefined

  constructor(private readonly limitBytes = 2 * 1024 * 1024) {}

  push(item: Item, sizeBytes: number): void {
    if (this.ending) return
    this.items.push(item)
    const wasFull = this.sizeBytes >= this.limitBytes
    this.sizeBytes += sizeBytes + ITEM_BYTES
    if (!wasFull && this.sizeBytes >= this.limitBytes) this.flow?.pause()
    this.wake?.()
  }

  /** It ends, or fails, as `source` does. */
  endWith(source: Promise<unknown>): void {
    source.then(
      () => this.end({}),
      (error) => this.fail(error),
    )
  }

  fail(error: unknown): void {
    this.end({ error })
  }

  /** All that has come, as soon as anything has. A second of silence gives an empty batch. */
  async *batches(): AsyncGenerator<Item[]> {
    for (;;) {
      if (this.items.length === 0 && !this.ending) await this.arrival()
      if (this.ending?.error) throw this.ending.error
      if (this.ending && this.items.length === 0) return
      const { items } = this
      if (this.sizeBytes >= this.limitBytes) this.flow?.resume()
      this.items = []
      this.sizeBytes = 0
      yield items
    }
  }

  private end(ending: { error?: unknown }): void {
    this.ending ??= ending
    this.wake?.()
  }

  private arrival(): Promise<void> {
    return new Promise((resolve) => {
      this.wake = () => {
        clearTimeout(timer)
        this.wake = undefined
        resolve()
      }
      const timer = setTimeout(this.wake, IDLE_MS)
    })
  }
}
