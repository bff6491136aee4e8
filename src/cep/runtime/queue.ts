/** First in, first out, in constant time. It is plain data, so that it can be part of saved state. */
export interface Queue<T> {
  items: (T | undefined)[]
  head: number
}

export const newQueue = <T>(): Queue<T> => ({ items: [], head: 0 })

export const peek = <T>({ items, head }: Queue<T>): T | undefined => (head < items.length ? items[head] : undefined)

export function take<T>(queue: Queue<T>): T {
  const item = queue.items[queue.head]!
  queue.items[queue.head++] = undefined
  if (queue.head >= 16 && queue.head * 2 >= queue.items.length) {
    queue.items = queue.items.slice(queue.head)
    queue.head = 0
  }
  return item
}

/** Keeps the queue in order of `rank`, with ties in order of arrival. */
export function insert<T>({ items, head }: Queue<T>, item: T, rank: (item: T) => number): void {
  const own = rank(item)
  let high = items.length - 1
  if (high < head || rank(items[high]!) <= own) {
    items.push(item)
    return
  }
  for (let low = head; low < high; ) {
    const middle = (low + high) >> 1
    if (rank(items[middle]!) <= own) low = middle + 1
    else high = middle
  }
  items.splice(high, 0, item)
}
