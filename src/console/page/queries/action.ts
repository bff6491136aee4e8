import { useState } from 'preact/hooks'
import type { ApiError } from '../api.js'

/** Runs what a button asks for, one thing at a time, and keeps its failure to be shown. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: ApiError }>({})
  const run = (act: () => Promise<unknown>): void => {
    if (state.isBusy) return
    setState({ isBusy: true })
    act().then(
      () => setState({}),
      (error: ApiError) => setState({ error }),
    )
  }
  return { ...state, run }
}
