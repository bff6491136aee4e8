import type { States } from '../aggregates/group.js'
import type { Emit, KeyedOperator } from '../operator.js'
import { EARLY, resultRow } from '../row.js'
import { NEVER, nextUpdateMs, type WindowSpec } from './window.js'

interface State {
  key: readonly unknown[]
  /** Undefined between sessions. */
  states: States | undefined
  startMs: number
  latestMs: number
  updatesMs: number
}

export function sessionWindows(spec: WindowSpec, gapMs: number, maxLengthMs: number): KeyedOperator<State> {
  const { group, updatesEveryMs } = spec
  const closesMs = (state: State) => Math.min(state.latestMs + gapMs, state.startMs + maxLengthMs)

  function show(state: State, marks: number, emit: Emit): void {
    const { key, states, startMs, latestMs } = state
    state.updatesMs = NEVER
    if (marks !== EARLY) state.states = undefined
    if (states) emit(resultRow(spec.dataOf(key, group.results(states), startMs, latestMs), latestMs, marks))
  }

  return {
    revisable: true,
    create: (key) => ({ key, states: undefined, startMs: NEVER, latestMs: NEVER, updatesMs: NEVER }),
    row(state, row, timeMs, _input, emit) {
      const inputs = group.read(row)
      if (!state.states) state.startMs = timeMs
      state.states = group.add(state.states ?? group.create(), inputs, timeMs)
      state.latestMs = timeMs
      if (updatesEveryMs === 0) show(state, EARLY, emit)
      else state.updatesMs = nextUpdateMs(spec, timeMs)
    },
    lateRow(state, row, timeMs, _input, emit) {
      if (group.ordered || !state.states || timeMs < state.startMs) return false
      group.add(state.states, group.read(row), timeMs)
      if (updatesEveryMs === 0) show(state, EARLY, emit)
      return true
    },
    deadline: (state) => (state.states ? Math.min(closesMs(state), state.updatesMs) : NEVER),
    advance: (state, clockMs, emit) => show(state, clockMs >= closesMs(state) ? 0 : EARLY, emit),
    finish: (state, emit) => show(state, 0, emit),
    owedMs: (state, byEnd) => (state.states && !byEnd ? state.startMs : NEVER),
    isIdle: () => true,
  }
}
