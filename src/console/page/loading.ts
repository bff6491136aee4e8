import { useEffect, useState } from 'preact/hooks'
import type { ApiError } from './api.js'

/** A broker that is slow to answer is asked less often, so that the console takes a small share of its time. */
const WAIT_PER_MS_TAKEN = 10
const LONGEST_WAIT_MS = 10_000

export interface Loaded<Value> {
  /** The last that came, which stays while a later attempt fails. */
  value?: Value
  error?: ApiError
}

export function useVisible(): boolean {
  const [visible, setVisible] = useState(!document.hidden)
  useEffect(() => {
    const update = () => setVisible(!document.hidden)
    document.addEventListener('visibilitychange', update)
    return () => document.removeEventListener('visibilitychange', update)
  }, [])
  return visible
}

/** Loads `afterMs` after `inputs` last changed, and again `everyMs`, while the page is in view. */
export function useLoaded<Value>(
  load: () => Promise<Value>,
  inputs: readonly unknown[],
  { everyMs, afterMs = 0 }: { everyMs?: number; afterMs?: number } = {},
): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({})
  const visible = useVisible()
  useEffect(() => {
    if (!visible) return
    let isWanted = true
    const run = async () => {
      const startMs = performance.now()
      const outcome = await load().then(
        (value) => ({ value, error: undefined }),
        (error: ApiError) => ({ error }),
      )
      if (!isWanted) return
      setLoaded((last) => ({ ...last, ...outcome }))
      if (everyMs === undefined || outcome.error?.code === 'forbidden') return
      const restMs = Math.min(WAIT_PER_MS_TAKEN * (performance.now() - startMs), LONGEST_WAIT_MS)
      timer = setTimeout(run, Math.max(everyMs, restMs))
    }
    let timer = setTimeout(run, afterMs)
    return () => {
      isWanted = false
      clearTimeout(timer)
    }
  }, [...inputs, visible])
  return loaded
}
