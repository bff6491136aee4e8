import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import type { Row } from '../row.js'
import { newQueue, peek, type Queue, take } from '../runtime/queue.js'
import { NEVER } from '../windows/window.js'
import { canJoin, type JoinSpec, joinedAt, LEFT, pairOf, RIGHT } from './pair.js'
import type { TimeBound } from './time-bound.js'

interface Held {
  row: Row
  timeMs: number
  matched: boolean
}

interface State {
  canJoin: boolean
  /** For each side, the rows that a later row of the other could still match. */
  held: [Queue<Held> | undefined, Queue<Held> | undefined]
}

/** Joins two streams within a time bound. An unmatched row is emitted only once no match can come. */
export function intervalJoin({ keeps, matches }: JoinSpec, { leastMs, mostMs }: TimeBound): KeyedOperator<State> {
  // For a row of each side: how long after it, at least and at most, its partners are.
  const soonest = [leastMs, -mostMs]
  const latest = [mostMs, -leastMs]
  // Strict bounds are a hair inside their written value, which must not show in a result's time.
  const holdMs = latest.map((ms) => Math.max(Math.round(ms * 1000) / 1000, 0))

  function expire(state: State, side: number, clockMs: number, emit: Emit): void {
    const queue = state.held[side]
    if (!queue) return
    while ((peek(queue)?.timeMs ?? NEVER) + holdMs[side]! < clockMs) {
      const { row, timeMs, matched } = take(queue)
      if (keeps[side] && !matched) emit(joinedAt(pairOf(side, row, null), timeMs + holdMs[side]!))
    }
  }

  function advance(state: State, clockMs: number, emit: Emit): void {
    expire(state, LEFT, clockMs, emit)
    expire(state, RIGHT, clockMs, emit)
  }

  function joinWithHeld({ items, head }: Queue<Held>, own: Held, side: number, emit: Emit): void {
    for (let at = head; at < items.length; at++) {
      const other = items[at]!
      const afterMs = other.timeMs - own.timeMs
      if (afterMs > latest[side]!) return
      if (afterMs < soonest[side]!) continue
      const joined = joinedAt(pairOf(side, own.row, other.row), own.timeMs)
      if (!matches(joined)) continue
      own.matched = other.matched = true
      emit(joined)
    }
  }

  /** A side that is kept needs each row's expiry. The other is trimmed as rows come, and needs only its last. */
  function deadlineOf({ held }: State, side: number): number {
    const queue = held[side]
    const decisive = queue && (keeps[side] ? peek(queue) : queue.items[queue.items.length - 1])
    return decisive ? decisive.timeMs + holdMs[side]! : NEVER
  }

  return {
    create: (key) => ({ canJoin: canJoin(key), held: [undefined, undefined] }),
    row(state, row, timeMs, side, emit) {
      advance(state, timeMs, emit)
      const own = { row, timeMs, matched: false }
      const others = state.held[1 - side]
      if (state.canJoin && others) joinWithHeld(others, own, side, emit)
      if (!state.canJoin && !keeps[side]) return
      state.held[side] ??= newQueue()
      state.held[side].items.push(own)
    },
    deadline: (state) => justAfter(Math.min(deadlineOf(state, LEFT), deadlineOf(state, RIGHT))),
    advance,
    finish: (state, emit) => advance(state, NEVER, emit),
    isIdle: () => true,
  }
}
