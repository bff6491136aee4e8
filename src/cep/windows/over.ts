import type { Value } from '../../filters/values.js'
import { type Emit, justAfter, type KeyedOperator } from '../operator.js'
import type { Row } from '../row.js'
import { annotated } from './annotation.js'
import type { OverFunction } from './over-functions.js'
import type { Sorter } from './ranking.js'
import { NEVER } from './window.js'

interface Waiting {
  row: Row
  /** Each function's input, which becomes its value. */
  slots: unknown[]
  tieKeys: readonly Value[]
}

interface State {
  functions: unknown[] | undefined
  latestMs: number
  /** Rows at `latestMs`, while more of that time may come. */
  waiting: Waiting[] | undefined
}

const NO_KEYS: readonly Value[] = []

/** Gives each row the values of `functions`. `ties` orders rows of the same time, where ORDER BY has further keys. */
export function overRows(functions: readonly OverFunction[], ties: Sorter | undefined): KeyedOperator<State> {
  const waits = ties !== undefined || functions.some(({ seesPeers }) => seesPeers)
  const memoryMs = Math.max(...functions.map((each) => each.memoryMs))

  function push(state: State, slots: unknown[]): void {
    state.functions ??= functions.map((each) => each.create())
    for (let i = 0; i < functions.length; i++) {
      const each = functions[i]!
      each.push(state.functions[i], slots[i], state.latestMs)
      if (!each.seesPeers) slots[i] = each.value(state.functions[i])
    }
  }

  function emitPeers(state: State, peers: readonly Waiting[], emit: Emit): void {
    for (const { slots } of peers) push(state, slots)
    for (let i = 0; i < functions.length; i++) {
      if (!functions[i]!.seesPeers) continue
      const value = functions[i]!.value(state.functions![i])
      for (const { slots } of peers) slots[i] = value
    }
    for (const { row, slots } of peers) emit(annotated(row, slots, state.latestMs))
  }

  function flush(state: State, emit: Emit): void {
    const { waiting } = state
    if (!waiting) return
    state.waiting = undefined
    let from = 0
    if (ties) {
      waiting.sort((a, b) => ties.compare(a.tieKeys, b.tieKeys))
      for (let to = 1; to < waiting.length; to++) {
        if (ties.compare(waiting[from]!.tieKeys, waiting[to]!.tieKeys) === 0) continue
        emitPeers(state, waiting.slice(from, to), emit)
        from = to
      }
    }
    emitPeers(state, from === 0 ? waiting : waiting.slice(from), emit)
  }

  return {
    create: () => ({ functions: undefined, latestMs: NEVER, waiting: undefined }),
    row(state, row, timeMs, _input, emit) {
      const slots = functions.map((each) => each.read(row))
      const tieKeys = ties?.keysOf(row) ?? NO_KEYS
      state.latestMs = timeMs
      if (!waits) {
        push(state, slots)
        emit(annotated(row, slots, timeMs))
      } else if (state.waiting) state.waiting.push({ row, slots, tieKeys })
      else state.waiting = [{ row, slots, tieKeys }]
    },
    deadline: (state) => justAfter(state.latestMs + (state.waiting ? 0 : memoryMs)),
    advance(state, clockMs, emit) {
      flush(state, emit)
      if (clockMs <= state.latestMs + memoryMs) return
      state.functions = undefined
      state.latestMs = NEVER
    },
    finish: flush,
    isIdle: (state) => state.functions === undefined,
  }
}
