/** First in, first out, as plain data: `items` from `head` on. `Array.shift` would copy a long array on every call. */
export interface Queue<Item> {
  items: Item[]
  head: number
}

export const emptyQueue = <Item>(): Queue<Item> => ({ items: [], head: 0 })
export const lengthOf = (queue: Queue<unknown>): number => queue.items.length - queue.head
export const oldestOf = <Item>(queue: Queue<Item>): Item | undefined => queue.items[queue.head]

export function dequeue<Item>(queue: Queue<Item>): Item {
  const oldest = queue.items[queue.head++]!
  if (queue.head * 2 >= queue.items.length) {
    queue.items = queue.items.slice(queue.head)
    queue.head = 0
  }
  return oldest
}
