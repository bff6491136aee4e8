import type { Emit, KeyedOperator } from '../operator.js'
import { EARLY, resultRow } from '../row.js'
import type { Grid } from './grid.js'
import { type OpenWindows, Panes } from './panes.js'
import { NEVER, nextUpdateMs, type WindowSpec } from './window.js'

interface State extends OpenWindows {
  key: readonly unknown[]
  latestMs: number
  closesMs: number
  updatesMs: number
}

/** Tumbling and hopping windows. Empty ones are emitted if they start less than `emptyForMs` after the key's last row. */
export function timeWindows(spec: WindowSpec, grid: Grid, emptyForMs: number): KeyedOperator<State> {
  const { group, updatesEveryMs } = spec
  const panes = new Panes(grid, group)

  function show(state: State, timeMs: number, emit: Emit): void {
    state.updatesMs = NEVER
    const data = spec.dataOf(state.key, panes.results(state), grid.start(state.oldest), state.closesMs)
    emit(resultRow(data, timeMs, EARLY))
  }

  function changed(state: State, emit: Emit): void {
    if (updatesEveryMs === 0) show(state, state.latestMs, emit)
    else state.updatesMs = nextUpdateMs(spec, state.latestMs)
  }

  function close(state: State, emit: Emit): void {
    const { oldest, closesMs } = state
    try {
      emit(resultRow(spec.dataOf(state.key, panes.close(state), grid.start(oldest), closesMs), closesMs))
    } finally {
      const isWanted = panes.holdsRows(state) || grid.start(oldest + 1) < state.latestMs + emptyForMs
      state.closesMs = isWanted ? grid.end(oldest + 1) : NEVER
      state.updatesMs = NEVER
    }
  }

  return {
    revisable: true,
    create: (key) => ({
      key,
      oldest: 0,
      pane: undefined,
      paneEnd: NEVER,
      paneLast: 0,
      full: undefined,
      latestMs: NEVER,
      closesMs: NEVER,
      updatesMs: NEVER,
    }),
    row(state, row, timeMs, _input, emit) {
      if (!panes.add(state, timeMs, group.read(row))) return
      state.latestMs = timeMs
      if (state.closesMs === NEVER) state.closesMs = grid.end(state.oldest)
      if (updatesEveryMs !== NEVER) changed(state, emit)
    },
    lateRow(state, row, timeMs, _input, emit) {
      if (group.ordered || !panes.isOpenAt(state, timeMs)) return false
      panes.add(state, timeMs, group.read(row))
      if (updatesEveryMs === 0) changed(state, emit)
      return true
    },
    deadline: (state) => Math.min(state.closesMs, state.updatesMs),
    advance: (state, clockMs, emit) => (clockMs >= state.closesMs ? close(state, emit) : show(state, clockMs, emit)),
    finish(state, emit) {
      while (panes.holdsRows(state)) close(state, emit)
    },
    owedMs({ closesMs, oldest }, byEnd, nextRowMs) {
      if (byEnd) return closesMs
      if (closesMs !== NEVER) return grid.start(oldest)
      return nextRowMs === undefined ? NEVER : grid.start(grid.firstAt(nextRowMs))
    },
    isIdle: () => true,
  }
}
