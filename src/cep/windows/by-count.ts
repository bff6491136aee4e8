import type { Emit, KeyedOperator } from '../operator.js'
import { EARLY, resultRow } from '../row.js'
import { newQueue, peek, type Queue, take } from '../runtime/queue.js'
import type { Grid } from './grid.js'
import { type OpenWindows, Panes } from './panes.js'
import { NEVER, nextUpdateMs, type WindowSpec } from './window.js'

interface State extends OpenWindows {
  key: readonly unknown[]
  rows: number
  /** The time of each open window's first row. */
  starts: Queue<number>
  latestMs: number
  updatesMs: number
}

/** Windows of so many rows, the first of which starts at the key's first row. One that never fills is not emitted. */
export function countWindows(spec: WindowSpec, grid: Grid): KeyedOperator<State> {
  const panes = new Panes({ ...grid, firstAt: (at) => Math.max(grid.firstAt(at), 0) }, spec.group)

  function show(state: State, timeMs: number, emit: Emit): void {
    state.updatesMs = NEVER
    const data = spec.dataOf(state.key, panes.results(state), peek(state.starts)!, state.latestMs)
    emit(resultRow(data, timeMs, EARLY))
  }

  return {
    create: (key) => ({
      key,
      rows: 0,
      starts: newQueue(),
      latestMs: NEVER,
      updatesMs: NEVER,
      oldest: 0,
      pane: undefined,
      paneEnd: 0,
      paneLast: 0,
      full: undefined,
    }),
    row(state, row, timeMs, _input, emit) {
      const isInWindow = panes.add(state, state.rows, spec.group.read(row))
      const at = state.rows++
      if (!isInWindow) return
      state.latestMs = timeMs
      if (at === grid.start(state.paneLast)) state.starts.items.push(timeMs)
      if (state.rows === grid.end(state.oldest)) {
        const startMs = take(state.starts)
        state.updatesMs = NEVER
        emit(resultRow(spec.dataOf(state.key, panes.close(state), startMs, timeMs), timeMs))
      } else if (spec.updatesEveryMs === 0) show(state, timeMs, emit)
      else state.updatesMs = nextUpdateMs(spec, timeMs)
    },
    deadline: (state) => state.updatesMs,
    advance: show,
    finish() {},
    owedMs: (state, byEnd) => (byEnd ? NEVER : (peek(state.starts) ?? NEVER)),
    isIdle: (state) => !panes.holdsRows(state) && state.rows === grid.start(state.oldest),
  }
}
