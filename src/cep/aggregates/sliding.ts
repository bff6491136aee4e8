import { newQueue, type Queue, take } from '../runtime/queue.js'
import type { Aggregate } from './aggregate.js'

/** An aggregate over parts that leave in the order in which they came. Each step costs the same, however many there are. */
export interface Sliding<Parts = unknown> {
  create(): Parts
  /** `part` is a state of the aggregate, and is not to be used again. */
  push(parts: Parts, part: unknown): void
  evict(parts: Parts): void
  /** The state for all the parts together. It must not be changed. */
  total(parts: Parts): unknown
}

export function slidingOf(aggregate: Aggregate): Sliding {
  return aggregate.subtract ? subtracting(aggregate, aggregate.subtract) : twoStacks(aggregate)
}

/**
 * New parts go on `back`. When `front` runs out they move over, each merged with all that came after it, so the top of
 * `front` covers the whole stack. Nothing is ever subtracted, so a huge value leaves no rounding error behind.
 */
function twoStacks(aggregate: Aggregate): Sliding<{ front: unknown[]; back: unknown[]; backTotal: unknown }> {
  return {
    create: () => ({ front: [], back: [], backTotal: aggregate.create() }),
    push(parts, part) {
      parts.back.push(part)
      parts.backTotal = aggregate.merge(parts.backTotal, part)
    },
    evict(parts) {
      const { front, back } = parts
      if (front.length === 0) {
        front.push(back.pop())
        while (back.length > 0) front.push(aggregate.merge(back.pop(), front[front.length - 1]))
        parts.backTotal = aggregate.create()
      }
      front.pop()
    },
    total: ({ front, backTotal }) =>
      front.length === 0 ? backTotal : aggregate.merge(aggregate.copy(front[front.length - 1]), backTotal),
  }
}

function subtracting(
  aggregate: Aggregate,
  subtract: Aggregate['merge'],
): Sliding<{ queue: Queue<unknown>; total: unknown }> {
  return {
    create: () => ({ queue: newQueue(), total: aggregate.create() }),
    push(parts, part) {
      parts.queue.items.push(part)
      parts.total = aggregate.merge(parts.total, part)
    },
    evict(parts) {
      parts.total = subtract(parts.total, take(parts.queue))
    },
    total: (parts) => parts.total,
  }
}
