const FEW_ITEMS = 64

/** A list that is never changed and joins in constant time, so partial matches share the rows that they have in common. */
export class Rope<Item> {
  readonly left: Rope<Item> | undefined
  /** A rope has either this or `item` after `left`. */
  readonly right: Rope<Item> | undefined
  readonly item: Item | undefined

  constructor(left: Rope<Item> | undefined, right: Rope<Item> | undefined, item: Item | undefined) {
    this.left = left
    this.right = right
    this.item = item
  }
}

export function itemsOf<Item>(rope: Rope<Item> | undefined): Item[] {
  const items: Item[] = []
  const stack = [rope]
  while (stack.length > 0) {
    const top = stack.pop()
    if (top === undefined) continue
    stack.push(top.left)
    if (top.right === undefined) items.push(top.item!)
    else stack.push(top.right)
  }
  return items.reverse()
}

/** The items of a rope, newest first, if it is short and was built only by adding to its end. */
export function fewItemsOf<Item>(rope: Rope<Item> | undefined): Item[] | undefined {
  const items: Item[] = []
  for (let rest = rope; rest !== undefined; rest = rest.left) {
    if (rest.right !== undefined || items.push(rest.item!) > FEW_ITEMS) return undefined
  }
  return items
}
