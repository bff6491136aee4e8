import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import type { Row } from '../row.js'
import { newQueue, peek, type Queue, take } from '../runtime/queue.js'
import { NEVER } from '../windows/window.js'
import { canJoin, type JoinSpec, joinedAt, LEFT } from './pair.js'
import type { TimeBound } from './time-bound.js'

interface Timed {
  row: Row
  timeMs: number
}

interface State {
  canJoin: boolean
  /** Left rows whose partner may be still to come. */
  waiting: Queue<Timed>
  /** Right rows, from the one that the next left row would take. */
  candidates: Queue<Timed>
}

/** Joins each left row with the latest right row within the bound; of tied rows, the last. */
export function asOfJoin({ keeps, matches }: JoinSpec, { leastMs, mostMs }: TimeBound): KeyedOperator<State> {
  const waitMs = Math.max(mostMs, 0)

  /** Drops the candidates that a later one beats, for left rows at `timeMs` and after. */
  function trim({ candidates }: State, timeMs: number): void {
    while ((candidates.items[candidates.head + 1]?.timeMs ?? NEVER) - timeMs <= mostMs) {
      take(candidates)
    }
  }

  function answer(state: State, { row, timeMs }: Timed, emit: Emit): void {
    trim(state, timeMs)
    const candidate = peek(state.candidates)
    const isInBound = candidate && candidate.timeMs - timeMs <= mostMs && candidate.timeMs - timeMs >= leastMs
    const joined = isInBound && joinedAt([row, candidate.row], timeMs)
    if (joined && matches(joined)) emit(joined)
    else if (keeps[LEFT]) emit(joinedAt([row, null], timeMs))
  }

  const lastUsefulMs = ({ candidates }: State) => (candidates.items.at(-1)?.timeMs ?? NEVER) - Math.min(leastMs, 0)

  function advance(state: State, clockMs: number, emit: Emit): void {
    const { waiting } = state
    while ((peek(waiting)?.timeMs ?? NEVER) + waitMs < clockMs) answer(state, take(waiting), emit)
    if (!peek(waiting) && lastUsefulMs(state) < clockMs) state.candidates = newQueue()
  }

  return {
    create: (key) => ({ canJoin: canJoin(key), waiting: newQueue(), candidates: newQueue() }),
    row(state, row, timeMs, side, emit) {
      if (side === LEFT && mostMs < 0) answer(state, { row, timeMs }, emit)
      else if (side === LEFT) state.waiting.items.push({ row, timeMs })
      else if (state.canJoin) {
        state.candidates.items.push({ row, timeMs })
        trim(state, peek(state.waiting)?.timeMs ?? timeMs)
      }
    },
    deadline(state) {
      const next = peek(state.waiting)
      return justAfter(next ? next.timeMs + waitMs : lastUsefulMs(state))
    },
    advance,
    finish: (state, emit) => advance(state, NEVER, emit),
    isIdle: (state) => !peek(state.candidates),
  }
}
