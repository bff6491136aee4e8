/** First in, first out, in constant time however long it grows. */
export class Queue<Item> {
  private items: (Item | undefined)[] = []
  private head = 0
  private tail = 0

  get length(): number {
    return this.tail - this.head
  }

  get first(): Item | undefined {
    return this.items[this.head]
  }

  push(item: Item): void {
    this.items[this.tail++] = item
  }

  shift(): Item | undefined {
    if (this.length === 0) return undefined
    const item = this.items[this.head]
    this.items[this.head++] = undefined
    if (this.head * 2 >= this.tail) {
      // A short array is used again, so that a queue that seldom holds much makes no garbage.
      if (this.length > 0 || this.items.length > 16) this.items = this.items.slice(this.head, this.tail)
      this.tail -= this.head
      this.head = 0
    }
    return item
  }

  toArray(): Item[] {
    return this.items.slice(this.head, this.tail) as Item[]
  }
}
